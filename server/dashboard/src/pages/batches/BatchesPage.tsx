import type { Batch } from "@proto/batch";
import { BatchService } from "@proto/batch_service";
import { Grid3x3, Plus, X } from "lucide-react";
import { Link } from "wouter";
import { useRpc } from "../../api/queries";
import { useMay } from "../../api/session";
import { Empty, Loaded } from "../../components/Feedback";
import { Labels } from "../../components/Labels";
import { Card, Page } from "../../components/Page";
import { Pager } from "../../components/Pager";
import { Status } from "../../components/Status";
import { Bar, Table } from "../../components/Table";
import { Ago, TIME_COLUMNS } from "../../components/Time";
import { useView } from "../../components/view";
import { bytes, whole } from "../../text/units";
import { formHref } from "../submit/kinds";
import { useBaselines } from "./BaselineNote";
import { batchLook } from "./standing";

/** A cell can hold its gates and still fail its batch, by being worse than the baseline's. */
function Passed({ batch }: { batch: Batch }) {
  if (!batch.counts) return null;
  const { passed, total, worse, tooLittleData } = batch.counts;
  return (
    <span className="row tight">
      {worse > 0 && <span className="tag tone-bad toned">{whole(worse)} worse</span>}
      {tooLittleData > 0 && <span className="tag tone-warn toned">{whole(tooLittleData)} undecided</span>}
      <Bar share={passed / Math.max(1, total)} tone={batchLook(batch).tone} />
      <span className="figure">
        {whole(passed)} of {whole(total)}
      </span>
    </span>
  );
}

function Baselines() {
  const baselines = useBaselines() ?? [];
  if (baselines.length === 0) return null;
  return (
    <Card title="Baselines">
      <Table
        label="Baselines"
        first={8}
        rows={baselines}
        columns={[
          {
            title: "Name",
            kind: "wide",
            cell: ({ name, batchId }) => (
              <Link className="name" href={`/batches/${batchId}`}>
                {name}
              </Link>
            ),
          },
          { title: "Suite", cell: (baseline) => <span className="clamp short">{baseline.suite}</span> },
          { title: "Cells", kind: "number minor", cell: (baseline) => whole(baseline.cells) },
          { title: "Binaries kept", kind: "number minor", cell: (baseline) => bytes(baseline.pinnedBytes) },
          { title: "Saved", kind: "number muted", cell: (baseline) => <Ago time={baseline.saveTime} /> },
        ]}
      />
    </Card>
  );
}

export function BatchesPage() {
  const view = useView();
  const suite = view.get("suite");
  const maySubmit = useMay("submit");
  const query = useRpc(
    BatchService.method.listBatches,
    { suite, pageToken: view.get("page") },
    { live: true, keep: true },
  );
  return (
    <Page
      title="Batches"
      actions={
        <>
          {suite && (
            <Link className="button" href="/batches" title="Remove this filter">
              <span className="clamp short">Suite {suite}</span> <X aria-hidden />
            </Link>
          )}
          {maySubmit && (
            <Link className="button primary" href={formHref("suite")}>
              <Plus aria-hidden /> New batch
            </Link>
          )}
        </>
      }
    >
      <Loaded query={query}>
        {({ batches, nextPageToken }) => (
          <>
            {batches.length === 0 ? (
              <Empty icon={Grid3x3} title="No batches yet">
                <code>hexforge batch suite.yaml</code> runs a suite of models on several SoCs, and says what got worse.
              </Empty>
            ) : (
              <div className="card">
                <Table
                  label="Batches"
                  rows={batches}
                  keyOf={(batch) => batch.id}
                  columns={[
                    {
                      title: "Batch",
                      kind: "wide",
                      cell: (batch) => (
                        <div className="subject">
                          <Status look={batchLook(batch)} as="icon" />
                          <Link className="name" href={`/batches/${batch.id}`}>
                            {batch.suite}
                          </Link>
                          <small>
                            <span className="mono">{batch.id}</span> {batch.summary}
                          </small>
                        </div>
                      ),
                    },
                    { title: "Labels", kind: "minor", cell: (batch) => <Labels of={batch.options?.labels ?? {}} /> },
                    {
                      title: "Passed",
                      kind: "number minor",
                      cell: (batch) => <Passed batch={batch} />,
                    },
                    ...TIME_COLUMNS,
                  ]}
                />
              </div>
            )}
            <Pager next={nextPageToken} />
          </>
        )}
      </Loaded>
      <Baselines />
    </Page>
  );
}
