import { create } from "@bufbuild/protobuf";
import type { Diagnosis } from "@proto/diagnosis";
import { State, TargetSchema, type Job, type Target } from "@proto/job";
import { JobService } from "@proto/job_service";
import { Columns2, RotateCw } from "lucide-react";
import { useCallback } from "react";
import { Link, useLocation } from "wouter";
import { callOnce, useAction } from "../../api/action";
import { useFollow } from "../../api/follow";
import { keyOf, queries, refresh, useRpc } from "../../api/queries";
import { call, stream, unreachable } from "../../api/rpc";
import { useMay } from "../../api/session";
import { ActionButton, Command, Confirm } from "../../components/Controls";
import { DiagnosisCard } from "../../components/Diagnosis";
import { ErrorNote, Loaded, Waiting } from "../../components/Feedback";
import { Labels } from "../../components/Labels";
import { Notices } from "../../components/Notices";
import { Card, Facts, Page } from "../../components/Page";
import { STATES } from "../../components/Status";
import { Ago, Elapsed } from "../../components/Time";
import { hrefOf, useView } from "../../components/view";
import { commandOf, ownLabels } from "../../text/command";
import { isFinal, precisionOf, ranEmulated, subjectOf } from "../../text/job";
import { bytes, dateAndTime } from "../../text/units";
import { sortedEntries } from "../../text/words";
import { EditButton, FixButtons } from "../submit/Editing";
import { Accuracy } from "./Accuracy";
import { Answer, Perplexity } from "./Answer";
import { Downloads } from "./Downloads";
import { Estimates } from "./Estimates";
import { Layers, Shares } from "./Layers";
import { Logs } from "./Logs";
import { ModelTree } from "./ModelTree";
import { Profiles } from "./Profiles";
import { Signatures } from "./Signatures";
import { Fallbacks, Repairs, Targets, Trials } from "./Targets";
import { Timeline } from "./Timeline";

const JOBS = { title: "Jobs", href: "/jobs" };

/** A diagnosis that several SoCs share is shown once. */
function Diagnoses({ job }: { job: Job }) {
  const groups = new Map<string, { diagnosis: Diagnosis; socs: string[]; emulated: boolean }>();
  const problems = job.problems.map((diagnosis) => create(TargetSchema, { diagnosis }));
  for (const target of [...problems, ...job.targets]) {
    const { diagnosis, soc } = target;
    if (!diagnosis) continue;
    const group = groups.get(diagnosis.summary) ?? { diagnosis, socs: [], emulated: false };
    if (soc) group.socs.push(soc);
    group.emulated ||= ranEmulated(target);
    groups.set(diagnosis.summary, group);
  }
  return [...groups].map(([key, group]) => (
    <DiagnosisCard key={key} {...group}>
      <FixButtons job={job} fix={group.diagnosis.fix} />
    </DiagnosisCard>
  ));
}

function Details({ job }: { job: Job }) {
  return (
    <Card title="Details">
      <Facts
        of={[
          ["Id", <code>{job.id}</code>],
          ["Kind", job.spec.case === "compile" && job.spec.value.tune ? "tune" : job.spec.case],
          ["Precision", precisionOf(job)],
          ["Toolchain", job.toolchain],
          ["For QNN", job.qnnVersion],
          ["Submitted", job.createTime && dateAndTime(job.createTime)],
          ["Priority", job.priority !== 0 && job.priority],
          ["Cache", job.noCache && "not used"],
          [
            "Batch",
            job.labels.batch && (
              <Link href={`/batches/${encodeURIComponent(job.labels.batch)}`}>
                {job.labels.suite ?? job.labels.batch}
              </Link>
            ),
          ],
          ["Labels", ownLabels(job).length > 0 && <Labels of={Object.fromEntries(ownLabels(job))} />],
        ]}
      />
    </Card>
  );
}

function Integration({ job, target }: { job: Job; target: Target }) {
  if (job.spec.case !== "compile" || target.state !== State.SUCCEEDED) return null;
  return (
    <Card title="Put it in an app">
      <Command parts={[`hexforge integrate ${job.id}`, "-o app"]} />
      <footer>This writes the binary, its Kotlin and C++ class, and the app's build settings.</footer>
    </Card>
  );
}

function JobView({ job }: { job: Job }) {
  const view = useView();
  const [, navigate] = useLocation();
  const maySubmit = useMay("submit");
  const cancel = useAction({
    mutationFn: () => call(JobService.method.cancelJob, { id: job.id }),
    onSuccess: () => refresh(JobService.method.getJob),
  });
  const rerun = useAction({
    mutationFn: (noCache: boolean) => {
      const { spec, priority, timeout, toolchain, qnnVersion } = job;
      const labels = Object.fromEntries(ownLabels(job));
      return callOnce(JobService.method.submitJob, {
        job: { spec, priority, timeout, toolchain, qnnVersion, noCache, labels },
      });
    },
    onSuccess: (answer) => navigate(`/jobs/${answer.job?.id ?? ""}`),
  });
  const { targets } = job;
  const target =
    targets.find(({ soc }) => soc === view.get("soc")) ??
    targets.find(({ state }) => state === State.FAILED) ??
    targets[0];
  const report = target?.report;
  return (
    <Page
      title={subjectOf(job)}
      parent={JOBS}
      state={STATES[job.state]}
      about={
        <>
          Submitted <Ago time={job.createTime} /> by{" "}
          <Link href={hrefOf("/jobs", { by: job.submitter })}>{job.submitter}</Link> ·{" "}
          {isFinal(job.state) ? "took" : "so far"} <Elapsed from={job.createTime} to={job.endTime} />
        </>
      }
      actions={
        <>
          {isFinal(job.state) && (
            <Link className="button" href={hrefOf("/compare", { a: job.id })}>
              <Columns2 aria-hidden /> Compare
            </Link>
          )}
          {maySubmit && isFinal(job.state) && (
            <>
              <ActionButton disabled={rerun.isPending} onPress={() => rerun.mutate(true)}>
                Rerun without cache
              </ActionButton>
              <ActionButton disabled={rerun.isPending} onPress={() => rerun.mutate(false)}>
                <RotateCw aria-hidden /> Rerun
              </ActionButton>
            </>
          )}
          {maySubmit && !isFinal(job.state) && (
            <Confirm action="Cancel job" question="Cancel this job?" onConfirm={() => cancel.mutate()}>
              Its steps stop, unless another job waits for them. What has finished stays in the cache.
            </Confirm>
          )}
          {maySubmit && <EditButton job={job} />}
        </>
      }
    >
      <ErrorNote error={rerun.error ?? cancel.error} />
      <Diagnoses job={job} />
      <Waiting reason={job.waitingReason} />
      <div className="with-aside">
        <div className="stack">
          {target && <Targets job={job} chosen={target} />}
          {target && (
            <div className="stack" key={target.soc}>
              <Notices of={[job, target, target.validation, target.diagnosis].flatMap((part) => part?.notices ?? [])} />
              <Trials target={target} />
              <Accuracy target={target} />
              <Answer target={target} />
              <Perplexity target={target} />
              <Signatures target={target} />
              <ModelTree job={job} target={target} />
              <Shares target={target} />
              <Layers target={target} />
              <Estimates target={target} />
              <Profiles job={job} target={target} />
              <Repairs target={target} />
              <Fallbacks target={target} />
            </div>
          )}
          {job.steps.length > 0 && <Timeline job={job} />}
          {job.steps.length > 0 && <Logs job={job} />}
        </div>
        <div className="stack">
          {target && <Downloads job={job} target={target} />}
          {target && <Integration job={job} target={target} />}
          <Card title="Repeat it">
            <Command parts={commandOf(job)} />
          </Card>
          <Details job={job} />
          {report && (
            <Card title="Binary" note={target.soc}>
              <Facts
                of={[
                  ["Partitions", report.partitions],
                  [
                    "Kernels a phone lacks",
                    report.missingKernels.length > 0 &&
                      report.missingKernels.map((name) => (
                        <div key={name} className="mono">
                          {name}
                        </div>
                      )),
                  ],
                  ["Recipe", target.llmBuild?.recipe],
                  ["Context", target.llmBuild && `${target.llmBuild.contextLen} tokens`],
                  [
                    "Needs",
                    sortedEntries(report.oldestRuntime).map(([name, version]) => (
                      <div key={name}>
                        {name} ≥ {version}
                      </div>
                    )),
                  ],
                  ...sortedEntries(report.memoryFigures).map(([name, size]): [string, string] => [
                    name.replace(/_?bytes$/, "").replaceAll("_", " "),
                    bytes(size),
                  ]),
                ]}
              />
            </Card>
          )}
        </div>
      </div>
    </Page>
  );
}

export function JobPage({ id }: { id: string }) {
  const { getJob, watchJob } = JobService.method;
  const query = useRpc(getJob, { id });
  const job = query.data?.job;
  const watch = useCallback(
    async (signal: AbortSignal) => {
      for await (const update of stream(watchJob, { id }, signal)) {
        // An answer that is still on its way would be older than this one.
        await queries.cancelQueries({ queryKey: keyOf(getJob, { id }) });
        queries.setQueryData(keyOf(getJob, { id }), update);
        if (update.job && isFinal(update.job.state)) return;
      }
      throw unreachable();
    },
    [getJob, watchJob, id],
  );
  const failure = useFollow(watch, job !== undefined && !isFinal(job.state));
  if (job && !failure) return <JobView job={job} />;
  return (
    <Page title="Job" parent={JOBS}>
      <Loaded query={query}>{() => <ErrorNote error={failure} />}</Loaded>
    </Page>
  );
}
