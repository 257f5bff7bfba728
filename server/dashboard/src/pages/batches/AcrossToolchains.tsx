// Each cell of a later toolchain against its cell of the first.
import { fromJsonString } from "@bufbuild/protobuf";
import { BatchReportSchema, type Batch } from "@proto/batch";
import { ReportFormat } from "@proto/batch_service";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Link } from "wouter";
import { POLL_MS } from "../../api/queries";
import { isPassing } from "../../api/rpc";
import { Loaded } from "../../components/Feedback";
import { Card } from "../../components/Page";
import { Emulated, Status, VERDICTS } from "../../components/Status";
import { Table } from "../../components/Table";
import { useView } from "../../components/view";
import { isFinal } from "../../text/job";
import { readReport } from "./report";

// The comparison comes only with the whole report, which is large.
const LIVE_MS = 5 * POLL_MS;

export function AcrossToolchains({ batch: { id, state } }: { batch: Batch }) {
  const view = useView();
  const query = useQuery({
    queryKey: ["across toolchains", id, state],
    queryFn: async () => {
      const text = await new Blob((await readReport(id, ReportFormat.JSON)) as BlobPart[]).text();
      return fromJsonString(BatchReportSchema, text, { ignoreUnknownFields: true }).acrossToolchains;
    },
    placeholderData: keepPreviousData,
    refetchInterval: ({ state: { error } }) => (!isFinal(state) || isPassing(error)) && LIVE_MS,
  });
  return (
    <Card title="Across toolchains" note="Against the first toolchain of the batch">
      <Loaded query={query}>
        {(cells) =>
          cells.length === 0 ? (
            <p className="padded muted">No model has a result with two toolchains yet.</p>
          ) : (
            <Table
              label="Across toolchains"
              first={20}
              rows={cells}
              columns={[
                {
                  title: "Cell",
                  cell: ({ index, model, soc, precision, toolchain }) => (
                    <div className="model">
                      <Link className="name" replace href={view.href({ cell: String(index) })}>
                        {model} on {soc}
                      </Link>
                      <small>
                        {precision} · {toolchain}
                      </small>
                    </div>
                  ),
                },
                { title: "Verdict", cell: ({ verdict }) => <Status look={VERDICTS[verdict]} /> },
                {
                  title: "What changed",
                  kind: "wide",
                  cell: ({ summary, measurements }) => (
                    <>
                      {summary.replace(/:$/, ": nothing.")} <Emulated when={measurements?.emulated ?? false} />
                    </>
                  ),
                },
              ]}
            />
          )
        }
      </Loaded>
    </Card>
  );
}
