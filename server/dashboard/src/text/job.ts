// What is said of a job, whatever its kind.
import { State, StepKind, type CompileSpec, type Job, type Step, type Target } from "@proto/job";
import type { Graph } from "@proto/model";
import type { OutputAccuracy } from "@proto/report";
import { wordOf } from "./words";

export const isFinal = (state: State) => state !== State.QUEUED && state !== State.RUNNING;

export const UNNAMED_LLM = "Language model";

export function subjectOf({ spec, labels }: Job): string {
  switch (spec.case) {
    case "compile":
      return spec.value.graphs[0]?.model?.name ?? "Model";
    case "run":
      return spec.value.binaries[0]?.name ?? "Binary";
    default:
      return labels.model ?? UNNAMED_LLM;
  }
}

export function precisionOf({ spec, targets }: Job): string {
  const reported = targets.find((target) => target.report)?.report?.precision;
  if (reported) return reported;
  if (spec.case === "compile") return spec.value.tune ? "tune" : (spec.value.options?.precision ?? "");
  return spec.case === "llm" ? spec.value.precision : "";
}

/** As the user named it. The server makes a graph of each of its sizes. */
export const graphNameOf = (graph?: Graph) => (graph?.sizeOf === "" ? graph.name : graph?.sizeOf);

/** One for each model: the sizes of one differ only in their shapes. */
export const distinctGraphs = ({ graphs }: CompileSpec) =>
  graphs.filter((graph, index) => graphNameOf(graph) !== graphNameOf(graphs[index - 1]));

export const stepTitle = (step: Step) => `${wordOf(StepKind, step.kind)} ${step.pool}`.trim();

export const ranEmulated = ({ validation, generation }: Target) => !!validation?.emulated || !!generation?.emulated;

/** It passed, but was not compared with the float model. A brief job has no notices to say so, nor a generation. */
export const isUnchecked = ({ spec }: Job, target: Target) =>
  target.state === State.SUCCEEDED &&
  (spec.case === "llm" ? spec.value.noValidate : spec.case === "compile" && !target.validation?.outputs.length);

/** Integers are judged by their agreement, and zeros alone prove nothing. */
export const sqnrOf = (output?: OutputAccuracy) =>
  output && !output.allZero && output.agreement === undefined ? output.sqnrDb : undefined;

export const agreementOf = (output: OutputAccuracy) => (output.allZero ? undefined : output.agreement);

function worst(target: Target, of: (output: OutputAccuracy) => number | undefined) {
  const values = target.validation?.outputs.flatMap((output) => of(output) ?? []) ?? [];
  return values.length > 0 ? Math.min(...values) : undefined;
}

export const worstSqnr = (target: Target) => worst(target, sqnrOf);
export const worstAgreement = (target: Target) => worst(target, agreementOf);

/** Of the first binary and graph that was timed: the median of its rounds' medians. */
export function medianLatency(target: Target): number | undefined {
  const first = target.profiles.find((profile) => profile.latency);
  const medians = target.profiles
    .filter(({ binarySha256, graph }) => binarySha256 === first?.binarySha256 && graph === first.graph)
    .flatMap((profile) => profile.latency?.medianMs ?? [])
    .sort((a, b) => a - b);
  const [low, high] = [medians[(medians.length - 1) >> 1], medians[medians.length >> 1]];
  return low === undefined || high === undefined ? undefined : (low + high) / 2;
}

export function delegatedShare({ report }: Target): number | undefined {
  const nodes = report ? report.delegatedNodes + report.fallbacks.length : 0;
  return report && nodes > 0 ? report.delegatedNodes / nodes : undefined;
}
