// What the form holds. Each kind of request has a draft of its own, which outlasts leaving the page and reloading it.
import { createStore } from "../../api/store";

export type Kind = "compile" | "llm" | "run" | "suite";

export type Role =
  | "model"
  | "external"
  | "calibration"
  | "inputs"
  | "tokenizer"
  | "recipe"
  | "encodings"
  | "example"
  | "binary"
  | "suite"
  | "named";

export interface Attachment {
  id: string;
  /** May be a relative path. */
  name: string;
  size: number;
  /** Empty until the user has said what it is for. */
  role: Role | "";
  /** For a model: the name of its graph. */
  graph?: string;
  /** For any other file: the id of the model that it goes with, by default the first. */
  owner?: string;
  /** Set once the server has it. */
  sha256?: string;
}

export interface Draft {
  kind: Kind;
  files: Attachment[];
  socs: string[];
  /** By a field's name, as typed. */
  values: Record<string, string | undefined>;
  /** The job that it is a copy of, that job's fix, and the names of the fields that the fix is about. */
  origin?: { jobId: string; fix?: string; marks: string[] };
}

export const blankDraft = (kind: Kind): Draft => ({ kind, files: [], socs: [], values: {} });

export const drafts = createStore<Record<Kind, Draft>>(
  { compile: blankDraft("compile"), llm: blankDraft("llm"), run: blankDraft("run"), suite: blankDraft("suite") },
  "drafts",
);

export const saveDraft = (draft: Draft) => drafts.set({ ...drafts.get(), [draft.kind]: draft });

export const changeDraft = (kind: Kind, changes: Partial<Draft>) => saveDraft({ ...drafts.get()[kind], ...changes });

export const withRole = ({ files }: Pick<Draft, "files">, role: Role) => files.filter((file) => file.role === role);

export function ownerOf(draft: Draft, file: Attachment): Attachment | undefined {
  const models = withRole(draft, "model");
  return models.find(({ id }) => id === file.owner) ?? models[0];
}
