// What a search tried, as accuracy against cost.
import type { Target } from "@proto/job";
import { ReferenceLine, Scatter, ScatterChart, XAxis, YAxis } from "recharts";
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

function wideShare({ report }: Target) {
  const total = Object.values(report?.multiplyAdds ?? {}).reduce((sum, each) => sum + Number(each), 0);
  return total > 0 ? 1 - Number(report?.multiplyAdds["8a8w"] ?? 0) / total : undefined;
}

const isMix = ({ report }: Target) => Object.keys(report?.multiplyAdds ?? {}).length > 1;

/** A candidate that misses its gate on the CPU is never run. */
const asSimulated = (trial: Target): Target => ({ ...trial, validation: trial.simulation });

// The first that every candidate has is the default. One that is ruled out early gets no estimate.
const COSTS: (Axis & { onlyMixes?: boolean })[] = [
  { name: "latency", title: "Latency", of: medianLatency, text: millis },
  { name: "estimate", title: "Estimated latency", of: ({ report }) => report?.estimate?.latencyMs, text: millis },
  { name: "cycles", title: "Estimated cycles", of: ({ report }) => asNumber(report?.estimate?.cycles), text: compact },
  { name: "wide", title: "Work wider than 8a8w", of: wideShare, text: percent, onlyMixes: true },
  { name: "size", title: "Size", of: ({ report }) => asNumber(report?.sizeBytes), text: bytes },
];

interface Point {
  x: number;
  y: number;
  label: string;
  standing: string;
  /** Of its label. */
  side?: "left" | "right";
}

/** A label goes to the left where an earlier point's would be in its way. */
function withSides(points: Point[]): Point[] {
  const width = Math.max(...points.map(({ x }) => x));
  const height = Math.max(...points.map(({ y }) => y)) - Math.min(...points.map(({ y }) => y));
  const areNear = (a: Point, b: Point) => Math.abs(a.x - b.x) <= 0.15 * width && Math.abs(a.y - b.y) <= 0.1 * height;
  return points.map((point, index) => ({
    ...point,
    side: point.x > 0.15 * width && points.slice(0, index).some((other) => areNear(point, other)) ? "left" : "right",
  }));
}

function Dot(props: unknown) {
  const { cx, cy, payload } = props as { cx: number; cy: number; payload: Point };
  const left = payload.side === "left";
  return (
    <g>
      <circle className={`candidate ${payload.standing}`} cx={cx} cy={cy} r={payload.standing === "chosen" ? 7 : 4.5} />
      <text x={cx + (left ? -11 : 11)} y={cy} textAnchor={left ? "end" : "start"} dominantBaseline="central">
        {payload.label}
      </text>
    </g>
  );
}

export function Candidates({ target: { trials, candidate } }: { target: Target }) {
  const view = useView();
  const accuracy = ACCURACIES.find(({ of }) => trials.some((trial) => of(trial) !== undefined));
  const figureOf = (trial: Target) => accuracy?.of(trial) ?? accuracy?.of(asSimulated(trial));
  const judged = trials.filter((trial) => trial.report && figureOf(trial) !== undefined);
  const costs = COSTS.filter(
    ({ of, onlyMixes }) => judged.some((trial) => of(trial) !== undefined) && (!onlyMixes || judged.some(isMix)),
  );
  const cost =
    costs.find(({ name }) => name === view.get("cost")) ??
    costs.find(({ of }) => judged.every((trial) => of(trial) !== undefined));
  if (!accuracy || !cost || judged.length < 2) return null;
  const points = judged.flatMap((trial) => {
    const [x, y] = [cost.of(trial), figureOf(trial)];
    const label = trial.candidate + (accuracy.of(trial) === undefined ? " (simulated)" : "");
    const standing = trial.candidate === candidate ? "chosen" : trial.validation?.passed ? "passes" : "misses";
    return x === undefined || y === undefined ? [] : { x, y, label, standing };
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
            domain={[0, "auto"]}
            tickFormatter={cost.text}
            padding={{ left: 20, right: 110 }}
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
          <Tip points={points} describe={({ label, x, y }) => `${label}: ${accuracy.text(y)}, ${cost.text(x)}`} />
          <ReferenceLine
            y={judged.find((trial) => accuracy.of(trial) !== undefined)?.validation?.[accuracy.gate]}
            ifOverflow="extendDomain"
          />
          <Scatter {...STILL} data={withSides(points)} shape={Dot} />
        </ScatterChart>
      </Chart>
    </>
  );
}
