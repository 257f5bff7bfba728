// Times that keep up with the clock.
import { timestampDate, timestampMs, type Timestamp } from "@bufbuild/protobuf/wkt";
import { useEffect, useState } from "react";
import { ago, dateAndTime, NONE, span } from "../text/units";
import type { Column } from "./Table";

/** Renders again every `ms`, if that is given. */
export function useNow(ms: number | false): number {
  const [, tick] = useState(0);
  useEffect(() => {
    if (ms === false) return;
    const timer = setInterval(() => tick((ticks) => ticks + 1), ms);
    return () => clearInterval(timer);
  }, [ms]);
  return Date.now();
}

export function Ago({ time }: { time?: Timestamp }) {
  const now = useNow(20_000);
  if (!time) return NONE;
  return (
    <time dateTime={timestampDate(time).toISOString()} title={dateAndTime(time)}>
      {ago(time, now)}
    </time>
  );
}

/** Until now, while there is no `to`. */
export function Elapsed({ from, to }: { from?: Timestamp; to?: Timestamp }) {
  const now = useNow(!to && 1000);
  return from ? span((to ? timestampMs(to) : now) - timestampMs(from)) : NONE;
}

/** The last columns of a list of jobs or batches. */
export const TIME_COLUMNS: Column<{ createTime?: Timestamp; endTime?: Timestamp }>[] = [
  { title: "Took", kind: "number minor muted", cell: (row) => <Elapsed from={row.createTime} to={row.endTime} /> },
  { title: "Submitted", kind: "number muted", cell: (row) => <Ago time={row.createTime} /> },
];
