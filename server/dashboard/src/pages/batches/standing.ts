// How a batch or a cell stands, and the metrics of a cell.
import { MeasurementsSchema, Outcome, Verdict, type Batch, type Cell, type Measurements } from "@proto/batch";
import { State } from "@proto/job";
import { OUTCOMES, STATES, VERDICTS, type Look } from "../../components/Status";
import { cosine, points, signedPercent } from "../../text/intervals";
import { bytes, compact, decibels, millis, msOf, percent, span, whole } from "../../text/units";

export const batchLook = ({ state, outcome }: Batch): Look =>
  outcome === Outcome.UNSPECIFIED || state === State.CANCELLED ? STATES[state] : OUTCOMES[outcome];

export const timeOutOf = ({ timedOut, options }: Batch) =>
  timedOut && options?.timeout ? `The batch timed out after ${span(msOf(options.timeout))}.` : "";

export const hasSeveralToolchains = (cells: Cell[]) =>
  new Set(cells.map(({ toolchain }) => toolchain).filter(Boolean)).size > 1;

/** The element of a cell's square in the grid. */
export const squareId = ({ index }: Pick<Cell, "index">) => `cell-${index}`;

/** Its verdict, unless that would hide that it did not pass. */
export function cellLook({ verdict, outcome }: Cell): Look {
  const hides = outcome !== Outcome.PASSED && VERDICTS[verdict].tone !== "bad";
  return verdict === Verdict.UNSPECIFIED || hides ? OUTCOMES[outcome] : VERDICTS[verdict];
}

export interface Metric {
  /** As gates, changes and the fields of `Measurements` name it. */
  name: string;
  title: string;
  text: (value: number) => string;
  /** A device produced it, so it is emulated if that was. */
  fromDevice?: boolean;
}

export const METRICS: Metric[] = [
  { name: "sqnr_db", title: "SQNR", text: decibels, fromDevice: true },
  { name: "agreement", title: "Agreement", text: percent, fromDevice: true },
  { name: "cosine", title: "Cosine", text: cosine, fromDevice: true },
  { name: "accuracy_percent", title: "Accuracy", text: (value) => percent(value / 100), fromDevice: true },
  { name: "accuracy_drop", title: "Drop in accuracy", text: points, fromDevice: true },
  { name: "perplexity_increase", title: "Perplexity", text: signedPercent, fromDevice: true },
  { name: "token_agreement", title: "Token agreement", text: percent, fromDevice: true },
  { name: "estimated_cycles", title: "Estimated cycles", text: compact },
  { name: "latency_ms", title: "Latency", text: millis, fromDevice: true },
  { name: "tokens_per_second", title: "Tokens a second", text: (rate) => `${rate.toFixed(1)}/s`, fromDevice: true },
  { name: "time_to_first_token_ms", title: "First token", text: millis, fromDevice: true },
  { name: "peak_memory_bytes", title: "Peak memory", text: bytes, fromDevice: true },
  { name: "size_bytes", title: "Size", text: bytes },
  { name: "delegated_percent", title: "Delegated", text: (value) => percent(value / 100) },
  { name: "partitions", title: "Partitions", text: whole },
];

export function valueOf({ name }: Metric, { measurements }: Cell) {
  const field = MeasurementsSchema.fields.find((other) => other.name === name);
  return field && (measurements?.[field.localName as keyof Measurements] as number | undefined);
}

export const isEmulated = (metric: Metric, cell: Cell) => !!metric.fromDevice && !!cell.measurements?.emulated;
