// The form's fields. Each is a flag of the command line, and takes what that flag takes.
import { LlmMode } from "@proto/llm";
import { CalibrationStandIn } from "@proto/model";
import { Backend, HtpPerformanceMode } from "@proto/options";
import { wordsOf } from "../../text/words";
import { ownerOf, withRole, type Draft, type Kind } from "./draft";

export interface Field {
  /** The flag, without its dashes. */
  name: string;
  /** The flag, where two fields share one. */
  flag?: string;
  label: string;
  /** A `list` stands for a flag that may be repeated, and `either` for a switch that also has a `--no-` form. */
  control: "text" | "prose" | "list" | "choice" | "switch" | "either";
  /** An example, or what holds when it is empty. */
  hint?: string;
  choices?: string[];
  /** By choice, where it is not its own title. */
  titles?: Record<string, string>;
  /** By default, those of its section. */
  kinds?: Kind[];
  /** The field whose value it chooses, and which typing in it therefore empties. */
  clears?: string;
  /** Unless this holds, it is neither shown nor sent. */
  applies?: (draft: Draft) => boolean;
}

export interface Section {
  title: string;
  kinds: Kind[];
  /** Closed until one of its fields is set. */
  folded?: boolean;
  fields: Field[];
}

/** The values of a `switch` and of an `either`. */
export const YES = "yes";
export const NO = "no";
/** Stands among the precisions for `hexforge tune`. */
export const TUNE = "tune";
export const AUTO = "auto";

const control =
  (kind: Field["control"]) =>
  (name: string, label: string, hint?: string, more?: Partial<Field>): Field => ({
    name,
    label,
    control: kind,
    hint,
    ...more,
  });
const text = control("text");
const list = control("list");
const choice = control("choice");
const tick = (name: string, label: string, more?: Partial<Field>) => control("switch")(name, label, undefined, more);
const either = (name: string, label: string, hint: string, more?: Partial<Field>) =>
  control("either")(name, label, hint, { choices: [YES, NO], titles: { [YES]: "On", [NO]: "Off" }, ...more });

export const mayQuantize = (draft: Draft) =>
  !["", "fp16"].includes(draft.values.precision ?? "") || withRole(draft, "recipe").length > 0;

function lacksSamples(draft: Draft) {
  const served = new Set(withRole(draft, "calibration").map((file) => ownerOf(draft, file)));
  return served.size < Math.max(1, withRole(draft, "model").length);
}

const tunes = (draft: Draft) => draft.values.precision === TUNE;
const checked = { applies: (draft: Draft) => draft.values.validate !== NO };
const JOBS: Kind[] = ["compile", "llm", "run"];
const SHAPES = list("shape", "Shapes of dynamic inputs", "x=1x3x224x224 ids=1x8:int64");
const QNN_VERSION = text("qnn-version", "Your app's QNN", "such as 2.49", { clears: "toolchain" });

const SECTIONS: Section[] = [
  {
    title: "Compile",
    kinds: ["compile"],
    fields: [
      choice("precision", "Precision", "fp16, or as it is quantized", {
        choices: [AUTO, TUNE],
        titles: { [AUTO]: "auto: the cheapest mix that passes", [TUNE]: "tune: the smallest one that passes" },
      }),
      choice("calibration", "Without samples, calibrate on", "nothing: refuse the job", {
        choices: wordsOf(CalibrationStandIn),
        titles: { example: "the model's example", random: "random values" },
        applies: (draft) => mayQuantize(draft) && lacksSamples(draft),
      }),
      text("search-time", "Time to search", "3m", { applies: (draft) => draft.values.precision === AUTO }),
      list("candidates", "Try only these", "8a8w 16a8w", { flag: "precision", applies: tunes }),
      tick("stop-early", "Try wider ones only if needed", { applies: tunes }),
      SHAPES,
      QNN_VERSION,
      tick("require-npu", "Fail if it needs the CPU"),
    ],
  },
  {
    title: "Export",
    kinds: ["llm"],
    fields: [
      choice("precision", "Precision", "the model's own recipe", { choices: ["16a8w", "16a4w", "16a4w_block"] }),
      choice("mode", "Graphs", "hybrid, by default", {
        choices: wordsOf(LlmMode),
        titles: { hybrid: "hybrid: prefill and decode", kv: "kv: decode only" },
      }),
      text("context-len", "Context, in tokens", "1024"),
      text("prefill-len", "Tokens read at once", "32"),
      text("shards", "Context binaries", "by the model's size"),
      QNN_VERSION,
    ],
  },
  {
    title: "Run",
    kinds: ["run"],
    fields: [text("method", "Method", "forward"), SHAPES, QNN_VERSION, tick("direct", "Run on the Hexagon itself")],
  },
  {
    title: "Batch",
    kinds: ["suite"],
    fields: [
      text("baseline", "Compare with the baseline", "none"),
      text("save-baseline", "If it passes, save it as", "such as main"),
      list("toolchain", "Toolchains", "the suite's own; or 2.49 2.51"),
      tick("dry-run", "Only show what would run"),
    ],
  },
  {
    title: "Check",
    kinds: JOBS,
    fields: [
      either("validate", "Against the float model", "As by default: needs no farm", {
        titles: { [YES]: "On a farm's device", [NO]: "Not checked" },
        kinds: ["compile", "llm"],
      }),
      text("on", "Where", "hardware, emulator, a label or a serial", checked),
      text("min-sqnr", "Least SQNR in dB", "25 for fp16, 20 when quantized", { ...checked, kinds: ["compile", "run"] }),
      tick("debug-accuracy", "If it fails, compare layers", { ...checked, kinds: ["compile"] }),
      control("prose")("prompt", "Prompt", "for a language model", { ...checked, kinds: ["llm", "run"] }),
      text("max-new-tokens", "Longest answer", "8 tokens on the emulator, else 64", {
        ...checked,
        kinds: ["llm", "run"],
      }),
    ],
  },
  {
    title: "Other gates",
    kinds: JOBS,
    folded: true,
    fields: [
      text("min-agreement", "Least agreement", "such as 95%", checked),
      text("min-cosine", "Least cosine", "for embeddings, such as 0.999", { ...checked, kinds: ["compile", "run"] }),
      text("max-accuracy-drop", "Largest drop in accuracy", "in points; needs labels", {
        ...checked,
        kinds: ["compile", "run"],
      }),
      text("max-perplexity-increase", "Largest rise in perplexity", "50%", { kinds: ["llm"] }),
    ],
  },
  {
    title: "Latency on a phone",
    kinds: ["compile", "run"],
    folded: true,
    fields: [
      text("iterations", "Timed inferences", "50", checked),
      text("warm-up", "Inferences before those", "5", checked),
      text("rounds", "Rounds", "1", checked),
      tick("profile", "Measure it", checked),
    ],
  },
  {
    title: "Precisions by layer",
    kinds: ["compile"],
    folded: true,
    fields: [
      list("layer-precision", "Of modules or nodes", "layer1.0=16a8w head=fp16"),
      list("op-precision", "Of operators", "conv2d=16a8w"),
    ],
  },
  {
    title: "Inputs and outputs as the app has them",
    kinds: ["compile"],
    folded: true,
    fields: [
      list("channels-last", "Channels last", "names of inputs or outputs"),
      list("pixels", "Given as uint8 pixels", "names of inputs"),
      tick("quantize-io", "Integers in place of floats"),
      tick("int32-io", "int32 in place of int64"),
    ],
  },
  {
    title: "Pictures and pixels",
    kinds: ["compile", "run"],
    folded: true,
    fields: [
      text("mean", "Mean", "0.485,0.456,0.406"),
      text("std", "Deviation", "0.229,0.224,0.225"),
      text("resize", "Shorter side before the cut", "the input's"),
    ],
  },
  {
    title: "Compiler and repairs",
    kinds: ["compile"],
    folded: true,
    fields: [
      choice("backend", "Processor", "htp, by default", { choices: wordsOf(Backend) }),
      text("repair-time", "Time to find a fault", "10m"),
      tick("no-repair", "Repair nothing"),
      tick("no-estimate", "Skip the estimate"),
      tick("one-binary", "One binary for all SoCs"),
      tick("online-prepare", "Finish on the device"),
      tick("direct", "Run on the Hexagon itself"),
    ],
  },
  {
    title: "HTP options",
    kinds: ["compile"],
    folded: true,
    fields: [
      choice("htp-performance-mode", "Clock policy", "burst, by default", { choices: wordsOf(HtpPerformanceMode) }),
      text("htp-vtcm-mb", "On-chip memory in MB", "all"),
      text("htp-optimization-level", "Optimization", "0 to 3"),
      either("htp-weight-sharing", "Share weights", "Where the SoC can"),
      either("htp-conv-hmx", "Short convolutions on HMX", "On, by default"),
      either("htp-fold-relu", "Fold ReLUs", "On, by default"),
      tick("htp-dlbc", "Compress memory traffic"),
      tick("htp-shared-spill-fill", "One spill-fill buffer"),
      tick("htp-slc-allocator", "Use the system cache"),
      tick("htp-graph-splitting", "Compile in parts"),
    ],
  },
  {
    title: "LPAI options",
    kinds: ["compile"],
    folded: true,
    fields: [
      text("lpai-fps", "Inferences a second", "1"),
      text("lpai-ftrt-ratio", "Speed over real time", "in tenths: 10"),
      text("lpai-core-selection", "Mask of cores"),
      tick("lpai-non-real-time", "Not in real time"),
      tick("lpai-hard-affinity", "Keep to those cores"),
    ],
  },
  {
    title: "Scheduling and labels",
    kinds: [...JOBS, "suite"],
    folded: true,
    fields: [
      choice("toolchain", "Toolchain", "the default", { kinds: JOBS }),
      text("timeout", "Time limit", "none; or 10m, 1h30m"),
      text("priority", "Priority", "-100 to 100"),
      list("label", "Labels", "team=vision"),
      text("submitter", "Submitter", "your token's name"),
      tick("no-cache", "Run every step anew"),
    ],
  },
];

export const sectionsOf = (kind: Kind): Section[] =>
  SECTIONS.filter(({ kinds }) => kinds.includes(kind)).map((section) => ({
    ...section,
    fields: section.fields.filter(({ kinds }) => kinds?.includes(kind) ?? true),
  }));

export const fieldsOf = (kind: Kind) => sectionsOf(kind).flatMap(({ fields }) => fields);

export const findField = (kind: Kind, name: string) => fieldsOf(kind).find((field) => field.name === name);

export const applies = (field: Field, draft: Draft) => field.applies?.(draft) ?? true;
