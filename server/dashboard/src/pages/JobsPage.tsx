import { FleetService } from "@proto/fleet_service";
import { State, type Job } from "@proto/job";
import { JobService } from "@proto/job_service";
import { Columns2, Inbox, Plus, SearchX, X } from "lucide-react";
import { useCallback, useState } from "react";
import { Link, useLocation } from "wouter";
import { useRpc } from "../api/queries";
import { useMay } from "../api/session";
import { Choice, SearchBox } from "../components/Controls";
import { Empty, Loaded } from "../components/Feedback";
import { Page } from "../components/Page";
import { Pager } from "../components/Pager";
import { Emulated, NotChecked, STATES, Status } from "../components/Status";
import { Table } from "../components/Table";
import { TIME_COLUMNS } from "../components/Time";
import { hrefOf, useView } from "../components/view";
import { isFinal, isUnchecked, precisionOf, subjectOf, worstSqnr } from "../text/job";
import { decibels } from "../text/units";
import { wordOf } from "../text/words";

const FILTERS = [State.UNSPECIFIED, State.QUEUED, State.RUNNING, State.SUCCEEDED, State.FAILED, State.CANCELLED];
const SOCS_SHOWN = 3;

function Result({ job }: { job: Job }) {
  if (!isFinal(job.state)) return <span className="muted clamp">{job.waitingReason}</span>;
  const diagnosis = job.problems[0] ?? job.targets.find((target) => target.diagnosis)?.diagnosis;
  if (diagnosis) {
    return (
      <span className="mono tone-bad toned" title={diagnosis.summary}>
        {diagnosis.cause}
      </span>
    );
  }
  const sqnrs = job.targets.flatMap((target) => worstSqnr(target) ?? []);
  return (
    <span className="row tight">
      {sqnrs.length > 0 && (
        <>
          <span title="SQNR of the worst output">{decibels(Math.min(...sqnrs))}</span>
          <Emulated when={job.targets.some((target) => target.validation?.emulated)} />
        </>
      )}
      <NotChecked when={job.targets.some((target) => isUnchecked(job, target))} />
      {job.targets.length > 0 && job.targets.every((target) => target.cacheHit) && (
        <span className="tag">cache hit</span>
      )}
    </span>
  );
}

function Socs({ job: { targets } }: { job: Job }) {
  const names = targets.map((target) => target.soc);
  const more = names.length > SOCS_SHOWN ? ` +${names.length - SOCS_SHOWN}` : "";
  return <span title={names.join(", ")}>{names.slice(0, SOCS_SHOWN).join(", ") + more}</span>;
}

interface TableProps {
  jobs: Job[];
  picked: string[];
  onPick: (ids: string[]) => void;
}

function JobTable({ jobs, picked, onPick }: TableProps) {
  const view = useView();
  return (
    <div className="card">
      <Table
        label="Jobs"
        rows={jobs}
        keyOf={(job) => job.id}
        columns={[
          {
            title: "Compare",
            untitled: true,
            kind: "pick",
            cell: ({ id }) => (
              <input
                type="checkbox"
                aria-label={`Compare job ${id}`}
                checked={picked.includes(id)}
                onChange={({ target }) =>
                  onPick(target.checked ? [...picked.slice(-1), id] : picked.filter((other) => other !== id))
                }
              />
            ),
          },
          {
            title: "Job",
            kind: "wide",
            cell: (job) => (
              <div className="subject">
                <Status look={STATES[job.state]} as="icon" />
                <Link className="name" href={`/jobs/${job.id}`}>
                  {subjectOf(job)}
                </Link>
                <small>
                  <span className="mono">{job.id}</span> {[job.spec.case, precisionOf(job)].filter(Boolean).join(" ")}
                </small>
                <small className="narrow-only">
                  <Result job={job} />
                </small>
              </div>
            ),
          },
          { title: "SoCs", kind: "minor", cell: (job) => <Socs job={job} /> },
          { title: "Result", kind: "minor", cell: (job) => <Result job={job} /> },
          {
            title: "By",
            kind: "minor",
            cell: ({ submitter }) => (
              <Link className="muted clamp short" href={view.href({ by: submitter, page: "" })}>
                {submitter}
              </Link>
            ),
          },
          ...TIME_COLUMNS,
        ]}
      />
    </div>
  );
}

export function JobsPage() {
  const view = useView();
  const [, navigate] = useLocation();
  const [picked, setPicked] = useState<string[]>([]);
  const state =
    FILTERS.find((choice) => wordOf(State, choice) === view.get("state").toLowerCase()) ?? State.UNSPECIFIED;
  const filters = { search: view.get("q"), state, soc: view.get("soc"), submitter: view.get("by") };
  const request = { ...filters, pageToken: view.get("page"), brief: true };
  const query = useRpc(JobService.method.listJobs, request, { live: true, keep: true });
  const socs = useRpc(FleetService.method.listSocs, {}).data?.socs.map((soc) => soc.name) ?? [];
  const search = useCallback((q: string) => view.set({ q, page: "" }), [view]);
  const [a = "", b = ""] = picked;
  const maySubmit = useMay("submit");
  return (
    <Page
      title="Jobs"
      actions={
        <>
          <button
            className="button"
            disabled={!b}
            title="Tick two jobs"
            onClick={() => navigate(hrefOf("/compare", { a, b }))}
          >
            <Columns2 aria-hidden /> Compare{picked.length === 1 && " (1 of 2)"}
          </button>
          {maySubmit && (
            <Link className="button primary" href="/submit">
              <Plus aria-hidden /> New job
            </Link>
          )}
        </>
      }
    >
      <div className="row">
        <SearchBox label="Search models, precisions, causes, labels" value={filters.search} onChange={search} />
        <select
          aria-label="SoC"
          value={filters.soc}
          onChange={({ target }) => view.set({ soc: target.value, page: "" })}
        >
          <option value="">All SoCs</option>
          {[...new Set([...socs, filters.soc])].filter(Boolean).map((soc) => (
            <option key={soc}>{soc}</option>
          ))}
        </select>
        <Choice
          label="State"
          value={wordOf(State, state)}
          options={FILTERS.map((choice) => ({
            value: wordOf(State, choice),
            label: choice ? STATES[choice].word : "All",
          }))}
          onChange={(chosen) => view.set({ state: chosen, page: "" })}
        />
        {filters.submitter && (
          <Link className="button" href={view.href({ by: "", page: "" })} title="Remove this filter">
            <span className="clamp short">By {filters.submitter}</span> <X aria-hidden />
          </Link>
        )}
      </div>
      <Loaded query={query}>
        {({ jobs, nextPageToken }) => (
          <>
            {jobs.length > 0 ? (
              <JobTable jobs={jobs} picked={picked} onPick={setPicked} />
            ) : Object.values(filters).some(Boolean) ? (
              <Empty icon={SearchX} title="No job matches">
                {state === State.QUEUED && (
                  <>
                    A job counts as running from its first step on. <Link href="/">The overview</Link> lists all that
                    wait.{" "}
                  </>
                )}
                <Link href="/jobs">Clear the filters</Link>
              </Empty>
            ) : (
              <Empty icon={Inbox} title="No jobs yet">
                {maySubmit && (
                  <>
                    <Link href="/submit">Submit a model</Link>, or run <code>hexforge compile</code>.
                  </>
                )}
              </Empty>
            )}
            <Pager next={nextPageToken} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
