import type { Batch, Cell } from "@proto/batch";
import { BatchService, type PastCell } from "@proto/batch_service";
import { Line, LineChart, ReferenceLine, XAxis, YAxis } from "recharts";
import { Link } from "wouter";
import { useRpc } from "../../api/queries";
import { AXIS, Chart, Grid, MARGIN, STILL, Tip } from "../../components/Chart";
import { Loaded } from "../../components/Feedback";
import { Card } from "../../components/Page";
import { Emulated, Status } from "../../components/Status";
import { Table } from "../../components/Table";
import { Ago } from "../../components/Time";
import { hrefOf, useView } from "../../components/view";
import { isFinal } from "../../text/job";
import { NONE } from "../../text/units";
import { cellLook, hasSeveralToolchains, isEmulated, METRICS, valueOf } from "./standing";

/** Its commit, numbered if that has run more than once; or else its batch. `entries` has the newest first. */
function nameOf({ batchId, labels: { commit } }: Pick<PastCell, "batchId" | "labels">, entries: PastCell[]): string {
  if (!commit) return batchId.slice(0, 12);
  const runs = [...new Set(entries.filter(({ labels }) => labels.commit === commit).map((entry) => entry.batchId))];
  return commit.slice(0, 8) + (runs.length > 1 ? ` #${runs.length - runs.indexOf(batchId)}` : "");
}

function History({ entries, current }: { entries: PastCell[]; current: Cell }) {
  const view = useView();
  const past = entries.flatMap(({ cell, ...entry }) => (cell ? { ...entry, cell } : []));
  const metrics = METRICS.filter((metric) => past.some(({ cell }) => valueOf(metric, cell) !== undefined));
  const metric = metrics.find(({ name }) => name === view.get("metric")) ?? metrics[0];
  if (past.length === 0) return <p className="padded muted">This cell has no result yet.</p>;
  const rows = past.map((entry) => {
    const value = metric && valueOf(metric, entry.cell);
    const emulated = value !== undefined && !!metric && isEmulated(metric, entry.cell);
    const text = metric && value !== undefined ? metric.text(value) : NONE;
    return { ...entry, name: nameOf(entry, entries), value, text, emulated };
  });
  const severalToolchains = hasSeveralToolchains(past.map(({ cell }) => cell));
  const points = rows.toReversed();
  const gate = current.gates.find((other) => other.metric === metric?.name);
  return (
    <>
      {metric && (
        <Chart
          height={160}
          caption={
            <>
              {metric.title} by batch.{gate && " The dashed line is the gate."}
              <Emulated when={points.some(({ emulated }) => emulated)} />
            </>
          }
        >
          <LineChart data={points} margin={MARGIN} aria-label={`History of ${metric.title}`}>
            <Grid />
            <XAxis
              {...AXIS}
              tickFormatter={(index: number) => points[index]?.name ?? ""}
              minTickGap={16}
              padding={{ left: 28, right: 28 }}
            />
            <YAxis {...AXIS} width={72} domain={["auto", "auto"]} tickCount={4} tickFormatter={metric.text} />
            <Tip
              points={points}
              describe={(point) => (
                <>
                  {point.name}: {point.text} <Emulated when={point.emulated} />
                </>
              )}
            />
            {gate && <ReferenceLine y={gate.limit} ifOverflow="extendDomain" />}
            <Line {...STILL} dataKey="value" />
          </LineChart>
        </Chart>
      )}
      <Table
        label="Past results"
        first={5}
        rows={rows}
        columns={[
          {
            title: "Batch",
            kind: "spare",
            cell: ({ cell, name, batchId }) => (
              <span className="row tight">
                <Status look={cellLook(cell)} as="icon" />
                <Link
                  className="mono"
                  href={hrefOf(`/batches/${batchId}`, { cell: String(cell.index), metric: view.get("metric") })}
                >
                  {name}
                </Link>
                {cell.carriedOver && <span className="tag">carried over</span>}
                {severalToolchains && (
                  <span className="tag" title={cell.toolchain}>
                    {/qnn-[\d.]+/.exec(cell.toolchain)?.[0] ?? cell.toolchain}
                  </span>
                )}
              </span>
            ),
          },
          !!metric && {
            title: metric.title,
            kind: "number",
            cell: (row) => (
              <span className="row tight">
                {row.text} <Emulated when={row.emulated} />
              </span>
            ),
          },
          { title: "When", kind: "number muted", cell: (row) => <Ago time={row.createTime} /> },
        ]}
      />
    </>
  );
}

export function CellHistory({ batch: { suite, state }, cell }: { batch: Batch; cell: Cell }) {
  const { model, soc, precision } = cell;
  const query = useRpc(
    BatchService.method.listCellHistory,
    { suite, model, soc, precision },
    { live: !isFinal(state), keep: true, version: `${state} ${cell.outcome}` },
  );
  return (
    <Card title="History">
      <Loaded query={query}>{({ entries }) => <History entries={entries} current={cell} />}</Loaded>
    </Card>
  );
}
