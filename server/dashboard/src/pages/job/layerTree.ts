// All that a target's reports say of each node of a graph, as a tree of the model's modules.
import type { Target } from "@proto/job";
import type { LayerCost } from "@proto/report";
import { precisionAt, type Precisions } from "./precisionRules";

export interface ModelNode {
  name: string;
  operator: string;
  /** The path of its module. */
  layer: string;
  /** Set if it runs on the CPU: why. */
  onCpu?: string;
  precision?: string;
  sqnrDb?: number;
  /** Its own part of the outputs' error, from 0 to 1. */
  errorShare?: number;
  multiplyAdds: number;
  sizeBytes: number;
  repairs: string[];
}

export interface Branch {
  /** Unique within its tree. */
  id: string;
  title: string;
  depth: number;
  /** All that are inside it. */
  nodes: ModelNode[];
  children: Branch[];
}

/** In the order in which they run, but for those on the CPU, whose place the report does not give. */
export function nodesOf(target: Target, graph: string, costs: LayerCost[], precisions?: Precisions): ModelNode[] {
  const nodes = new Map<string, ModelNode>();
  function note({ node: name, operator, layer = "" }: { node: string; operator: string; layer?: string }) {
    const node = nodes.get(name) ?? { name, operator, layer, multiplyAdds: 0, sizeBytes: 0, repairs: [] };
    nodes.set(name, node);
    return node;
  }
  const isOwn = (item: { graph: string }) => !item.graph || !graph || item.graph === graph;
  for (const cost of costs) {
    Object.assign(note(cost), { multiplyAdds: Number(cost.multiplyAdds), sizeBytes: Number(cost.sizeBytes) });
  }
  for (const layer of target.layers?.layers ?? []) note(layer).sqnrDb = layer.sqnrDb;
  for (const share of target.layers?.shares ?? []) note(share).errorShare = share.valuesShare + share.weightsShare;
  for (const fallback of target.report?.fallbacks.filter(isOwn) ?? []) note(fallback).onCpu = fallback.reason;
  for (const repair of target.report?.repairs.filter(isOwn) ?? []) {
    for (const name of repair.nodes) nodes.get(name)?.repairs.push(repair.name);
  }
  for (const node of nodes.values()) {
    if (precisions && node.onCpu === undefined) node.precision = precisionAt(precisions, node);
  }
  return [...nodes.values()];
}

/** A module that holds one node is shown as that node, and one that holds only a module shares that one's row. */
export function branchesOf(nodes: ModelNode[], path: string[] = []): Branch[] {
  const partsOf = ({ layer }: ModelNode) => layer.split(".").filter(Boolean);
  const groups = new Map<string | ModelNode, ModelNode[]>();
  for (const node of nodes) {
    const key = partsOf(node)[path.length] ?? node;
    const group = groups.get(key) ?? [];
    group.push(node);
    groups.set(key, group);
  }
  return [...groups].map(([key, inside]): Branch => {
    const [first] = inside as [ModelNode];
    if (typeof key !== "string" || inside.length === 1) {
      return {
        id: `node ${first.name}`,
        title: typeof key === "string" ? first.layer : first.name,
        depth: 0,
        nodes: inside,
        children: [],
      };
    }
    const own = [...path, key];
    const [only, ...others] = branchesOf(inside, own);
    if (only && others.length === 0) return only;
    const children = [only, ...others].filter((child) => child !== undefined).map(indent);
    return { id: `module ${own.join(".")}`, title: own.join("."), depth: 0, nodes: inside, children };
  });
}

const indent = (branch: Branch): Branch => ({
  ...branch,
  depth: branch.depth + 1,
  children: branch.children.map(indent),
});
