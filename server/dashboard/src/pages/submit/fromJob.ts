// From a job back to a draft, with the files that the server has of it.
import type { File as StoredFile } from "@proto/file";
import type { Job } from "@proto/job";
import { CalibrationStandIn, type Graph } from "@proto/model";
import { partsOf } from "../../text/command";
import { distinctGraphs, graphNameOf } from "../../text/job";
import { wordOf } from "../../text/words";
import type { Attachment, Draft, Role } from "./draft";
import { TUNE } from "./fields";
import { applyFlags, parseFlag } from "./flags";

type Found = [role: Role, files: (StoredFile | undefined)[]];

const ofGraph = (graph?: Graph): Found[] => [
  ["model", [graph?.model]],
  ["external", graph?.externalData ?? []],
  ...(["calibration", "inputs", "example", "tokenizer", "encodings"] as const).map((role): Found => [
    role,
    [graph?.[role]],
  ]),
];

function attachments(prefix: string, found: Found[], graph?: string): Attachment[] {
  const owner = `${prefix} model 0`;
  return found.flatMap(([role, files]) =>
    files
      .filter((file) => file !== undefined)
      .map(({ name, sha256, sizeBytes }, index) => ({
        id: `${prefix} ${role} ${index}`,
        name,
        size: Number(sizeBytes),
        role,
        sha256,
        ...(role === "model" ? { graph } : { owner }),
      })),
  );
}

export function filesOf({ id, spec }: Job): Attachment[] {
  if (spec.case === "compile") {
    const graphs = distinctGraphs(spec.value).flatMap((graph, index) =>
      attachments(`${id} ${index}`, ofGraph(graph), graphNameOf(graph)),
    );
    return [...graphs, ...attachments(id, [["recipe", [spec.value.recipe]]])];
  }
  if (spec.case === "run") {
    const { binaries, graph, tokenizer } = spec.value;
    return attachments(id, [["binary", binaries], ...ofGraph(graph), ["tokenizer", [tokenizer]]]);
  }
  return attachments(id, [
    ["external", spec.value?.files ?? []],
    ["calibration", [spec.value?.calibration]],
    ["inputs", [spec.value?.inputs]],
  ]);
}

export function draftOf(job: Job): Draft {
  const { spec } = job;
  const flags = partsOf(job).flatMap(([word = "", value]) => {
    const flag = parseFlag(word);
    return flag ? { name: flag.name, value: value ?? flag.value } : [];
  });
  const socs = spec.case === "run" ? [spec.value.soc].filter(Boolean) : (spec.value?.socs ?? []);
  const origin = { jobId: job.id, marks: [] };
  const draft = applyFlags({ kind: spec.case ?? "compile", files: filesOf(job), socs, values: {}, origin }, flags);
  const { values } = draft;
  // The server chose the toolchain by that version, and must choose anew if it is changed.
  if (job.qnnVersion) values.toolchain = "";
  if (spec.case === "compile") {
    const { graphs, tune } = spec.value;
    // The flag also names files.
    values.calibration = graphs.map((graph) => wordOf(CalibrationStandIn, graph.calibrationStandIn)).find(Boolean);
    if (tune) Object.assign(values, { precision: TUNE, candidates: tune.precisions.join(" ") });
  }
  return draft;
}
