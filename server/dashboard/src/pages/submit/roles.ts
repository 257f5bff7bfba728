// What a file can be for, and what its name says of that.
import type { Attachment, Kind, Role } from "./draft";

interface RoleName {
  title: string;
  /** The command line's flag for such a file. */
  flag?: string;
}

const CALIBRATION = { title: "Calibration samples", flag: "calibration" };
const INPUTS = { title: "Validation inputs", flag: "inputs" };
const TOKENIZER = { title: "Tokenizer", flag: "tokenizer" };

const ROLES: Record<Kind, Partial<Record<Role, RoleName>>> = {
  compile: {
    model: { title: "Model", flag: "graph" },
    external: { title: "Weights or external data" },
    calibration: CALIBRATION,
    inputs: INPUTS,
    tokenizer: TOKENIZER,
    recipe: { title: "Recipe", flag: "recipe" },
    encodings: { title: "AIMET encodings", flag: "encodings" },
    example: { title: "Example input" },
  },
  llm: { external: { title: "Part of the model" }, calibration: CALIBRATION, inputs: INPUTS },
  run: {
    binary: { title: "Binary", flag: "against" },
    model: { title: "Float model", flag: "model" },
    external: { title: "Part of the float model" },
    inputs: INPUTS,
    tokenizer: TOKENIZER,
    example: { title: "Example input" },
  },
  suite: {
    suite: { title: "Suite" },
    named: { title: "Named by the suite" },
    external: { title: "ONNX external data" },
  },
};

export const rolesOf = (kind: Kind) => Object.entries(ROLES[kind]) as [Role, RoleName][];

export const titleOf = (kind: Kind, role: Role) => ROLES[kind][role]?.title ?? role;

export const roleFor = (kind: Kind, flag: string) => rolesOf(kind).find(([, name]) => name.flag === flag)?.[0];

export const isModel = (name: string) => /\.(pt2|onnx|tflite|pt|ptl|ts|torchscript)$/i.test(name);
const isSamples = (name: string) => /\.(np[yz]|zip|txt)$/i.test(name);
const isTokenizer = (name: string) => /(^|\/)tokenizer\.(json|model)$/.test(name);
const isWeights = (name: string) => /[._](data|bin|weights|safetensors|pth)$/i.test(name);

/** A wrong guess would go unnoticed, as the job succeeds either way. So only a name that leaves no doubt counts. */
function roleOfSamples(name: string): Role | "" {
  const words = name
    .replace(/(?<=[a-z])(?=[A-Z])/g, " ")
    .toLowerCase()
    .split(/[^a-z]+/);
  const calibrates = words.some((word) => /^(cal|calib.*|train(ing)?)$/.test(word));
  const validates = words.some((word) => /^(val|valid.*|held(out)?|holdout|tests?|eval.*)$/.test(word));
  return calibrates === validates ? "" : calibrates ? "calibration" : "inputs";
}

function roleInRun(name: string, others: Attachment[]): Role | "" {
  if (/\.pte$|_ctx\.onnx$/i.test(name)) return "binary";
  if (/\.(onnx|tflite)$/i.test(name)) return others.some(({ role }) => role === "binary") ? "model" : "";
  if (isModel(name)) return "model";
  if (isSamples(name)) return "inputs";
  return isWeights(name) || /\.(json|jinja)$/.test(name) ? "external" : "";
}

/** Empty if the user has to say. */
export function guessRole(kind: Kind, name: string, others: Attachment[]): Role | "" {
  if (kind === "suite") return /\.ya?ml$/i.test(name) ? "suite" : isWeights(name) ? "external" : "named";
  if (kind === "llm") return isSamples(name) ? roleOfSamples(name) : "external";
  if (isTokenizer(name)) return "tokenizer";
  if (kind === "run") return roleInRun(name, others);
  if (isModel(name)) return "model";
  if (isSamples(name)) return roleOfSamples(name);
  if (/\.toml$/i.test(name)) return "recipe";
  if (/\.encodings$/i.test(name)) return "encodings";
  // ONNX's external data may have any name.
  return isWeights(name) || others.some((other) => /\.onnx$/i.test(other.name)) ? "external" : "";
}
