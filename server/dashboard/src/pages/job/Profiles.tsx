// Latency and the costliest operators, for each binary and graph that was measured.
import type { Job, Target } from "@proto/job";
import type { Profile } from "@proto/profile";
import { Bar as Column, BarChart, XAxis, YAxis } from "recharts";
import { AXIS, Chart, Grid, MARGIN, STILL, Tip } from "../../components/Chart";
import { Card, Facts } from "../../components/Page";
import { Bar, Table } from "../../components/Table";
import { Choice } from "../../components/Controls";
import { useView } from "../../components/view";
import { bytes, celsius, count, millis, percent, whole } from "../../text/units";

function histogram(samples: number[]) {
  const low = Math.min(...samples);
  const range = Math.max(...samples) - low;
  const size = range > 0 ? Math.min(40, Math.ceil(2.5 * Math.sqrt(samples.length))) : 1;
  const bins = Array.from({ length: size }, (_, index) => ({
    from: low + (range * index) / size,
    to: low + (range * (index + 1)) / size,
    middle: low + (range * (index + 0.5)) / size,
    inferences: 0,
  }));
  for (const sample of samples) {
    const bin = bins[range > 0 ? Math.min(size - 1, Math.floor(((sample - low) / range) * size)) : 0];
    if (bin) bin.inferences += 1;
  }
  return bins;
}

function Latency({ profile }: { profile: Profile }) {
  const { latency, before, after, peakMemoryBytes } = profile;
  if (!latency) {
    return (
      <p className="padded muted">
        {profile.emulated
          ? "The emulator's time says nothing of a phone's. Run on hardware for latency."
          : "The runner reported no times."}
      </p>
    );
  }
  const bins = histogram(latency.samplesMs);
  const temperatures = [before, after].flatMap((readings) => readings?.batteryCelsius ?? []);
  return (
    <>
      <Facts
        as="figures"
        of={[
          ["Median", millis(latency.medianMs)],
          ["90th percentile", millis(latency.p90Ms)],
          ["Quartile spread", millis(latency.spreadMs)],
          ["First run", latency.firstRunMs !== undefined && millis(latency.firstRunMs)],
          ["Load", latency.loadMs !== undefined && millis(latency.loadMs)],
          ["Peak memory", peakMemoryBytes > 0 && bytes(peakMemoryBytes)],
          ["Runtime", profile.runtime],
        ]}
      />
      {latency.samplesMs.length > 0 && (
        <Chart caption={`How long each of ${count(latency.samplesMs.length, "inference")} took.`} height={150}>
          <BarChart data={bins} margin={MARGIN} barCategoryGap={1} maxBarSize={60} aria-label="Distribution of latency">
            <Grid />
            <XAxis {...AXIS} dataKey="middle" tickFormatter={millis} minTickGap={40} />
            <YAxis {...AXIS} width="auto" allowDecimals={false} />
            <Tip
              points={bins}
              describe={(bin) => `${millis(bin.from)} to ${millis(bin.to)}: ${count(bin.inferences, "inference")}`}
            />
            <Column {...STILL} dataKey="inferences" radius={[2, 2, 0, 0]} />
          </BarChart>
        </Chart>
      )}
      <footer>
        On {profile.device}
        {profile.performanceMode && `, in ${profile.performanceMode} mode`}.
        {temperatures.length > 0 && ` Battery: ${temperatures.map(celsius).join(", then ")}.`}
        {profile.throttled && <strong className="tone-warn toned"> The device throttled.</strong>}
      </footer>
    </>
  );
}

function Operators({ profile, soc }: { profile: Profile; soc: string }) {
  const rows = profile.operators
    .flatMap((cost) => (cost.cycles ? { ...cost, cycles: Number(cost.cycles) } : []))
    .sort((a, b) => b.cycles - a.cycles);
  const total = rows.reduce((sum, { cycles }) => sum + cycles, 0);
  if (rows.length === 0) return null;
  return (
    <Card title="Costliest operators" note={soc} emulated={profile.emulated}>
      <Table
        label="Costliest operators"
        first={8}
        rows={rows}
        columns={[
          {
            title: "Layer",
            kind: "wide mono",
            cell: (cost) => <span title={cost.node}>{cost.layer || cost.node}</span>,
          },
          { title: "Operator", kind: "mono muted minor", optional: true, cell: (cost) => cost.operator },
          { title: "Cycles", kind: "number", cell: (cost) => whole(cost.cycles) },
          {
            title: "Share",
            kind: "number",
            cell: ({ cycles }) => (
              <span className="row tight">
                <Bar share={cycles / (rows[0]?.cycles ?? total)} />{" "}
                <span className="figure">{percent(cycles / total)}</span>
              </span>
            ),
          },
        ]}
      />
    </Card>
  );
}

export function Profiles({ job, target: { profiles, soc } }: { job: Job; target: Target }) {
  const view = useView();
  const profile = profiles[Number(view.get("profile"))] ?? profiles[0];
  if (!profile) return null;
  const varies = (field: keyof Profile) => profiles.some((other) => other[field] !== profile[field]);
  const binaries = job.spec.case === "run" ? job.spec.value.binaries : [];
  const title = ({ binarySha256, graph, round }: Profile) =>
    [
      varies("binarySha256") && binaries.find(({ sha256 }) => sha256 === binarySha256)?.name,
      varies("graph") && graph,
      varies("round") && `round ${round}`,
    ]
      .filter(Boolean)
      .join(", ");
  // Only the first round counts cycles.
  const counted = profiles.find(
    ({ binarySha256, graph }) => binarySha256 === profile.binarySha256 && graph === profile.graph,
  );
  return (
    <>
      <Card
        title="Latency"
        note={soc}
        emulated={profile.emulated}
        actions={
          profiles.length > 1 && (
            <Choice
              label="Measurement"
              value={String(profiles.indexOf(profile))}
              options={profiles.map((other, index) => ({ value: String(index), label: title(other) || index + 1 }))}
              onChange={(index) => view.set({ profile: index })}
            />
          )
        }
      >
        <Latency profile={profile} />
      </Card>
      <Operators profile={counted ?? profile} soc={soc} />
    </>
  );
}
