import { useVirtualizer } from "@tanstack/react-virtual";
import { useEffect, useMemo, useRef } from "react";
import { printable } from "../text/log";

/** Line numbers, from 1. */
interface Marks {
  evidence: number[];
  echoes: number[];
  noise: number[];
}

const WORDS = { evidence: "cause", echoes: "echo", noise: "noise" };

/** Draws only the lines in sight. It opens at the evidence, and otherwise keeps to the end until scrolled away. */
export function LogView({ lines, marks }: { lines: string[]; marks?: Marks }) {
  const box = useRef<HTMLDivElement>(null);
  const atEnd = useRef(true);
  const words = useMemo(() => {
    const kinds = ["noise", "echoes", "evidence"] as const;
    return new Map(kinds.flatMap((kind) => (marks?.[kind] ?? []).map((line) => [line - 1, WORDS[kind]] as const)));
  }, [marks]);
  const rows = useVirtualizer({
    count: lines.length,
    getScrollElement: () => box.current,
    estimateSize: () => 20,
    overscan: 20,
    paddingStart: 8,
    paddingEnd: 8,
    useFlushSync: false,
  });

  const cause = marks?.evidence[0];
  const goal = Math.min(cause ?? Infinity, lines.length) - 1;
  useEffect(() => {
    if (goal < 0 || (cause === undefined && !atEnd.current)) return;
    rows.scrollToIndex(goal, { align: cause === undefined ? "end" : "center" });
  }, [rows, goal, cause]);

  const lastTop = useRef(0);
  function noteScroll({ scrollTop, scrollHeight, clientHeight }: HTMLElement) {
    if (scrollHeight - scrollTop - clientHeight < 30) atEnd.current = true;
    else if (scrollTop < lastTop.current) atEnd.current = false;
    lastTop.current = scrollTop;
  }

  return (
    <div
      ref={box}
      className="log"
      role="group"
      aria-label="Log lines"
      tabIndex={0}
      onScroll={(event) => noteScroll(event.currentTarget)}
    >
      <div style={{ height: rows.getTotalSize() }}>
        {rows.getVirtualItems().map(({ index, start }) => (
          <div
            key={index}
            ref={rows.measureElement}
            data-index={index}
            className={`line ${words.get(index) ?? ""}`}
            style={{ top: start }}
          >
            <i aria-hidden>{index + 1}</i>
            <span>{printable(lines[index] ?? "")}</span>
            {words.has(index) && <b>{words.get(index)}</b>}
          </div>
        ))}
      </div>
    </div>
  );
}
