// From the text of a draft's fields to the API's values. A mistake is thrown, with the field's label.
import { durationFromMs } from "@bufbuild/protobuf/wkt";
import { splitWords } from "../../text/shell";
import type { Draft } from "./draft";
import { applies, findField, NO, YES } from "./fields";

/** Shapes may also be written `x = [1, 3, 8], y = (1, 4)`. */
function shapeEntries(text: string): string[] {
  const entries: string[] = [];
  for (const word of splitWords(text.replace(/\s*=\s*/g, "=").replace(/[,;]\s*(?=[^\s,;=]+=)/g, " "))) {
    entries.push(word.includes("=") ? word : `${entries.pop() ?? ""} ${word}`.trim());
  }
  return entries;
}

/** Each value of a repeated flag. */
export function entriesOf(name: string, text = ""): string[] {
  if (name === "shape") return shapeEntries(text);
  const words = splitWords(text);
  return name === "label" ? words : words.flatMap((word) => word.split(",")).filter(Boolean);
}

function parseShape(entry: string) {
  const [, name, sizes = "", dtype = ""] = /^(.+)=([^=:]+?)(?::\s*(\w+))?[,;]?$/.exec(entry) ?? [];
  const dims = sizes.replace(/[[\]()]|,\s*[\])]?$/g, "").split(/[x×,]/i);
  if (!name || !dims.every((dim) => /^\s*0*[1-9]\d{0,17}\s*$/.test(dim))) return undefined;
  return { name, dims: dims.map(BigInt), dtype: dtype.toLowerCase() };
}

function parseNumber(text: string, unit = /$/) {
  const digits = text.replace(unit, "").replace(",", ".").trim();
  return digits && Number.isFinite(Number(digits)) ? Number(digits) : undefined;
}

function parseShare(text: string) {
  const value = parseNumber(text, /%$/);
  // A bare 0.95 is most likely meant as a share.
  if (value === undefined || value < 0 || value > 100 || (value > 0 && value <= 1 && !text.endsWith("%"))) return;
  return value / 100;
}

const SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400 };

function parseDuration(text: string) {
  let seconds = 0;
  const rest = text
    .toLowerCase()
    .replace(/^[\d.]+$/, "$&s")
    .replace(
      /([\d.]+)\s*(s(?:ec(?:onds?)?)?|m(?:in(?:utes?)?)?|h(?:ours?)?|d(?:ays?)?)/g,
      (_, n: string, unit: string) => {
        seconds += Number(n) * (SECONDS[unit.charAt(0)] ?? NaN);
        return "";
      },
    );
  return !rest.trim() && seconds > 0 && seconds < 1e9 ? durationFromMs(Math.round(seconds * 1000)) : undefined;
}

function parseNumbers(text: string) {
  const numbers = text
    .split(/[\s,;[\]()]+/)
    .filter(Boolean)
    .map(Number);
  return [1, 3].includes(numbers.length) && numbers.every(Number.isFinite) ? numbers : undefined;
}

/** Every getter gives undefined, or an empty list, for a field that is empty or does not apply. */
export class Values {
  constructor(private readonly draft: Draft) {}

  text(name: string): string | undefined {
    const field = findField(this.draft.kind, name);
    const typed = field && applies(field, this.draft) ? (this.draft.values[name] ?? "") : "";
    if (!typed.trim()) return undefined;
    return field?.control === "prose" ? typed : typed.trim();
  }

  ticked = (name: string) => this.read(name, "a switch", (text) => ({ [YES]: true, [NO]: false })[text]);

  whole = (name: string) =>
    this.read(name, "a whole number", (text) =>
      /^([+-]?\d{1,9}|0x[\da-f]{1,7})$/i.test(text) ? Number(text) : undefined,
    );

  number = (name: string, what = "a number", unit?: RegExp) => this.read(name, what, (text) => parseNumber(text, unit));

  numbers = (name: string) => this.read(name, "one number or three. Write them like 0.485,0.456,0.406", parseNumbers);

  /** From 0 to 1. */
  share = (name: string) => this.read(name, "a percentage. Write it like 95%", parseShare);

  duration = (name: string) => this.read(name, "a time. Write it like 90s, 10m or 1h30m", parseDuration);

  word = <E extends Record<string, string | number>>(name: string, names: E) =>
    this.read(name, "one of its choices", (text) => names[text.toUpperCase()] as E[keyof E] | undefined);

  list = (name: string) => entriesOf(name, this.text(name));

  shapes = () =>
    this.list("shape").map(
      (entry) => parseShape(entry) ?? this.refuse("shape", entry, "a shape. Write it like x=1x3x224x224"),
    );

  pairs = (name: string, form = /^(.+)=(.+)$/) =>
    this.list(name).map((entry): [string, string] => {
      const [, key, value = ""] = form.exec(entry) ?? [];
      return key ? [key, value] : this.refuse(name, entry, "a name, = and a value");
    });

  labels() {
    const pairs = this.pairs("label", /^([^=]+)=(.*)$/);
    const labels = Object.fromEntries(pairs);
    const lost = pairs.find(([key, value]) => labels[key] !== value);
    return lost ? this.refuse("label", lost[1], `the only value of ${lost[0]}`) : labels;
  }

  private read<T>(name: string, what: string, parse: (text: string) => T | undefined): T | undefined {
    const text = this.text(name);
    return text === undefined ? undefined : (parse(text) ?? this.refuse(name, text, what));
  }

  private refuse(name: string, text: string, what: string): never {
    throw new Error(`${findField(this.draft.kind, name)?.label ?? name}: “${text}” is not ${what}.`);
  }
}
