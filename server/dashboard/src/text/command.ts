// The command line that submits a job again.
import { toJson, type JsonObject } from "@bufbuild/protobuf";
import type { CompileSpec, Job, RunSpec, ValidationSpec } from "@proto/job";
import { LlmMode, type GenerationSpec, type LlmSpec } from "@proto/llm";
import { CalibrationStandIn, type Graph, type InputShape } from "@proto/model";
import { Backend, CompileOptionsSchema, type CompileOptions } from "@proto/options";
import { distinctGraphs, graphNameOf } from "./job";
import { quote } from "./shell";
import { msOf } from "./units";
import { sortedEntries, wordOf } from "./words";

/** An argument, or a flag with its value. */
type Part = string[];

const path = (name = "") => (name.startsWith("-") ? `./${name}` : name);
const percentage = (share?: number) => share !== undefined && `${Number((share * 100).toPrecision(15))}%`;
const shape = ({ name, dims, dtype }: InputShape) => `${name}=${dims.join("x")}${dtype && `:${dtype}`}`;

/** Nothing for a value that is the protocol's default. */
function flag(name: string, value: string | number | boolean | undefined): Part {
  if (!value) return [];
  if (value === true) return [`--${name}`];
  return String(value).startsWith("-") ? [`--${name}=${value}`] : [`--${name}`, String(value)];
}

/** The flags of `htp` and `lpai` are named after their fields. */
function backendFlags(options: CompileOptions, group: "htp" | "lpai"): Part[] {
  const json = toJson(CompileOptionsSchema, options, { useProtoFieldName: true }) as JsonObject;
  return Object.entries((json[group] ?? {}) as Record<string, string | number | boolean>).map(([field, value]) => {
    const name = `${group}-${field.replaceAll("_", "-")}`;
    if (typeof value === "boolean") return flag(value ? name : `no-${name}`, true);
    return flag(name, String(value).replace("HTP_PERFORMANCE_MODE_", "").toLowerCase());
  });
}

const optionFlags = (options: CompileOptions): Part[] => [
  ...options.layerPrecisions.map(({ layers, precision }) =>
    flag(layers.case === "operator" ? "op-precision" : "layer-precision", `${layers.value ?? ""}=${precision}`),
  ),
  flag("backend", wordOf(Backend, options.backend)),
  flag("online-prepare", options.onlinePrepare),
  flag("direct", options.direct),
  flag("no-repair", options.noRepair),
  flag("quantize-io", options.quantizeIo),
  flag("int32-io", options.int32Io),
  ...options.channelsLast.map((name) => flag("channels-last", name)),
  ...options.pixels.map((name) => flag("pixels", name)),
  ...backendFlags(options, "htp"),
  ...backendFlags(options, "lpai"),
];

const validationFlags = (validation?: ValidationSpec): Part[] => [
  flag("on", validation?.on),
  flag("min-sqnr", validation?.minSqnrDb?.toString()),
  flag("min-agreement", percentage(validation?.minAgreement)),
  flag("min-cosine", validation?.minCosine?.toString()),
  flag("max-accuracy-drop", validation?.maxAccuracyDrop?.toString()),
  flag("debug-accuracy", validation?.debugAccuracy),
  flag("profile", validation?.profile !== undefined),
  flag("iterations", validation?.profile?.iterations),
  flag("warm-up", validation?.profile?.warmUp),
  flag("rounds", validation?.profile?.rounds),
];

const readingFlags = (graph?: Graph): Part[] => [
  flag("mean", graph?.pictures?.mean.join(",")),
  flag("std", graph?.pictures?.std.join(",")),
  flag("resize", graph?.pictures?.resize),
  flag("tokenizer", graph?.tokenizer?.name),
];

/** These flags hold for every graph. Where hub models differ, each brings its own again. */
function sharedReadingFlags(graphs: Graph[]): Part[] {
  const [first = [], ...others] = graphs.map(readingFlags);
  return first.filter((part, index) =>
    others.every((each) => !each[index]?.length || each[index].join() === part.join()),
  );
}

const generationFlags = (generation?: GenerationSpec): Part[] => [
  flag("prompt", generation?.prompt),
  flag("on", generation?.on),
  flag("max-new-tokens", generation?.maxNewTokens),
  flag(
    "min-agreement",
    generation?.anyAgreement ? "0" : !!generation?.minAgreement && percentage(generation.minAgreement),
  ),
];

function compileParts(spec: CompileSpec): Part[] {
  const models = distinctGraphs(spec);
  const [first, ...others] = models;
  return [
    ["hexforge", spec.tune ? "tune" : "compile", path(first?.model?.name)],
    flag("precision", spec.tune?.precisions.join(",")),
    flag("stop-early", spec.tune?.stopEarly),
    ...others.map((graph) => flag("graph", `${graphNameOf(graph)}=${graph.model?.name ?? ""}`)),
    flag("soc", spec.socs.join(",")),
    flag("precision", !spec.recipe && spec.options?.precision),
    ...(spec.options ? optionFlags(spec.options) : []),
    ...spec.graphs.flatMap((graph) => {
      const prefix = graphNameOf(graph) === graphNameOf(first) ? "" : `${graphNameOf(graph)}:`;
      const shapes = graph.shapes.map((input) => flag("shape", prefix + shape(input)));
      if (!models.includes(graph)) return shapes;
      return [
        flag("calibration", graph.calibration && prefix + graph.calibration.name),
        flag("calibration", graph.calibrationStandIn && prefix + wordOf(CalibrationStandIn, graph.calibrationStandIn)),
        flag("inputs", graph.inputs && prefix + graph.inputs.name),
        ...shapes,
      ];
    }),
    ...sharedReadingFlags(models),
    flag("encodings", first?.encodings?.name),
    flag("recipe", spec.recipe?.name),
    flag("search-time", spec.searchTime && `${msOf(spec.searchTime) / 1000}s`),
    flag("one-binary", spec.oneBinary),
    flag("require-npu", spec.requireNpu),
    flag("no-estimate", spec.noEstimate),
    flag("repair-time", spec.repairTime && `${msOf(spec.repairTime) / 1000}s`),
    flag("validate", spec.validation?.farmOptional === false),
    flag("no-validate", spec.noValidate),
    ...validationFlags(spec.validation),
  ];
}

const isWeights = ({ name }: { name: string }) => /\.(safetensors|pth)$/.test(name);

const runParts = (spec: RunSpec): Part[] => [
  ["hexforge", "run", path(spec.binaries[0]?.name)],
  ...spec.binaries.slice(1).map((binary) => flag("against", binary.name)),
  flag("soc", spec.soc),
  flag("method", !spec.generation && spec.graph?.name),
  // A language model is a folder, whose files stand in `externalData`.
  flag("model", spec.generation ? spec.graph?.externalData.some(isWeights) && "." : spec.graph?.model?.name),
  flag("inputs", spec.graph?.inputs?.name),
  ...(spec.graph?.shapes ?? []).map((input) => flag("shape", shape(input))),
  ...readingFlags(spec.graph),
  flag("direct", spec.validation?.direct),
  flag("tokenizer", spec.tokenizer?.name),
  ...(spec.generation ? generationFlags(spec.generation) : validationFlags(spec.validation)),
];

const llmParts = (spec: LlmSpec, model = "."): Part[] => [
  ["hexforge", "llm", path(model)],
  flag("soc", spec.socs.join(",")),
  flag("mode", wordOf(LlmMode, spec.mode)),
  flag("prefill-len", spec.prefillLen),
  flag("context-len", spec.contextLen),
  flag("precision", spec.precision),
  flag("shards", spec.shards),
  flag("calibration", spec.calibration?.name),
  flag("inputs", spec.inputs?.name),
  flag("max-perplexity-increase", spec.maxPerplexityIncrease?.toString()),
  flag("validate", spec.generation?.farmOptional === false),
  flag("no-validate", spec.noValidate),
  ...generationFlags(spec.generation),
];

function specParts({ spec, labels }: Job): Part[] {
  if (spec.case === "compile") return compileParts(spec.value);
  if (spec.case === "run") return runParts(spec.value);
  // The command line notes there what it was given. In a batch's cell, it is only the suite's name for the model.
  return spec.case === "llm" ? llmParts(spec.value, "cell" in labels ? undefined : labels.model) : [];
}

/** Without those that would make a repeat pass for a batch's cell. */
export const ownLabels = (job: Job) =>
  sortedEntries(job.labels).filter(([key]) => !("cell" in job.labels && ["batch", "cell", "suite"].includes(key)));

export function partsOf(job: Job): Part[] {
  const parts = [
    ...specParts(job),
    flag("toolchain", job.toolchain),
    flag("qnn-version", job.qnnVersion),
    flag("no-cache", job.noCache),
    flag("priority", job.priority),
    flag("timeout", job.timeout && `${msOf(job.timeout) / 1000}s`),
    ...ownLabels(job).map(([key, value]) => flag("label", `${key}=${value}`)),
  ];
  return parts.filter((part) => part.length > 0);
}

/** Quoted for a POSIX shell, to be run in the folder that holds the job's files. Joined by spaces, it is the command. */
export const commandOf = (job: Job) => partsOf(job).map((part) => part.map(quote).join(" "));
