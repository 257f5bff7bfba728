// From the form's contents to a job.
import type { MessageInitShape } from "@bufbuild/protobuf";
import type { File as StoredFile } from "@proto/file";
import type { JobSchema } from "@proto/job";
import { CalibrationStandIn } from "@proto/model";

export const ROLES = {
  model: "Model",
  external: "ONNX external data",
  calibration: "Calibration samples",
  inputs: "Validation inputs",
  recipe: "Recipe",
  encodings: "AIMET encodings",
};

export type Role = keyof typeof ROLES;

export const CHECKS = {
  default: "As by default: needs no farm",
  device: "On a farm's device",
  none: "Not checked",
};

export type Check = keyof typeof CHECKS;

/** Stands among the precisions for the smallest that passes the check. */
export const TUNE = "tune";
/** And this for the cheapest mix. */
export const AUTO = "auto";

export const STAND_INS: Record<string, CalibrationStandIn> = {
  example: CalibrationStandIn.EXAMPLE,
  random: CalibrationStandIn.RANDOM,
};

export interface Attachment {
  file: File;
  role: Role;
}

export const BLANK = {
  files: [] as Attachment[],
  socs: [] as string[],
  precision: "",
  /** What to calibrate on without samples: `example`, `random`, or empty. */
  standIn: "",
  check: "default" as Check,
  on: "",
  gate: "",
  agreement: "",
  cosine: "",
  drop: "",
  profile: false,
  debugAccuracy: false,
  requireNpu: false,
  noCache: false,
  shapes: "",
  toolchain: "",
};

export type Form = typeof BLANK;

export const needsStandIn = ({ precision, files }: Form) =>
  !["", "fp16"].includes(precision) && !files.some(({ role }) => role === "calibration");

/** Gives each new file the role that its name suggests. A new model takes the old one's place. */
export function attach(attached: Attachment[], files: File[]): Attachment[] {
  const isModel = (file: File) => /\.(pt2|onnx|tflite|pt)$/i.test(file.name);
  const replacesModel = files.some(isModel);
  const all = attached.filter(
    ({ file, role }) => !(role === "model" && replacesModel) && !files.some(({ name }) => name === file.name),
  );
  const has = (role: Role) => all.some((other) => other.role === role);
  for (const file of [...files].sort((a, b) => Number(isModel(b)) - Number(isModel(a)))) {
    if (/\.np[yz]$/i.test(file.name)) {
      const heldOut = has("calibration") || /input|valid|held|test|eval/i.test(file.name);
      all.push({ file, role: heldOut ? "inputs" : "calibration" });
    } else if (/\.(toml|encodings)$/i.test(file.name)) {
      all.push({ file, role: /\.toml$/i.test(file.name) ? "recipe" : "encodings" });
    } else {
      all.push({ file, role: isModel(file) || !has("model") ? "model" : "external" });
    }
  }
  return all;
}

/** `x=1x3x8 y=[1, 4]`, as the command line's --shape takes them. */
function parseShapes(text: string) {
  const entries = text
    .trim()
    .replace(/\s*=\s*/g, "=")
    .split(/[\s;,]+(?=[^\s,;=]+=)/)
    .filter(Boolean);
  return entries.map((entry) => {
    const [, name, list = ""] = /^([^=]+)=(.+)$/.exec(entry) ?? [];
    const dims = list
      .replace(/[[\]()]/g, "")
      .replace(/[,;]\s*$/, "")
      .split(/[x×,]/i)
      .map((dim) => dim.trim());
    if (!name || !dims.every((dim) => /^0*[1-9]\d{0,17}$/.test(dim))) {
      throw new Error(`“${entry}” is not a shape. Write it like x=1x3x224x224.`);
    }
    return { name, dims: dims.map(BigInt) };
  });
}

/** `unit` may follow it. */
function parseNumber(text: string, unit: RegExp, what: string): number | undefined {
  const number = text.trim().replace(unit, "").replace(",", ".").trim();
  if (!number) return undefined;
  if (!Number.isFinite(Number(number))) throw new Error(`“${text}” is not ${what}.`);
  return Number(number);
}

function parsePercent(text: string): number | undefined {
  const number = text.replace(/%\s*$/, "").replace(",", ".").trim();
  if (!number) return undefined;
  const value = Number(number);
  // A bare 0.95 is most likely meant as a share.
  if (!(value >= 0 && value <= 100) || (value > 0 && value <= 1 && !text.includes("%"))) {
    throw new Error(`“${text}” is not a percentage. Write it like 95%.`);
  }
  return value / 100;
}

/** Nothing for the default check, and for no check. */
function validationOf(form: Form, hasInputs: boolean) {
  if (form.check === "none") {
    if (hasInputs) throw new Error("Validation inputs need a check.");
    return undefined;
  }
  const { debugAccuracy } = form;
  const limits = {
    minSqnrDb: parseNumber(form.gate, /db$/i, "a number of decibels"),
    minAgreement: parsePercent(form.agreement),
    minCosine: parseNumber(form.cosine, /$/, "a cosine"),
    maxAccuracyDrop: parseNumber(form.drop, /(%|points?)$/i, "a number of points"),
  };
  const gates = { ...limits, debugAccuracy };
  if (form.check === "device") return { ...gates, on: form.on.trim(), profile: form.profile ? {} : undefined };
  const asksMore = hasInputs || debugAccuracy || Object.values(limits).some((limit) => limit !== undefined);
  return asksMore ? { ...gates, farmOptional: true } : undefined;
}

/** Checks the whole form before the first upload, and throws what is wrong with it. */
export async function buildJob(
  form: Form,
  upload: (file: File) => Promise<StoredFile>,
): Promise<MessageInitShape<typeof JobSchema>> {
  const named = (role: Role) => form.files.filter((other) => other.role === role).map(({ file }) => file);
  if (named("model").length === 0) throw new Error("Choose a model: a .pt2, an .onnx, a .tflite or TorchScript.");
  for (const role of ["model", "calibration", "inputs", "recipe", "encodings"] as const) {
    if (named(role).length > 1) throw new Error(`Only one file can have the role “${ROLES[role]}”.`);
  }
  if (form.socs.length === 0) throw new Error("Choose at least one SoC.");
  const shapes = parseShapes(form.shapes);
  const { socs, requireNpu, precision, noCache, toolchain } = form;
  const validation = validationOf(form, named("inputs").length > 0);

  const stored: Record<Role, StoredFile[]> = {
    model: [],
    external: [],
    calibration: [],
    inputs: [],
    recipe: [],
    encodings: [],
  };
  for (const { file, role } of form.files) stored[role].push(await upload(file));
  const graph = {
    model: stored.model[0],
    externalData: stored.external,
    calibration: stored.calibration[0],
    calibrationStandIn: needsStandIn(form) ? STAND_INS[form.standIn] : undefined,
    inputs: stored.inputs[0],
    encodings: stored.encodings[0],
    shapes,
  };
  const spec = {
    graphs: [graph],
    socs,
    ...(precision === TUNE ? { tune: {} } : { options: { precision } }),
    recipe: stored.recipe[0],
    requireNpu,
    validation,
    noValidate: form.check === "none",
  };
  return { spec: { case: "compile", value: spec }, noCache, toolchain };
}
