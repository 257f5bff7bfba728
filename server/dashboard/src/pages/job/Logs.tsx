import { DashboardService } from "@proto/dashboard_service";
import { State, StepKind, type Job } from "@proto/job";
import { JobService } from "@proto/job_service";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Download } from "lucide-react";
import { useCallback, useMemo, useState } from "react";
import { saveBytes } from "../../api/files";
import { useFollow } from "../../api/follow";
import { call, stream } from "../../api/rpc";
import { ErrorNote } from "../../components/Feedback";
import { LogView } from "../../components/LogView";
import { Card } from "../../components/Page";
import { useView } from "../../components/view";
import { isFinal, stepTitle } from "../../text/job";
import { GrowingLog } from "../../text/log";
import { count } from "../../text/units";

/** The logs of a job's steps by step id, as far as they have come. */
function useLogs(id: string) {
  const [logs] = useState(() => new Map<string, GrowingLog>());
  const [, setPieces] = useState(0);
  const [whole, setWhole] = useState(false);
  const read = useCallback(
    async (signal: AbortSignal) => {
      const offsets = Object.fromEntries([...logs].map(([step, log]) => [step, log.size]));
      for await (const { stepId, data } of stream(
        JobService.method.streamLogs,
        { id, offsets, follow: true },
        signal,
      )) {
        if (signal.aborted) return;
        const log = logs.get(stepId) ?? new GrowingLog();
        log.append(data);
        logs.set(stepId, log);
        setPieces((pieces) => pieces + 1);
      }
      setWhole(true);
    },
    [id, logs],
  );
  return { logs, whole, failure: useFollow(read, !whole) };
}

export function Logs({ job: { id, steps } }: { job: Job }) {
  const view = useView();
  const { logs, whole, failure } = useLogs(id);
  const marks = useQuery({
    // A step gets its marks when it ends.
    queryKey: ["marks", id, steps.filter(({ state }) => isFinal(state)).length],
    queryFn: () => call(DashboardService.method.markLogs, { id }),
    placeholderData: keepPreviousData,
  }).data?.steps;

  // An estimate has no part in the verdict.
  const telling = steps.filter(({ kind }) => kind !== StepKind.ESTIMATE);
  const step =
    steps.find((other) => other.id === view.get("step")) ??
    telling.find(({ state }) => state === State.FAILED) ??
    steps.find(({ state }) => state === State.RUNNING) ??
    telling.findLast((other) => logs.has(other.id)) ??
    steps[0];
  const log = step && logs.get(step.id);
  const size = log?.size;
  const lines = useMemo(() => (log && size ? log.lines() : []), [log, size]);
  if (!step) return null;
  return (
    <div id="log">
      <Card
        title="Log"
        note={count(lines.length, "line") + (step.state === State.RUNNING ? ", live" : "")}
        actions={
          <>
            <select aria-label="Step" value={step.id} onChange={({ target }) => view.set({ step: target.value })}>
              {steps.map((other) => (
                <option key={other.id} value={other.id}>
                  {stepTitle(other)}
                </option>
              ))}
            </select>
            <button
              className="button icon"
              aria-label="Save the log"
              title="Save the log"
              disabled={!log}
              onClick={() => saveBytes(`${id} ${stepTitle(step)}.log`.replaceAll(" ", "-"), log?.pieces ?? [])}
            >
              <Download aria-hidden />
            </button>
          </>
        }
      >
        <ErrorNote error={failure} />
        {lines.length > 0 ? (
          <LogView key={step.id} lines={lines} marks={marks?.find(({ stepId }) => stepId === step.id)} />
        ) : (
          <p className="padded muted">{whole ? "This step has no log." : "Nothing yet."}</p>
        )}
      </Card>
    </div>
  );
}
