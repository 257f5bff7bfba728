// The ways to colour a model's layers.
import type { Tone } from "../../components/Status";
import { decibels } from "../../text/units";
import type { ModelNode } from "./layerTree";

export interface Colouring {
  name: string;
  title: string;
  legend: [tone: Tone, text: string][];
  /** Of one node, or of all those in a module. */
  toneOf: (nodes: ModelNode[]) => Tone | undefined;
  /** Why it colours nothing. */
  lack?: string;
}

const NEAR_DB = 6;
const PALETTE: Tone[] = ["busy", "good", "warn", "bad", "quiet"];

export const precisionsIn = (nodes: ModelNode[]) => [...new Set(nodes.flatMap(({ precision }) => precision ?? []))];

export function worstSqnrIn(nodes: ModelNode[]) {
  const worst = nodes.reduce((least, { sqnrDb = Infinity }) => Math.min(least, sqnrDb), Infinity);
  return worst === Infinity ? undefined : worst;
}

export const sumOf = (nodes: ModelNode[], figure: "multiplyAdds" | "sizeBytes" | "errorShare") =>
  nodes.reduce((sum, node) => sum + (node[figure] ?? 0), 0);

const byShare = (share: number) => (share >= 0.25 ? "bad" : share >= 0.05 ? "warn" : undefined);

function byError(all: ModelNode[], gate: number): Omit<Colouring, "name" | "title"> {
  if (worstSqnrIn(all) !== undefined) {
    return {
      legend: [
        ["bad", `below the gate of ${decibels(gate)}`],
        ["warn", `within ${NEAR_DB} dB of it`],
        ["good", "above that"],
      ],
      toneOf(nodes) {
        const worst = worstSqnrIn(nodes);
        return worst === undefined ? undefined : worst < gate ? "bad" : worst < gate + NEAR_DB ? "warn" : "good";
      },
    };
  }
  return {
    legend: [
      ["bad", "causes a quarter of the error or more"],
      ["warn", "5% or more"],
    ],
    toneOf: (nodes) => byShare(sumOf(nodes, "errorShare")),
    lack:
      sumOf(all, "errorShare") > 0
        ? undefined
        : "Layers are compared only when a binary misses its gate. Raise --min-sqnr and set --debug-accuracy to see them.",
  };
}

export function colouringsOf(all: ModelNode[], gate: number): Colouring[] {
  const precisions = precisionsIn(all).sort();
  const toneOfPrecision = (precision: string) => PALETTE[precisions.indexOf(precision)] ?? "quiet";
  const [multiplyAdds, sizeBytes] = [sumOf(all, "multiplyAdds"), sumOf(all, "sizeBytes")];
  return [
    {
      name: "place",
      title: "NPU or CPU",
      legend: [
        ["good", "on the NPU"],
        ["warn", "on the CPU, or partly"],
      ],
      toneOf: (nodes) => (nodes.some(({ onCpu }) => onCpu !== undefined) ? "warn" : "good"),
    },
    {
      name: "precision",
      title: "Precision",
      legend: precisions.map((precision) => [toneOfPrecision(precision), precision]),
      toneOf(nodes) {
        const [only, other] = precisionsIn(nodes);
        return only && !other ? toneOfPrecision(only) : undefined;
      },
      lack: precisions.length > 0 ? undefined : "The job's recipe could not be read.",
    },
    { name: "error", title: "Error", ...byError(all, gate) },
    {
      name: "cost",
      title: "Estimated cost",
      legend: [
        ["bad", "a quarter or more of the multiply-adds or bytes"],
        ["warn", "5% or more"],
      ],
      toneOf: (nodes) =>
        byShare(Math.max(sumOf(nodes, "multiplyAdds") / (multiplyAdds || 1), sumOf(nodes, "sizeBytes") / sizeBytes)),
      lack: sizeBytes > 0 ? undefined : "This job has no estimate.",
    },
  ];
}
