// Setting a draft's fields from the command line's flags.
import { quote, splitWords } from "../../text/shell";
import type { Draft, Kind } from "./draft";
import { applies, fieldsOf, findField, NO, YES, type Field } from "./fields";
import { entriesOf } from "./values";

export interface Flag {
  /** Without its dashes. */
  name: string;
  value?: string;
}

export function fieldFor(kind: Kind, name: string): Field | undefined {
  const negated = findField(kind, name.replace(/^no-/, ""));
  return findField(kind, name) ?? (negated?.control === "either" ? negated : undefined);
}

export const takesValue = ({ control }: Field) => control !== "switch" && control !== "either";

/** From `--name` or `--name=value`. */
export function parseFlag(word: string): Flag | undefined {
  const [, name, value] = /^--([a-z][a-z\d-]*)(?:=(.*))?$/s.exec(word) ?? [];
  return name ? { name, value } : undefined;
}

/** Entries take the place of those that are about the same name. */
function merged(name: string, old: string | undefined, added: string[]): string {
  const keyOf = (entry: string) => entry.split("=")[0];
  const kept = entriesOf(name, old).filter((entry) => !added.some((other) => keyOf(other) === keyOf(entry)));
  return [...kept, ...added].map(quote).join(" ");
}

/** Flags without a field are passed over. */
export function applyFlags(draft: Draft, flags: Flag[]): Draft {
  const values = { ...draft.values };
  for (const field of fieldsOf(draft.kind)) {
    const own = flags.filter(({ name }) => fieldFor(draft.kind, name)?.name === field.name);
    const last = own.at(-1);
    if (!last) continue;
    const given = own.map(({ value = "" }) => value);
    if (field.control === "list") values[field.name] = merged(field.name, values[field.name], given);
    else values[field.name] = takesValue(field) ? last.value : last.name === field.name ? YES : NO;
  }
  return { ...draft, values };
}

function flagsIn(kind: Kind, field: Field, words: string[]): Flag[] {
  const flags: Flag[] = [];
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    const flag = parseFlag(word) ?? { name: field.name, value: word };
    const its = fieldFor(kind, flag.name);
    if (!its) throw new Error(`${field.label}: no field of this form takes --${flag.name}.`);
    if (takesValue(its)) flag.value ??= words.shift();
    if (takesValue(its) && !flag.value) throw new Error(`${field.label}: --${flag.name} needs a value.`);
    flags.push(flag);
  }
  return flags;
}

/** Moves the flags that were pasted into any field, as from a diagnosis's fix, to the fields that they stand for. */
export function sortPastedFlags(draft: Draft): Draft {
  let sorted = draft;
  for (const field of fieldsOf(draft.kind)) {
    if ((field.control !== "text" && field.control !== "list") || !applies(field, draft)) continue;
    const words = splitWords(sorted.values[field.name] ?? "");
    const first = words.findIndex((word) => parseFlag(word));
    if (first < 0) continue;
    const own = words.slice(0, first).map(field.control === "list" ? quote : String);
    const values = { ...sorted.values, [field.name]: own.join(" ") };
    sorted = applyFlags({ ...sorted, values }, flagsIn(draft.kind, field, words.slice(first)));
  }
  return sorted;
}
