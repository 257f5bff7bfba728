import { Verdict, type Batch, type Cell, type GateResult } from "@proto/batch";
import { X } from "lucide-react";
import { useEffect, useRef } from "react";
import { Link } from "wouter";
import { DiagnosisCard } from "../../components/Diagnosis";
import { Notices } from "../../components/Notices";
import { Card, Facts } from "../../components/Page";
import { Emulated, OUTCOMES, Status, VERDICTS } from "../../components/Status";
import { useView } from "../../components/view";
import { intervalText } from "../../text/intervals";
import { CellHistory } from "./CellHistory";
import { isEmulated, METRICS } from "./standing";

function EmulatedMetric({ name, cell }: { name: string; cell: Cell }) {
  return <Emulated when={METRICS.some((metric) => metric.name === name && isEmulated(metric, cell))} />;
}

function gateText({ gate, metric, limit, value }: GateResult, { measurements }: Cell): string {
  const text = METRICS.find(({ name }) => name === metric)?.text ?? String;
  const spread = intervalText(measurements?.intervals[metric], text);
  const got = value === undefined ? "not measured" : `got ${text(value)}${spread && ` (${spread})`}`;
  return `${gate} is ${text(limit)}: ${got}`;
}

export function CellDetails({ batch, cell }: { batch: Batch; cell: Cell }) {
  const view = useView();
  const top = useRef<HTMLDivElement>(null);
  useEffect(() => {
    top.current?.firstElementChild?.scrollIntoView({ block: "nearest" });
  }, []);
  const job = (id: string) =>
    id && (
      <Link className="mono" href={`/jobs/${id}`}>
        {id}
      </Link>
    );
  const findings = [
    ...cell.gates.map((gate) => ({ look: OUTCOMES[gate.outcome], text: gateText(gate, cell), metric: gate.metric })),
    ...cell.changes
      .filter(({ verdict }) => verdict !== Verdict.SAME)
      .map(({ verdict, text, metric }) => ({ look: VERDICTS[verdict], text, metric })),
  ];
  return (
    <div className="stack" ref={top}>
      <Card
        title={`${cell.model} on ${cell.soc}`}
        note={cell.precision}
        actions={
          <Link className="button icon" replace href={view.href({ cell: "" })} aria-label="Close the cell">
            <X aria-hidden />
          </Link>
        }
      >
        <Facts
          of={[
            ["Outcome", <Status look={OUTCOMES[cell.outcome]} />],
            ["Verdict", cell.verdict !== Verdict.UNSPECIFIED && <Status look={VERDICTS[cell.verdict]} />],
            ["Why", findings.length === 0 && !cell.diagnosis && cell.summary],
            ["Job", job(cell.jobId)],
            ["Confirmed by", job(cell.confirmationJobId)],
            ["Device", cell.measurements?.device],
            ["Toolchain", cell.toolchain],
            [
              "Result",
              cell.carriedOver ? "carried over from the earlier batch" : cell.cacheHit && "binary from the cache",
            ],
          ]}
        />
        {findings.length > 0 && (
          <ul className="list findings">
            {findings.map(({ look, text, metric }) => (
              <li key={text}>
                <Status look={look} as="icon" />
                <span>
                  {text} <EmulatedMetric name={metric} cell={cell} />
                </span>
              </li>
            ))}
          </ul>
        )}
      </Card>
      <CellHistory batch={batch} cell={cell} />
      {cell.diagnosis && <DiagnosisCard diagnosis={cell.diagnosis} emulated={cell.measurements?.emulated} />}
      <Notices of={cell.notices} />
    </div>
  );
}
