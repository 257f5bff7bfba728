// The changes to a draft that a diagnosis's fix suggests, read from the flags that it names.
import { quote, unquote } from "../../text/shell";
import type { Draft } from "./draft";
import type { Field } from "./fields";
import { applyFlags, fieldFor, takesValue, type Flag } from "./flags";
import { roleFor } from "./roles";

export interface Offer {
  title: string;
  draft: Draft;
}

/** Stands among a draft's marks for its files. */
export const FILES_MARK = "files";

interface Mention extends Flag {
  /** `ask` leaves the value, or the file, to the user. */
  verb: "set" | "drop" | "ask";
  /** It goes with the one before, and is no alternative to it. */
  joined: boolean;
}

const MENTION = /(?<![\w-])--([a-z][a-z\d-]*)(?: (?!\(?--)((?:\w+:)?(?:'[^']*'|\\')+|[^\s']+))?/g;
const PLACEHOLDER = /\b(NAME|FILE)\b/;

/** Whether the word after a flag is a value for it, and not the rest of the sentence. */
function isValue({ name, choices }: Field, word: string): boolean {
  if (PLACEHOLDER.test(word)) return false;
  if (name === "on") return word === "hardware" || word === "emulator";
  return !!choices?.includes(word) || /^(\d|fp16$)|=/.test(word);
}

function mentionsIn(fix: string, { kind }: Draft): Mention[] {
  // The flags in a quoted command are that command's.
  const text = fix.replace(/`[^`]*`/g, "COMMAND");
  const mentions: Mention[] = [];
  let end = 0;
  for (const { 1: name = "", 2: next = "", index } of text.matchAll(MENTION)) {
    const field = fieldFor(kind, name);
    if (!field && !roleFor(kind, name)) continue;
    const word = next.replace(/[.,;:)]+$/, "");
    // One choice of what to calibrate on serves all graphs.
    const meant = unquote(name === "calibration" ? word.replace(/^\w+:/, "") : word);
    const value = field && takesValue(field) && isValue(field, meant) ? meant : undefined;
    const gap = text.slice(end, index);
    const goesOn = /^,? (and |or )?$/.test(gap) && mentions.at(-1)?.verb === "drop";
    const drops = goesOn || /\b(drop|leave out|without) $/i.test(gap);
    const verb = drops ? "drop" : value !== undefined || (field && !takesValue(field)) ? "set" : "ask";
    mentions.push({ name, value, verb, joined: mentions.length > 0 && /^,? (and |with |without )?$/.test(gap) });
    end = index + `--${name}`.length + (value !== undefined || PLACEHOLDER.test(word) ? word.length + 1 : 0);
  }
  return mentions;
}

function dropFlag(draft: Draft, { name }: Flag): Draft {
  const [field, role] = [fieldFor(draft.kind, name), roleFor(draft.kind, name)];
  const values = field && draft.values[field.name] ? { ...draft.values, [field.name]: "" } : draft.values;
  return { ...draft, values, files: draft.files.filter((file) => file.role !== role) };
}

function offerOf(mentions: Mention[], fix: string, original: Draft): Offer | undefined {
  const having = (verb: Mention["verb"]) => mentions.filter((mention) => mention.verb === verb);
  const draft = having("drop").reduce(dropFlag, applyFlags(original, having("set")));
  const contents = ({ values, files }: Draft) => JSON.stringify([values, files]);
  if (having("ask").length === 0 && contents(draft) === contents(original)) return undefined;
  const isFile = ({ name, verb }: Mention) => verb !== "set" && !!roleFor(draft.kind, name);
  const say = (verb: string, some: Mention[]) =>
    some.length > 0
      ? [verb, ...some.map(({ name, value }) => (value ? `--${name} ${quote(value)}` : `--${name}`))].join(" ")
      : [];
  const title = [
    say("apply", having("set")),
    say("drop", having("drop")),
    say("choose a file for", having("ask").filter(isFile)),
    say(
      "change",
      having("ask").filter((mention) => !isFile(mention)),
    ),
  ]
    .flat()
    .join(", and ");
  const marks = mentions.map((each) => (isFile(each) ? FILES_MARK : (fieldFor(draft.kind, each.name)?.name ?? "")));
  const origin = draft.origin && { ...draft.origin, fix, marks };
  return { title: title.charAt(0).toUpperCase() + title.slice(1), draft: { ...draft, origin } };
}

/** One for each alternative in the fix that the form can carry out, or lead to. */
export function offersOf(fix: string, draft: Draft): Offer[] {
  const groups: Mention[][] = [];
  for (const mention of mentionsIn(fix, draft)) {
    if (mention.joined) groups.at(-1)?.push(mention);
    else groups.push([mention]);
  }
  const offers = groups.flatMap((group) => offerOf(group, fix, draft) ?? []);
  return [...new Map(offers.map((offer) => [offer.title, offer])).values()];
}
