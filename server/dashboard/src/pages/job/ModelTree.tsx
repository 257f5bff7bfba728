// The model as a tree of its layers.
import { fromJsonString } from "@bufbuild/protobuf";
import type { File as StoredFile } from "@proto/file";
import type { Job, Target } from "@proto/job";
import { EstimateSchema } from "@proto/report";
import { useQuery } from "@tanstack/react-query";
import { ChevronDown, ChevronRight, Wrench } from "lucide-react";
import { useMemo, useState } from "react";
import { fetchFile } from "../../api/files";
import { POLL_MS } from "../../api/queries";
import { isPassing } from "../../api/rpc";
import { Choice } from "../../components/Controls";
import { ErrorNote, Loading, Prose } from "../../components/Feedback";
import { Card } from "../../components/Page";
import { Table } from "../../components/Table";
import { useView } from "../../components/view";
import { decodeFile } from "../../text/log";
import { count, decibels, percent } from "../../text/units";
import { colouringsOf, precisionsIn, sumOf, worstSqnrIn } from "./colourings";
import { branchesOf, nodesOf, type Branch, type ModelNode } from "./layerTree";
import { precisionsOf } from "./precisionRules";

// A model with no more nodes than this is shown with every module open.
const FEW_NODES = 24;

function useParsed<T>(file: StoredFile | undefined, parse: (text: string) => T) {
  return useQuery({
    queryKey: ["file", file?.sha256],
    queryFn: async () => (file ? decodeFile(new Uint8Array(await fetchFile(file))) : ""),
    select: parse,
    staleTime: Infinity,
    refetchInterval: ({ state }) => isPassing(state.error) && POLL_MS,
  });
}

function parseCosts(text: string) {
  if (!text) return [];
  const estimate = fromJsonString(EstimateSchema, text, { ignoreUnknownFields: true });
  return [estimate, ...estimate.otherGraphs];
}

function placeOf(nodes: ModelNode[]) {
  const onCpu = nodes.filter((node) => node.onCpu !== undefined);
  if (onCpu.length === 0) return "NPU";
  return onCpu.length < nodes.length ? `NPU, ${onCpu.length} on the CPU` : <span title={onCpu[0]?.onCpu}>CPU</span>;
}

function Name({ branch, open, onToggle }: { branch: Branch; open: boolean; onToggle: () => void }) {
  const { title, depth, nodes, children } = branch;
  const repairs = [...new Set(nodes.flatMap((node) => node.repairs))];
  const Chevron = open ? ChevronDown : ChevronRight;
  return (
    <div className="branch" style={{ paddingLeft: 16 * Math.min(depth, 8) }}>
      {children.length > 0 ? (
        <button className="mono" aria-expanded={open} onClick={onToggle}>
          <Chevron aria-hidden /> {title}
        </button>
      ) : (
        <span className="mono" title={nodes[0]?.name}>
          {title}
        </span>
      )}
      <small>{children.length > 0 ? count(nodes.length, "node") : nodes[0]?.operator}</small>
      {repairs.length > 0 && (
        <span className="tag" title={repairs.join(", ")}>
          <Wrench aria-hidden /> repaired
        </span>
      )}
    </div>
  );
}

function Tree({ nodes, gate }: { nodes: ModelNode[]; gate: number }) {
  const view = useView();
  const [toggled, setToggled] = useState<string[]>([]);
  const roots = useMemo(() => branchesOf(nodes), [nodes]);
  const isOpen = ({ id }: Branch) =>
    toggled.includes(id) !== (nodes.length <= FEW_NODES || (roots[0]?.id === id && roots.length === 1));
  const rowsOf = (branches: Branch[]): Branch[] =>
    branches.flatMap((branch) => [branch, ...(isOpen(branch) ? rowsOf(branch.children) : [])]);
  const toggle = ({ id }: Branch) =>
    setToggled(toggled.includes(id) ? toggled.filter((other) => other !== id) : [...toggled, id]);
  const colourings = colouringsOf(nodes, gate);
  const colouring = colourings.find(({ name }) => name === view.get("colour")) ?? colourings[0];
  const shareColumn = (title: string, figure: Parameters<typeof sumOf>[1], total = sumOf(nodes, figure)) => ({
    title,
    kind: "number",
    optional: true,
    cell: (row: Branch) => sumOf(row.nodes, figure) > 0 && percent(sumOf(row.nodes, figure) / total),
  });
  return (
    <>
      <div className="row toolbar">
        <span className="muted">Colour by</span>
        <Choice
          label="Colour by"
          value={colouring?.name ?? ""}
          options={colourings.map(({ name, title }) => ({ value: name, label: title }))}
          onChange={(colour) => view.set({ colour })}
        />
      </div>
      <div className="row toolbar muted">
        {colouring?.lack ? (
          <span>
            <Prose text={colouring.lack} />
          </span>
        ) : (
          colouring?.legend.map(([tone, text]) => (
            <span key={text} className={`key filled tone-${tone}`}>
              {text}
            </span>
          ))
        )}
      </div>
      <div className="tree">
        <Table
          label="Layers of the model"
          first={40}
          rows={rowsOf(roots)}
          keyOf={({ id }) => id}
          classOf={(row) => {
            const tone = colouring?.toneOf(row.nodes);
            return tone && `tone-${tone}`;
          }}
          columns={[
            {
              title: "Layer",
              kind: "wide",
              cell: (row) => <Name branch={row} open={isOpen(row)} onToggle={() => toggle(row)} />,
            },
            { title: "Runs on", cell: (row) => placeOf(row.nodes) },
            { title: "Precision", optional: true, cell: (row) => precisionsIn(row.nodes).join(", ") },
            {
              title: "SQNR",
              kind: "number",
              optional: true,
              cell(row) {
                const worst = worstSqnrIn(row.nodes);
                return worst !== undefined && decibels(worst);
              },
            },
            shareColumn("Own error", "errorShare", 1),
            shareColumn("Multiply-adds", "multiplyAdds"),
            shareColumn("Bytes", "sizeBytes"),
          ]}
        />
      </div>
    </>
  );
}

export function ModelTree({ job: { spec }, target }: { job: Job; target: Target }) {
  const view = useView();
  const { report, artifacts, layers, validation, soc } = target;
  const compile = spec.case === "compile" ? spec.value : undefined;
  const artifact = (ending: string) => artifacts.find(({ name }) => name.endsWith(ending));
  const costs = useParsed(artifact(".costs.json"), parseCosts);
  const recipe = useParsed(artifact(".recipe.toml") ?? compile?.recipe, (text) =>
    precisionsOf(report?.precision ?? "", text, compile?.options?.layerPrecisions ?? []),
  );
  const graph = costs.data?.find((each) => each.graph === view.get("graph")) ?? costs.data?.[0];
  const nodes = useMemo(
    () => nodesOf(target, graph?.graph ?? "", graph?.layers ?? [], recipe.data),
    [target, graph, recipe.data],
  );
  if (!artifact(".costs.json") && !layers?.layers.length) return null;
  return (
    <Card
      title="Model"
      note={soc}
      emulated={!!layers?.layers.length}
      actions={
        costs.data &&
        costs.data.length > 1 && (
          <Choice
            label="Graph"
            value={graph?.graph ?? ""}
            options={costs.data.map((each) => ({ value: each.graph, label: each.graph }))}
            onChange={(chosen) => view.set({ graph: chosen })}
          />
        )
      }
    >
      <ErrorNote error={costs.error} />
      {costs.isPending || recipe.isPending ? <Loading /> : <Tree nodes={nodes} gate={validation?.minSqnrDb ?? 0} />}
      <footer>
        A cost is an estimate, counted from shapes, and a precision is what the job's rules ask for. Nodes on the CPU
        come last.{!!report?.repairs.length && " Of each repair, only the first few places are marked."}
      </footer>
    </Card>
  );
}
