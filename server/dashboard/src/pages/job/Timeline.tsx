import { timestampMs, type Timestamp } from "@bufbuild/protobuf/wkt";
import { State, type Job, type Step } from "@proto/job";
import { Link } from "wouter";
import { Card } from "../../components/Page";
import { STATES, Status } from "../../components/Status";
import { Elapsed, useNow } from "../../components/Time";
import { useView } from "../../components/view";
import { isFinal, stepTitle } from "../../text/job";
import { span } from "../../text/units";

function remarkOn(step: Step): string {
  if (step.cacheHit) return "";
  const remarks = [
    step.state === State.RUNNING && step.stage,
    step.state === State.QUEUED ? step.waitingReason : step.worker,
    step.attempts > 1 && `attempt ${step.attempts}`,
    step.joined && "shared with another job",
  ];
  return remarks.filter(Boolean).join(" · ");
}

/** Cache hits come first, and what has not started comes last. */
const turnOf = ({ cacheHit, startTime }: Step) =>
  cacheHit ? 0 : startTime ? timestampMs(startTime) : Number.MAX_SAFE_INTEGER;

export function Timeline({ job }: { job: Job }) {
  const view = useView();
  const now = useNow(!isFinal(job.state) && 1000);
  const end = job.endTime ? timestampMs(job.endTime) : now;
  const start = job.createTime ? timestampMs(job.createTime) : end;
  // A joined step began before the job, and may outlast it.
  const share = (time?: Timestamp) =>
    time ? Math.min(1, Math.max(0, (timestampMs(time) - start) / Math.max(1, end - start))) : 1;
  const between = (from?: Timestamp, to?: Timestamp) => ({
    left: `min(${100 * share(from)}%, 100% - 3px)`,
    width: `${100 * (share(to) - share(from))}%`,
  });
  return (
    <Card
      title="Steps"
      actions={
        <>
          <span className="key waited">queued</span>
          <span className="key worked">at work</span>
          <span className="muted">over {span(end - start)}</span>
        </>
      }
    >
      <ol className="list timeline">
        {job.steps
          .toSorted((a, b) => turnOf(a) - turnOf(b))
          .map((step) => {
            const started = step.state === State.QUEUED ? undefined : step.startTime;
            const ended = step.endTime ?? job.endTime;
            return (
              <li key={step.id}>
                <div className="subject">
                  <Status look={STATES[step.state]} as="icon" />
                  <Link
                    className="name"
                    replace
                    href={view.href({ step: step.id })}
                    title="Show its log"
                    onClick={() => document.getElementById("log")?.scrollIntoView({ block: "nearest" })}
                  >
                    {stepTitle(step)}
                  </Link>
                  <small className="one-line" title={remarkOn(step)}>
                    {remarkOn(step)}
                  </small>
                </div>
                <span className={`track tone-${STATES[step.state].tone}`} aria-hidden>
                  {!step.cacheHit && <i className="waited" style={between(step.createTime, started ?? ended)} />}
                  {!step.cacheHit && started && <i className="worked" style={between(started, ended)} />}
                </span>
                <span className="number muted">
                  {step.cacheHit ? "cache hit" : <Elapsed from={started} to={ended} />}
                </span>
              </li>
            );
          })}
      </ol>
    </Card>
  );
}
