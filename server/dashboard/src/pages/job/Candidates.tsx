// What a search tried, as accuracy against cost.
import type { Target } from "@proto/job";
import { LabelList, ReferenceLine, Scatter, ScatterChart, XAxis, YAxis } from "recharts";
import { AXIS, Chart, Grid, MARGIN, STILL, Tip } from "../../components/Chart";
import { Choice } from "../../components/Controls";
import { Emulated } from "../../components/Status";
import { useView } from "../../components/view";
import { medianLatency, worstAgreement, worstSqnr } from "../../text/job";
import { bytes, compact, decibels, millis, percent } from "../../text/units";

interface Axis {
  name: string;
  title: string;
  of: (trial: Target) => number | undefined;
  text: (value: number) => string;
}

const ACCURACIES: (Axis & { gate: "minSqnrDb" | "minAgreement" })[] = [
  { name: "sqnr", title: "Worst SQNR", of: worstSqnr, text: decibels, gate: "minSqnrDb" },
  { name: "agreement", title: "Worst agreement", of: worstAgreement, text: percent, gate: "minAgreement" },
];

const asNumber = (value?: bigint) => (value === undefined ? undefined : Number(value));

const COSTS: Axis[] = [
  { name: "latency", title: "Latency", of: medianLatency, text: millis },
  { name: "estimate", title: "Estimated latency", of: ({ report }) => report?.estimate?.latencyMs, text: millis },
  { name: "cycles", title: "Estimated cycles", of: ({ report }) => asNumber(report?.estimate?.cycles), text: compact },
  { name: "size", title: "Size", of: ({ report }) => asNumber(report?.sizeBytes), text: bytes },
];

export function Candidates({ target: { trials, candidate } }: { target: Target }) {
  const view = useView();
  const accuracy = ACCURACIES.find(({ of }) => trials.some((trial) => of(trial) !== undefined));
  const judged = trials.filter((trial) => accuracy?.of(trial) !== undefined);
  const costs = COSTS.filter(({ of }) => judged.some((trial) => of(trial) !== undefined));
  const cost =
    costs.find(({ name }) => name === view.get("cost")) ??
    costs.find(({ of }) => judged.every((trial) => of(trial) !== undefined));
  if (!accuracy || !cost) return null;
  const points = judged.flatMap((trial) => {
    const [x, y] = [cost.of(trial), accuracy.of(trial)];
    const standing = trial.candidate === candidate ? "chosen" : trial.validation?.passed ? "passes" : "misses";
    return x === undefined || y === undefined ? [] : { x, y, candidate: trial.candidate, standing };
  });
  return (
    <>
      <div className="row toolbar">
        <span className="muted">{accuracy.title} against</span>
        <Choice
          label="Cost"
          value={cost.name}
          options={costs.map(({ name, title }) => ({ value: name, label: title }))}
          onChange={(chosen) => view.set({ cost: chosen })}
        />
      </div>
      <Chart
        height={240}
        caption={
          <>
            <span className="key filled tone-good">chosen</span>
            <span className="key filled tone-busy">passes</span>
            <span className="key ring">misses a gate</span>
            Higher and further left is better. The dashed line is the gate.
            <Emulated when={judged.some(({ validation }) => validation?.emulated)} />
          </>
        }
      >
        <ScatterChart margin={MARGIN} aria-label={`${accuracy.title} against ${cost.title.toLowerCase()}`}>
          <Grid />
          <XAxis
            {...AXIS}
            type="number"
            dataKey="x"
            domain={["auto", "auto"]}
            tickFormatter={cost.text}
            padding={{ left: 20, right: 80 }}
          />
          <YAxis
            {...AXIS}
            type="number"
            dataKey="y"
            width={64}
            domain={["auto", "auto"]}
            tickFormatter={accuracy.text}
            padding={{ top: 10, bottom: 10 }}
          />
          <Tip
            points={points}
            describe={({ candidate: name, x, y }) => `${name}: ${accuracy.text(y)}, ${cost.text(x)}`}
          />
          <ReferenceLine y={judged[0]?.validation?.[accuracy.gate]} ifOverflow="extendDomain" />
          <Scatter {...STILL} data={points} shape={Point}>
            <LabelList dataKey="candidate" position="right" offset={8} />
          </Scatter>
        </ScatterChart>
      </Chart>
    </>
  );
}

function Point(props: unknown) {
  const { cx, cy, payload } = props as { cx: number; cy: number; payload: { standing: string } };
  return (
    <circle className={`candidate ${payload.standing}`} cx={cx} cy={cy} r={payload.standing === "chosen" ? 7 : 4.5} />
  );
}
