// From a draft to a job, as the command line makes one from its flags.
import type { MessageInitShape } from "@bufbuild/protobuf";
import type { CompileSpecSchema, JobSchema, RunSpecSchema } from "@proto/job";
import { LlmMode, type LlmSpecSchema } from "@proto/llm";
import { CalibrationStandIn } from "@proto/model";
import { Backend, HtpPerformanceMode } from "@proto/options";
import { ownerOf, withRole, type Attachment, type Draft, type Role } from "./draft";
import { TUNE } from "./fields";
import { titleOf } from "./roles";
import { storedOf } from "./uploads";
import { Values } from "./values";

/** To the server, an empty message is not the same as none. */
const unlessEmpty = <T extends object>(message: T) =>
  Object.values(message).some((value) => value !== undefined) ? message : undefined;

function single(draft: Draft, role: Role, files = draft.files) {
  const [first, second] = withRole({ files }, role);
  if (first && second) {
    throw new Error(
      `Both ${first.name} and ${second.name} have the role “${titleOf(draft.kind, role)}”. Only one can.`,
    );
  }
  return first && storedOf(first);
}

function socsOf({ socs }: Draft) {
  if (socs.length === 0) throw new Error("Choose at least one SoC.");
  return socs;
}

function validationOf(values: Values) {
  const counts = {
    iterations: values.whole("iterations"),
    warmUp: values.whole("warm-up"),
    rounds: values.whole("rounds"),
  };
  return {
    on: values.text("on"),
    minSqnrDb: values.number("min-sqnr", "a number of decibels", /db$/i),
    minAgreement: values.share("min-agreement"),
    minCosine: values.number("min-cosine", "a cosine"),
    maxAccuracyDrop: values.number("max-accuracy-drop", "a number of points", /(%|points?)$/i),
    debugAccuracy: values.ticked("debug-accuracy"),
    profile: values.ticked("profile") ? counts : unlessEmpty(counts),
  };
}

function generationOf(values: Values) {
  const minAgreement = values.share("min-agreement");
  return {
    prompt: values.text("prompt"),
    on: values.text("on"),
    maxNewTokens: values.whole("max-new-tokens"),
    minAgreement,
    anyAgreement: minAgreement === 0 || undefined,
  };
}

/** Nothing for the default check, which the server then plans by itself. */
function checkOf<T extends object>(values: Values, settings: T, adjusted = false) {
  const onFarm = values.ticked("validate");
  if (onFarm === false || !(onFarm ?? (adjusted || unlessEmpty(settings)))) return undefined;
  return { ...settings, farmOptional: !onFarm };
}

function graphOf(draft: Draft, values: Values, model?: Attachment) {
  const own = draft.files.filter((file) => ownerOf(draft, file) === model);
  const calibration = single(draft, "calibration", own);
  return {
    model: model && storedOf(model),
    externalData: withRole({ files: own }, "external").map(storedOf),
    calibration,
    calibrationStandIn: calibration ? undefined : values.word("calibration", CalibrationStandIn),
    inputs: single(draft, "inputs", own),
    example: single(draft, "example", own),
    encodings: single(draft, "encodings", own),
    // One that is given once reads the texts of all graphs.
    tokenizer: single(draft, "tokenizer", own) ?? withRole(draft, "tokenizer").map(storedOf)[0],
    pictures: unlessEmpty({ mean: values.numbers("mean"), std: values.numbers("std"), resize: values.whole("resize") }),
  };
}

/** A shape is the first graph's, unless it starts with another's name and a colon. */
function graphsOf(draft: Draft, values: Values) {
  const models = withRole(draft, "model");
  if (models.length === 0) throw new Error("Choose a model: a .pt2, an .onnx, a .tflite or TorchScript.");
  const names = models.map(({ graph = "" }) => graph.trim() || "forward");
  const shapes = values.shapes().map((shape) => {
    const graph = names.find((name) => shape.name.startsWith(`${name}:`));
    return { graph: graph ?? names[0], shape: graph ? { ...shape, name: shape.name.slice(graph.length + 1) } : shape };
  });
  return models.map((model, index) => ({
    ...graphOf(draft, values, model),
    name: names[index],
    shapes: shapes.filter(({ graph }) => graph === names[index]).map(({ shape }) => shape),
  }));
}

function optionsOf(values: Values) {
  const rules = (flag: string, by: "name" | "operator") =>
    values.pairs(flag).map(([value, precision]) => ({ layers: { case: by, value }, precision }));
  return {
    precision: values.text("precision") === TUNE ? "" : values.text("precision"),
    layerPrecisions: [...rules("layer-precision", "name"), ...rules("op-precision", "operator")],
    backend: values.word("backend", Backend),
    onlinePrepare: values.ticked("online-prepare"),
    direct: values.ticked("direct"),
    noRepair: values.ticked("no-repair"),
    quantizeIo: values.ticked("quantize-io"),
    int32Io: values.ticked("int32-io"),
    channelsLast: values.list("channels-last"),
    pixels: values.list("pixels"),
    htp: unlessEmpty({
      performanceMode: values.word("htp-performance-mode", HtpPerformanceMode),
      vtcmMb: values.whole("htp-vtcm-mb"),
      optimizationLevel: values.whole("htp-optimization-level"),
      dlbc: values.ticked("htp-dlbc"),
      weightSharing: values.ticked("htp-weight-sharing"),
      sharedSpillFill: values.ticked("htp-shared-spill-fill"),
      slcAllocator: values.ticked("htp-slc-allocator"),
      graphSplitting: values.ticked("htp-graph-splitting"),
      convHmx: values.ticked("htp-conv-hmx"),
      foldRelu: values.ticked("htp-fold-relu"),
    }),
    lpai: unlessEmpty({
      fps: values.whole("lpai-fps"),
      ftrtRatio: values.whole("lpai-ftrt-ratio"),
      nonRealTime: values.ticked("lpai-non-real-time"),
      hardAffinity: values.ticked("lpai-hard-affinity"),
      coreSelection: values.whole("lpai-core-selection"),
    }),
  };
}

function compileSpec(draft: Draft, values: Values): MessageInitShape<typeof CompileSpecSchema> {
  const graphs = graphsOf(draft, values);
  const [inputs] = withRole(draft, "inputs");
  const noValidate = values.ticked("validate") === false;
  if (noValidate && inputs) throw new Error(`Validation inputs need a check. Remove ${inputs.name}, or choose one.`);
  const tune = { precisions: values.list("candidates"), stopEarly: values.ticked("stop-early") };
  return {
    graphs,
    socs: socsOf(draft),
    options: optionsOf(values),
    oneBinary: values.ticked("one-binary"),
    requireNpu: values.ticked("require-npu"),
    validation: checkOf(values, validationOf(values), !!inputs),
    noValidate,
    tune: values.text("precision") === TUNE ? tune : undefined,
    repairTime: values.duration("repair-time"),
    searchTime: values.duration("search-time"),
    recipe: single(draft, "recipe"),
    noEstimate: values.ticked("no-estimate"),
  };
}

function llmSpec(draft: Draft, values: Values): MessageInitShape<typeof LlmSpecSchema> {
  const files = withRole(draft, "external").map(storedOf);
  if (files.length === 0) throw new Error("Choose the model's folder.");
  return {
    files,
    socs: socsOf(draft),
    mode: values.word("mode", LlmMode),
    prefillLen: values.whole("prefill-len"),
    contextLen: values.whole("context-len"),
    precision: values.text("precision"),
    shards: values.whole("shards"),
    calibration: single(draft, "calibration"),
    generation: checkOf(values, generationOf(values)),
    noValidate: values.ticked("validate") === false,
    inputs: single(draft, "inputs"),
    maxPerplexityIncrease: values.number("max-perplexity-increase", "a percentage", /%$/),
  };
}

function runSpec(draft: Draft, values: Values): MessageInitShape<typeof RunSpecSchema> {
  const binaries = withRole(draft, "binary").map(storedOf);
  if (binaries.length === 0) throw new Error("Choose a binary: a .pte, an EPContext .onnx or a compiled .tflite.");
  if (draft.socs.length > 1) throw new Error("A run is for one SoC. Choose one, or none for the binary's own.");
  const graph = {
    ...graphOf(draft, values, withRole(draft, "model")[0]),
    model: single(draft, "model"),
    name: values.text("method"),
    shapes: values.shapes(),
  };
  const validation = { ...validationOf(values), direct: values.ticked("direct") };
  const spec = { binaries, soc: draft.socs[0], graph, validation };
  const generation = generationOf(values);
  const { tokenizer, inputs } = graph;
  if (!generation.prompt && !generation.maxNewTokens && (!tokenizer || inputs)) return spec;
  if (!tokenizer) throw new Error("A prompt needs the model's tokenizer.json or tokenizer.model.");
  return {
    ...spec,
    graph: { ...graph, tokenizer: undefined },
    validation: { ...validation, on: undefined, minAgreement: undefined },
    tokenizer,
    generation,
  };
}

function specOf(draft: Draft, values: Values): MessageInitShape<typeof JobSchema>["spec"] {
  if (draft.kind === "llm") return { case: "llm", value: llmSpec(draft, values) };
  if (draft.kind === "run") return { case: "run", value: runSpec(draft, values) };
  return { case: "compile", value: compileSpec(draft, values) };
}

/** What jobs and batches have in common. */
export const schedulingOf = (values: Values) => ({
  priority: values.whole("priority"),
  submitter: values.text("submitter"),
  labels: values.labels(),
  timeout: values.duration("timeout"),
  noCache: values.ticked("no-cache"),
});

/** Throws what is wrong with the draft. A file that the server does not have yet gets an empty digest. */
export function jobOf(draft: Draft): MessageInitShape<typeof JobSchema> {
  const values = new Values(draft);
  return {
    spec: specOf(draft, values),
    ...schedulingOf(values),
    toolchain: values.text("toolchain"),
    qnnVersion: values.text("qnn-version"),
  };
}
