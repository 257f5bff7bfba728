// A job's results for each SoC, and what of the model stayed on the CPU.
import type { Job, Target } from "@proto/job";
import { Link } from "wouter";
import { Card, Facts } from "../../components/Page";
import { Emulated, NotChecked, STATES, Status } from "../../components/Status";
import { Table, type Column } from "../../components/Table";
import { useView } from "../../components/view";
import { delegatedShare, isUnchecked, medianLatency, worstAgreement, worstSqnr } from "../../text/job";
import { bytes, count, decibels, millis, NONE, percent } from "../../text/units";
import { Candidates } from "./Candidates";

export interface Measure {
  title: string;
  of: (target: Target) => number | undefined;
  text: (value: number) => string;
  emulated?: (target: Target) => boolean | undefined;
}

/** Of the multiply-adds, in a mix of precisions. */
function narrowShare({ report }: Target) {
  const counts = Object.values(report?.multiplyAdds ?? {}).map(Number);
  if (counts.length < 2) return undefined;
  return Number(report?.multiplyAdds["8a8w"] ?? 0) / counts.reduce((sum, each) => sum + each);
}

export const MEASURES: Measure[] = [
  { title: "Worst SQNR", of: worstSqnr, text: decibels, emulated: (target) => target.validation?.emulated },
  { title: "Worst agreement", of: worstAgreement, text: percent, emulated: (target) => target.validation?.emulated },
  { title: "Simulated SQNR", of: (target) => worstSqnr({ ...target, validation: target.simulation }), text: decibels },
  { title: "At 8a8w", of: narrowShare, text: percent },
  {
    title: "Token agreement",
    of: (target) => target.generation?.agreement,
    text: percent,
    emulated: (target) => target.generation?.emulated,
  },
  { title: "Tokens a second", of: (target) => target.generation?.tokensPerSecond, text: (rate) => rate.toFixed(1) },
  { title: "Estimate", of: ({ report }) => report?.estimate?.latencyMs, text: (ms) => `about ${millis(ms)}` },
  { title: "Latency", of: medianLatency, text: millis },
  { title: "Delegated", of: delegatedShare, text: percent },
  { title: "Size", of: ({ report }) => report && Number(report.sizeBytes), text: bytes },
];

export function Measured({ measure, target }: { measure: Measure; target?: Target }) {
  const value = target && measure.of(target);
  if (!target || value === undefined) return NONE;
  return (
    <span className="row tight">
      {measure.text(value)} <Emulated when={measure.emulated?.(target) ?? false} />
    </span>
  );
}

const measureColumns = (targets: Target[]) =>
  MEASURES.filter((measure) => targets.some((target) => measure.of(target) !== undefined)).map(
    (measure): Column<Target> => ({
      title: measure.title,
      kind: "number",
      cell: (target) => <Measured measure={measure} target={target} />,
    }),
  );

export function Targets({ job, chosen }: { job: Job; chosen: Target }) {
  const { targets } = job;
  const view = useView();
  const several = targets.length > 1;
  const measured = measureColumns(targets);
  return (
    <Card title="Results" note={several && measured.length > 0 && "Choose a SoC for its details"}>
      <Table
        label="Results"
        rows={targets}
        classOf={(target) => (several && target === chosen ? "chosen" : undefined)}
        columns={[
          {
            title: "SoC",
            cell: ({ soc }) => (
              <Link className="name" replace href={view.href({ soc })} aria-current={soc === chosen.soc}>
                {soc || NONE}
              </Link>
            ),
          },
          {
            title: "State",
            kind: "spare",
            cell: (target) => (
              <span className="row tight">
                <Status look={STATES[target.state]} /> {target.cacheHit && <span className="tag">cache hit</span>}
                <NotChecked when={isUnchecked(job, target)} />
              </span>
            ),
          },
          ...measured,
        ]}
      />
    </Card>
  );
}

export function Trials({ target }: { target: Target }) {
  const { trials, candidate, soc } = target;
  if (trials.length === 0) return null;
  return (
    <Card title="Precisions tried" note={candidate ? `${soc} · ${candidate} is chosen` : soc}>
      <Candidates target={target} />
      <Table
        label="Precisions tried"
        rows={trials}
        classOf={(trial) => (trial.candidate === candidate ? "chosen" : undefined)}
        columns={[
          { title: "Precision", kind: "mono", cell: (trial) => trial.candidate },
          { title: "State", cell: (trial) => <Status look={STATES[trial.state]} /> },
          ...measureColumns(trials),
        ]}
      />
      <Facts of={trials.map((trial) => [`Why not ${trial.candidate}`, trial.diagnosis?.summary])} />
    </Card>
  );
}

export function Repairs({ target: { report, soc } }: { target: Target }) {
  if (!report?.repairs.length) return null;
  return (
    <Card title="Repairs" note={soc}>
      <Table
        label="Repairs"
        rows={report.repairs}
        columns={[
          { title: "Change", kind: "mono", cell: (repair) => repair.name },
          { title: "Places", kind: "number", cell: (repair) => repair.count },
          { title: "Reason", kind: "wide", cell: (repair) => repair.reason },
          { title: "Source", kind: "mono", cell: (repair) => repair.source },
        ]}
      />
    </Card>
  );
}

export function Fallbacks({ target: { report, soc } }: { target: Target }) {
  if (!report?.fallbacks.length) return null;
  const { fallbacks, delegatedNodes } = report;
  return (
    <Card
      title="Fallback operators"
      note={`${soc} · ${fallbacks.length} of ${count(delegatedNodes + fallbacks.length, "node")} on the CPU`}
    >
      <Table
        label="Fallback operators"
        first={8}
        rows={fallbacks}
        columns={[
          { title: "Operator", kind: "mono", cell: (fallback) => fallback.operator },
          { title: "Node", kind: "mono muted", cell: (fallback) => fallback.node },
          { title: "Reason", kind: "wide", cell: (fallback) => fallback.reason },
          { title: "Source", kind: "mono muted", optional: true, cell: (fallback) => fallback.source },
        ]}
      />
    </Card>
  );
}
