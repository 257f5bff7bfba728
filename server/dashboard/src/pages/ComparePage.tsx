import type { Job, Target } from "@proto/job";
import { JobService } from "@proto/job_service";
import { ArrowLeftRight, Columns2 } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useRpc } from "../api/queries";
import { Empty, ErrorNote, Loading } from "../components/Feedback";
import { Card, Page } from "../components/Page";
import { STATES, Status } from "../components/Status";
import { Table } from "../components/Table";
import { Ago } from "../components/Time";
import { useView } from "../components/view";
import { commandOf } from "../text/command";
import { isFinal, precisionOf, subjectOf, sqnrOf } from "../text/job";
import { decibels, NONE, percent, whole } from "../text/units";
import { outputName } from "./job/Accuracy";
import { Measured, MEASURES, type Measure } from "./job/Targets";
import { ownerOf } from "./submit/draft";
import { draftOf } from "./submit/fromJob";
import { titleOf } from "./submit/roles";

interface Row {
  name: string;
  a: ReactNode;
  b: ReactNode;
  change?: string;
}

function Rows({ title, rows }: { title: string; rows: Row[] }) {
  return (
    <Card title={title}>
      <div className="compare">
        <Table
          label={title}
          rows={rows}
          classOf={(row) => (row.change ? "differs" : undefined)}
          columns={[
            { title: "What", untitled: true, kind: "muted", cell: (row) => row.name },
            { title: "A", cell: (row) => row.a },
            { title: "B", cell: (row) => row.b },
            { title: "Change", kind: "number", cell: (row) => row.change },
          ]}
        />
      </div>
    </Card>
  );
}

const textRow = (name: string, a = "", b = ""): Row => ({
  name,
  a: a || NONE,
  b: b || NONE,
  change: a === b ? "" : "differs",
});

function changeOf({ text }: Measure, from?: number, to?: number): string {
  if (from === undefined || to === undefined || text(from) === text(to)) return "";
  const sign = to > from ? "+" : "−";
  const relative = text !== decibels && text !== percent && from > 0;
  return sign + text(Math.abs(to - from)) + (relative ? ` (${sign}${percent(Math.abs(to / from - 1))})` : "");
}

function targetRows(a?: Target, b?: Target): Row[] {
  const outputs = new Set([a, b].flatMap((target) => target?.validation?.outputs.map(outputName) ?? []));
  const measures: Measure[] = [
    ...MEASURES,
    { title: "Partitions", of: (target) => target.report?.partitions, text: whole },
    ...(outputs.size > 1 ? [...outputs] : []).map((name): Measure => ({
      title: `SQNR of ${name}`,
      of: (target) => sqnrOf(target.validation?.outputs.find((output) => outputName(output) === name)),
      text: decibels,
      emulated: (target) => target.validation?.emulated,
    })),
  ];
  const state = (target?: Target) => (target ? <Status look={STATES[target.state]} /> : NONE);
  const fallbacks = (target?: Target) =>
    [...new Set(target?.report?.fallbacks.map(({ operator }) => operator))].sort().join(", ");
  return [
    { name: "State", a: state(a), b: state(b), change: a?.state === b?.state ? "" : "differs" },
    ...measures.map((measure): Row | undefined => {
      const [from, to] = [a && measure.of(a), b && measure.of(b)];
      if (from === undefined && to === undefined) return undefined;
      const [left, right] = [a, b].map((target) => <Measured measure={measure} target={target} />);
      return { name: measure.title, a: left, b: right, change: changeOf(measure, from, to) };
    }),
    textRow("On the CPU", fallbacks(a), fallbacks(b)),
    textRow("Device", a?.validation?.device, b?.validation?.device),
    textRow("Twin", a?.validation?.twin, b?.validation?.twin),
    textRow("Cause of failure", a?.diagnosis?.cause, b?.diagnosis?.cause),
  ].filter((row): row is Row => row !== undefined && (row.a !== NONE || row.b !== NONE));
}

/** By what each is for. Names alone do not tell two files apart. */
function filesByUse(job: Job): Map<string, string> {
  const draft = draftOf(job);
  const uses = new Map<string, string>();
  for (const file of draft.files) {
    const graph = (file.role === "model" ? file : ownerOf(draft, file))?.graph ?? "forward";
    const use = (file.role && titleOf(draft.kind, file.role)) + (graph === "forward" ? "" : ` of ${graph}`);
    const text = `${file.name} (SHA-256 ${file.sha256?.slice(0, 12) ?? ""})`;
    uses.set(use, uses.has(use) ? `${uses.get(use) ?? ""}, ${text}` : text);
  }
  return uses;
}

function fileRows(a: Job, b: Job): Row[] {
  const [left, right] = [filesByUse(a), filesByUse(b)];
  return [...new Set([...left.keys(), ...right.keys()])].map((use) => textRow(use, left.get(use), right.get(use)));
}

function jobRows(a: Job, b: Job): Row[] {
  const both = (name: string, show: (job: Job) => ReactNode): Row => ({ name, a: show(a), b: show(b) });
  const text = (name: string, of: (job: Job) => string | undefined) => textRow(name, of(a), of(b));
  const only = (job: Job, other: Job) =>
    commandOf(job)
      .slice(1)
      .filter((part) => !commandOf(other).includes(part))
      .join(" ");
  return [
    both("Job", (job) => (
      <Link className="name" href={`/jobs/${job.id}`}>
        {subjectOf(job)}
      </Link>
    )),
    both("State", (job) => <Status look={STATES[job.state]} />),
    both("Submitted", (job) => (
      <>
        <Ago time={job.createTime} /> by {job.submitter}
      </>
    )),
    ...fileRows(a, b),
    text("Precision", precisionOf),
    text("Toolchain", (job) => job.toolchain),
    {
      ...textRow("Flags of its own", only(a, b), only(b, a)),
      a: <code>{only(a, b) || NONE}</code>,
      b: <code>{only(b, a) || NONE}</code>,
    },
  ];
}

/** By SoC. Two jobs of one SoC each are compared even if those differ. */
function pairsOf(a: Job, b: Job): [title: string, a?: Target, b?: Target][] {
  const socs = [...new Set([...a.targets, ...b.targets].map(({ soc }) => soc))];
  if (a.targets.length === 1 && b.targets.length === 1) return [[socs.join(" and "), a.targets[0], b.targets[0]]];
  const on = (job: Job, soc: string) => job.targets.find((target) => target.soc === soc);
  return socs.map((soc) => [soc, on(a, soc), on(b, soc)]);
}

function useJob(id: string) {
  return useRpc(
    JobService.method.getJob,
    { id },
    { enabled: id !== "", live: ({ job }) => !!job && !isFinal(job.state) },
  );
}

function JobChoice({ side, chosen }: { side: "a" | "b"; chosen?: Job }) {
  const view = useView();
  const recent = useRpc(JobService.method.listJobs, { brief: true }).data?.jobs ?? [];
  const jobs = !chosen || recent.some(({ id }) => id === chosen.id) ? recent : [chosen, ...recent];
  return (
    <label className="field">
      <span>Job {side.toUpperCase()}</span>
      <select value={chosen?.id ?? ""} onChange={({ target }) => view.set({ [side]: target.value })}>
        <option value="">Choose a recent job</option>
        {jobs.map((job) => (
          <option key={job.id} value={job.id}>
            {[job.id, subjectOf(job), precisionOf(job), STATES[job.state].word].filter(Boolean).join(" · ")}
          </option>
        ))}
      </select>
    </label>
  );
}

export function ComparePage() {
  const view = useView();
  const [left, right] = [useJob(view.get("a")), useJob(view.get("b"))];
  const [a, b] = [left.data?.job, right.data?.job];
  const error = left.error ?? right.error;
  return (
    <Page
      title="Compare"
      parent={{ title: "Jobs", href: "/jobs" }}
      actions={
        <button className="button" onClick={() => view.set({ a: view.get("b"), b: view.get("a") })}>
          <ArrowLeftRight aria-hidden /> Swap
        </button>
      }
    >
      <div className="halves">
        <JobChoice side="a" chosen={a} />
        <JobChoice side="b" chosen={b} />
      </div>
      {a && b ? (
        <>
          <Rows title="Requests" rows={jobRows(a, b)} />
          {pairsOf(a, b).map(([title, first, second]) => (
            <Rows key={title} title={title || "Results"} rows={targetRows(first, second)} />
          ))}
        </>
      ) : error ? (
        <ErrorNote error={error} />
      ) : left.isLoading || right.isLoading ? (
        <Loading />
      ) : (
        <Empty icon={Columns2} title="Choose two jobs">
          For an older one, tick it in <Link href="/jobs">the list of jobs</Link>.
        </Empty>
      )}
    </Page>
  );
}
