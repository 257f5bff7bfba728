import type { CellCounts } from "@proto/batch";
import { BatchService } from "@proto/batch_service";
import { Grid3x3, X } from "lucide-react";
import { Link } from "wouter";
import { useRpc } from "../../api/queries";
import { Empty, Loaded } from "../../components/Feedback";
import { Labels } from "../../components/Labels";
import { Card, Page } from "../../components/Page";
import { Pager } from "../../components/Pager";
import { Status } from "../../components/Status";
import { Bar, Table } from "../../components/Table";
import { Ago, TIME_COLUMNS } from "../../components/Time";
import { useView } from "../../components/view";
import { bytes, whole } from "../../text/units";
import { batchLook } from "./standing";

function Passed({ counts: { passed, total } }: { counts: CellCounts }) {
  return (
    <span className="row tight">
      <Bar share={passed / Math.max(1, total)} tone="good" />
      <span className="figure">
        {whole(passed)} of {whole(total)}
      </span>
    </span>
  );
}

function Baselines() {
  const baselines = useRpc(BatchService.method.listBaselines, { pageSize: 1000 }, { live: true }).data?.baselines ?? [];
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
  const query = useRpc(
    BatchService.method.listBatches,
    { suite, pageToken: view.get("page") },
    { live: true, keep: true },
  );
  return (
    <Page
      title="Batches"
      actions={
        suite && (
          <Link className="button" href="/batches" title="Remove this filter">
            <span className="clamp short">Suite {suite}</span> <X aria-hidden />
          </Link>
        )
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
                      cell: ({ counts }) => counts && <Passed counts={counts} />,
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
