import { Outcome, Verdict, type Batch, type Cell, type GateResult } from "@proto/batch";
import { X } from "lucide-react";
import { useCallback, useEffect, useRef } from "react";
import { Link } from "wouter";
import { DiagnosisCard } from "../../components/Diagnosis";
import { Prose } from "../../components/Feedback";
import { Notices } from "../../components/Notices";
import { Card, Facts } from "../../components/Page";
import { Emulated, OUTCOMES, Status, VERDICTS } from "../../components/Status";
import { useView } from "../../components/view";
import { intervalText } from "../../text/intervals";
import { CellHistory } from "./CellHistory";
import { isEmulated, METRICS, squareId, timeOutOf } from "./standing";

function EmulatedMetric({ name, cell }: { name: string; cell: Cell }) {
  return <Emulated when={METRICS.some((metric) => metric.name === name && isEmulated(metric, cell))} />;
}

function gateText({ gate, metric, limit, value }: GateResult, { measurements }: Cell): string {
  const text = METRICS.find(({ name }) => name === metric)?.text ?? String;
  const spread = intervalText(measurements?.intervals[metric], text);
  const got = value === undefined ? "not measured" : `got ${text(value)}${spread && ` (${spread})`}`;
  return `${gate} is ${text(limit)}: ${got}`;
}

/** It takes the focus when it opens, and gives it back to the cell's square when it closes. */
function usePanel({ index }: Cell) {
  const view = useView();
  const panel = useRef<HTMLElement>(null);
  const close = useCallback(() => {
    view.set({ cell: "" });
    document.getElementById(squareId({ index }))?.focus();
  }, [view, index]);
  useEffect(() => {
    if (!panel.current) return;
    // Beside the grid it is always in sight. On a narrow screen it lies below.
    panel.current.focus({ preventScroll: getComputedStyle(panel.current).position === "sticky" });
  }, []);
  useEffect(() => {
    // A dialog that the key has closed prevents its default.
    const onKey = (event: KeyboardEvent) => event.key === "Escape" && !event.defaultPrevented && close();
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, [close]);
  return { panel, close };
}

export function CellDetails({ batch, cell }: { batch: Batch; cell: Cell }) {
  const { panel, close } = usePanel(cell);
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
  // Otherwise the findings or the diagnosis say all that the summary does.
  const isOpen = cell.outcome === Outcome.UNMEASURED || cell.verdict === Verdict.TOO_LITTLE_DATA;
  const why = (isOpen || (findings.length === 0 && !cell.diagnosis)) && cell.summary;
  return (
    <aside className="stack panel" ref={panel} tabIndex={-1} aria-label="The chosen cell">
      <Card
        title={`${cell.model} on ${cell.soc}`}
        note={cell.precision}
        actions={
          <button className="button icon" onClick={close} aria-label="Close the cell" title="Close (Esc)">
            <X aria-hidden />
          </button>
        }
      >
        <Facts
          of={[
            ["Outcome", <Status look={OUTCOMES[cell.outcome]} />],
            ["Verdict", cell.verdict !== Verdict.UNSPECIFIED && <Status look={VERDICTS[cell.verdict]} />],
            ["Why", why && <Prose text={why} />],
            ["Time limit", isOpen && timeOutOf(batch)],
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
    </aside>
  );
}
