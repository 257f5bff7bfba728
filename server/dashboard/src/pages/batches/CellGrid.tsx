import type { Cell } from "@proto/batch";
import { Link } from "wouter";
import { Choice } from "../../components/Controls";
import { Card } from "../../components/Page";
import { Emulated, Status } from "../../components/Status";
import { Table, type Column } from "../../components/Table";
import { useView } from "../../components/view";
import { whole } from "../../text/units";
import { cellLook, hasSeveralToolchains, isEmulated, METRICS, squareId, valueOf, type Metric } from "./standing";

interface Row {
  first: Cell;
  bySoc: Map<string, Cell>;
}

/** One for each model, precision and toolchain. */
function rowsOf(cells: Cell[]): Row[] {
  const rows: Row[] = [];
  for (const cell of cells) {
    // Toolchains are told apart by order, as a cell that has not started may not know its own.
    const last = rows.at(-1);
    const { model, precision, toolchain } = last?.first ?? {};
    const fits =
      model === cell.model &&
      precision === cell.precision &&
      (toolchain === cell.toolchain || !toolchain || !cell.toolchain);
    if (last && fits && !last.bySoc.has(cell.soc)) last.bySoc.set(cell.soc, cell);
    else rows.push({ first: cell, bySoc: new Map([[cell.soc, cell]]) });
  }
  return rows;
}

function Square({ cell, metric, chosen }: { cell: Cell; metric?: Metric; chosen: boolean }) {
  const view = useView();
  const look = cellLook(cell);
  const value = metric && valueOf(metric, cell);
  return (
    <Link
      id={squareId(cell)}
      className={`square tone-${look.tone}`}
      replace
      href={view.href({ cell: String(cell.index) })}
      aria-current={chosen}
      title={cell.summary}
    >
      <span className="unseen">{`${cell.model}, ${cell.precision}, ${cell.soc}: `}</span>
      <Status look={look} />
      {metric && value !== undefined && (
        <small>
          {metric.text(value)} <Emulated when={isEmulated(metric, cell)} />
        </small>
      )}
    </Link>
  );
}

export function CellGrid({ cells, summary, chosen }: { cells: Cell[]; summary: string; chosen?: Cell }) {
  const view = useView();
  const metrics = METRICS.filter((metric) => cells.some((cell) => valueOf(metric, cell) !== undefined));
  const metric = metrics.find(({ name }) => name === view.get("metric")) ?? metrics[0];
  const tally = new Map<string, number>();
  for (const cell of cells) tally.set(cellLook(cell).word, (tally.get(cellLook(cell).word) ?? 0) + 1);
  const only = tally.has(view.get("only")) ? view.get("only") : "";
  const rows = rowsOf(cells).filter(
    ({ bySoc }) => !only || [...bySoc.values()].some((cell) => cellLook(cell).word === only),
  );
  const severalToolchains = hasSeveralToolchains(cells);
  const socColumn = (soc: string): Column<Row> => ({
    title: soc,
    kind: "squares",
    cell: ({ bySoc }) => {
      const cell = bySoc.get(soc);
      return cell && <Square cell={cell} metric={metric} chosen={cell === chosen} />;
    },
  });
  return (
    <Card title="Cells" note={summary}>
      <div className="row toolbar">
        <Choice
          label="Rows that have"
          value={only}
          options={[
            { value: "", label: "All" },
            ...[...tally].sort().map(([word, size]) => ({ value: word, label: `${word} ${whole(size)}` })),
          ]}
          onChange={(word) => view.set({ only: word })}
        />
        {metric && (
          <select
            className="end"
            aria-label="Metric"
            value={metric.name}
            onChange={({ target }) => view.set({ metric: target.value })}
          >
            {metrics.map(({ name, title }) => (
              <option key={name} value={name}>
                {title}
              </option>
            ))}
          </select>
        )}
      </div>
      <div className="grid">
        <Table
          label="Models by SoC"
          first={100}
          rows={rows}
          keyOf={({ first }) => String(first.index)}
          columns={[
            {
              title: "Model",
              cell: ({ first }) => (
                <div className="model">
                  <span className="name">{first.model}</span>
                  <small>{[first.precision, severalToolchains && first.toolchain].filter(Boolean).join(" · ")}</small>
                </div>
              ),
            },
            ...[...new Set(cells.map(({ soc }) => soc))].map(socColumn),
          ]}
        />
      </div>
    </Card>
  );
}
