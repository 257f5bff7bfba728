import { useState, type ReactNode } from "react";
import { whole } from "../text/units";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ReactNode;
  /** `number` aligns right, `wide` takes the spare width, and `minor` is left out on a narrow screen. */
  kind?: string;
  /** The title is for screen readers only. */
  untitled?: boolean;
  /** It is left out if all its cells are empty. */
  optional?: boolean;
}

interface Props<Row> {
  label: string;
  rows: Row[];
  columns: (Column<Row> | false)[];
  keyOf?: (row: Row) => string;
  classOf?: (row: Row) => string | undefined;
  /** How many rows it shows until asked for all, and from which one on. */
  first?: number;
  from?: number;
}

export function Table<Row>({ label, rows, columns: given, keyOf, classOf, first = Infinity, from = 0 }: Props<Row>) {
  const [all, setAll] = useState(false);
  const columns = given
    .filter((column) => column !== false)
    .filter(({ optional, cell }) => !optional || rows.some((row) => !!cell(row)));
  return (
    <>
      <div className="scroller" role="group" aria-label={label} tabIndex={0}>
        <table aria-label={label}>
          <thead>
            <tr>
              {columns.map(({ title, kind, untitled }) => (
                <th key={title} scope="col" className={kind}>
                  <span className={untitled ? "unseen" : undefined}>{title}</span>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {(all ? rows : rows.slice(from, from + first)).map((row, index) => (
              <tr key={keyOf?.(row) ?? index} className={classOf?.(row)}>
                {columns.map(({ title, kind, cell }) => (
                  <td key={title} className={kind}>
                    {cell(row)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {rows.length > first && (
        <button className="more" onClick={() => setAll(!all)}>
          {all ? "Show fewer" : `Show all ${whole(rows.length)}`}
        </button>
      )}
    </>
  );
}

/** A bar that only repeats the figure beside it. */
export function Bar({ share, tone = "busy" }: { share: number; tone?: string }) {
  return (
    <span className={`bar tone-${tone}`} aria-hidden>
      <i style={{ width: `${100 * Math.min(1, Math.max(0, share))}%` }} />
    </span>
  );
}
