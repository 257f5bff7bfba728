import { Outcome, type Batch, type Cell } from "@proto/batch";
import { BatchService, ReportFormat } from "@proto/batch_service";
import { useQuery } from "@tanstack/react-query";
import { Download, RotateCw, TimerOff } from "lucide-react";
import { useEffect } from "react";
import { Link, useLocation } from "wouter";
import { callOnce, useAction } from "../../api/action";
import { saveBytes } from "../../api/files";
import { POLL_MS, queries, refresh, useRpc } from "../../api/queries";
import { call } from "../../api/rpc";
import { useMay } from "../../api/session";
import { ActionButton, Confirm } from "../../components/Controls";
import { ErrorNote, Loaded, Note, Waiting } from "../../components/Feedback";
import { Labels } from "../../components/Labels";
import { Notices } from "../../components/Notices";
import { Page } from "../../components/Page";
import { Ago, Elapsed } from "../../components/Time";
import { hrefOf, useView } from "../../components/view";
import { isFinal } from "../../text/job";
import { AcrossToolchains } from "./AcrossToolchains";
import { BaselineNote, SAVED_NOTICE } from "./BaselineNote";
import { CellDetails } from "./CellDetails";
import { CellGrid } from "./CellGrid";
import { readReport } from "./report";
import { batchLook, hasSeveralToolchains, timeOutOf } from "./standing";

const BATCHES = { title: "Batches", href: "/batches" };

interface Cells {
  version: bigint;
  cells: Cell[];
}

/** All of a batch's cells. After the first time, it asks only for those that have changed. */
function useCells({ id, version }: Batch) {
  const queryKey = ["cells", id];
  const query = useQuery({
    queryKey,
    structuralSharing: false,
    refetchInterval: ({ state }) => state.error !== null && POLL_MS,
    queryFn: async (): Promise<Cells> => {
      const known = queries.getQueryData<Cells>(queryKey);
      const cells = [...(known?.cells ?? [])];
      let pageToken = "";
      do {
        const page = await call(BatchService.method.listCells, {
          batchId: id,
          pageSize: 1000,
          pageToken,
          afterVersion: known?.version,
        });
        for (const cell of page.cells) cells[cell.index] = cell;
        pageToken = page.nextPageToken;
      } while (pageToken);
      return { version, cells };
    },
  });
  const { refetch } = query;
  const behind = query.isSuccess && !query.isFetching && query.data.version < version;
  useEffect(() => {
    if (behind) void refetch();
  }, [behind, version, refetch]);
  return query;
}

const saveReport = async ({ id }: Batch) => saveBytes(`batch-${id}.md`, await readReport(id, ReportFormat.MARKDOWN));

function BatchView({ batch }: { batch: Batch }) {
  const { id, options, baselineBatchId, rerunOf } = batch;
  const view = useView();
  const [, navigate] = useLocation();
  const query = useCells(batch);
  const maySubmit = useMay("submit");
  const report = useAction({ mutationFn: saveReport });
  const cancel = useAction({
    mutationFn: () => call(BatchService.method.cancelBatch, { id }),
    onSuccess: () => refresh(BatchService.method.getBatch),
  });
  const rerun = useAction({
    mutationFn: () => callOnce(BatchService.method.rerunBatch, { id }),
    onSuccess: (answer) => navigate(`/batches/${answer.batch?.id ?? ""}`),
  });
  const chosen = view.get("cell") ? query.data?.cells[Number(view.get("cell"))] : undefined;
  return (
    <Page
      title={batch.suite}
      parent={BATCHES}
      state={batchLook(batch)}
      about={
        <>
          Submitted <Ago time={batch.createTime} /> by {options?.submitter} · {isFinal(batch.state) ? "took" : "so far"}{" "}
          <Elapsed from={batch.createTime} to={batch.endTime} />
          {baselineBatchId && (
            <>
              {" "}
              · against <Link href={`/batches/${baselineBatchId}`}>{options?.baseline}</Link>
            </>
          )}
          {rerunOf && (
            <>
              {" "}
              · reruns <Link href={`/batches/${rerunOf}`}>{rerunOf}</Link>
            </>
          )}
          {" · "}
          <Link href={hrefOf("/batches", { suite: batch.suite })}>other runs</Link>{" "}
          <Labels of={options?.labels ?? {}} />
        </>
      }
      actions={
        <>
          <ActionButton disabled={report.isPending} onPress={() => report.mutate(batch)}>
            <Download aria-hidden /> Report
          </ActionButton>
          {maySubmit && !isFinal(batch.state) && (
            <Confirm action="Cancel batch" question="Cancel this batch?" onConfirm={() => cancel.mutate()}>
              Its jobs stop, and the cells that are left stay unmeasured.
            </Confirm>
          )}
          {maySubmit && isFinal(batch.state) && batch.outcome !== Outcome.PASSED && (
            <ActionButton disabled={rerun.isPending} onPress={() => rerun.mutate()}>
              <RotateCw aria-hidden /> Rerun failures
            </ActionButton>
          )}
        </>
      }
    >
      <ErrorNote error={rerun.error ?? cancel.error ?? report.error} />
      <Waiting reason={batch.waitingReason} />
      {batch.timedOut && (
        <Note tone="warn" icon={TimerOff}>
          {timeOutOf(batch)} The cells that were left are unmeasured.
        </Note>
      )}
      <BaselineNote batch={batch} />
      <Notices of={batch.notices.filter((notice) => notice.id !== SAVED_NOTICE)} />
      <Loaded query={query}>
        {({ cells }) => (
          <div className={chosen && "with-aside wider"}>
            <div className="stack">
              <CellGrid cells={cells} summary={batch.summary} chosen={chosen} />
              {hasSeveralToolchains(cells) && <AcrossToolchains batch={batch} />}
            </div>
            {chosen && <CellDetails key={chosen.index} batch={batch} cell={chosen} />}
          </div>
        )}
      </Loaded>
    </Page>
  );
}

export function BatchPage({ id }: { id: string }) {
  const query = useRpc(BatchService.method.getBatch, { id }, { live: ({ batch }) => !!batch && !isFinal(batch.state) });
  if (query.data?.batch) return <BatchView batch={query.data.batch} />;
  return (
    <Page title="Batch" parent={BATCHES}>
      <Loaded query={query}>{() => null}</Loaded>
    </Page>
  );
}
