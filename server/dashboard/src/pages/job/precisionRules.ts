// The precision that a job's rules, and its recipe's, give to each node.
import type { LayerPrecision } from "@proto/options";
import { parse } from "smol-toml";

interface Rule {
  /** One of the two is empty. */
  name: string;
  operator: string;
  precision: string;
}

export interface Precisions {
  /** Of the nodes that no rule covers. */
  base: string;
  rules: Rule[];
}

/** Without its quotes, a module's path reads as tables within tables. */
function entriesOf(table: unknown, prefix = ""): [string, string][] {
  return Object.entries(table ?? {}).flatMap(([key, value]): [string, string][] =>
    typeof value === "string" ? [[prefix + key, value]] : entriesOf(value, `${prefix}${key}.`),
  );
}

export function precisionsOf(base: string, recipeText: string, own: LayerPrecision[]): Precisions {
  const recipe = parse(recipeText.replace(/\r\n?/g, "\n").replaceAll("\u00a0", " "));
  const rule = (by: string | undefined, text: string, precision: string) =>
    by === "name" ? { name: text, operator: "", precision } : { name: "", operator: text, precision };
  return {
    base: typeof recipe.precision === "string" ? recipe.precision : base,
    rules: [
      ...entriesOf(recipe.layers).map((entry) => rule("name", ...entry)),
      ...entriesOf(recipe.operators).map((entry) => rule("operator", ...entry)),
      ...own.map(({ layers, precision }) => rule(layers.case, layers.value ?? "", precision)),
    ],
  };
}

const isWithin = (path: string, outer: string) =>
  path.startsWith(outer) && ["", ".", "/"].includes(path.charAt(outer.length));

/** A rule by name wins over one by operator, an inner module over an outer one, and then the later rule. */
export function precisionAt({ base, rules }: Precisions, node: { name: string; operator: string; layer: string }) {
  // `aten.conv2d.default` also goes by `aten.conv2d` and `conv2d`.
  const operator = node.operator.toLowerCase();
  const spellings = [operator, operator.split(".").slice(0, 2).join("."), operator.split(".")[1]];
  function strength({ name, operator: wanted }: Rule) {
    const outer = name.replace(/\/+$/, "");
    if (outer === node.name && !isWithin(node.layer, outer)) return Infinity;
    if (outer && (isWithin(node.name, outer) || isWithin(node.layer, outer))) return outer.length;
    return spellings.includes((name || wanted).toLowerCase()) ? 0 : -1;
  }
  let best = { precision: base, strength: 0 };
  for (const rule of rules) {
    if (strength(rule) >= best.strength) best = { precision: rule.precision, strength: strength(rule) };
  }
  return best.precision;
}
