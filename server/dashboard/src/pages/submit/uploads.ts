// Gets a draft's files to the server, one at a time. Once it has them, a reload of the page loses nothing.
import { BlobService } from "@proto/blob_service";
import { fetchFile, upload } from "../../api/files";
import { call } from "../../api/rpc";
import { createStore } from "../../api/store";
import { drafts, saveDraft, type Attachment } from "./draft";

/** By an attachment's id. Only the user can give these to the page again after a reload. */
const held = new Map<string, File>();
const digests = new Map<string, string | undefined>();
const running = new Map<string, { controller: AbortController; done: Promise<string> }>();
let queue: Promise<unknown> = Promise.resolve();

/** By an attachment's id: how many bytes have gone, or why its upload failed. */
export const progress = createStore<Record<string, number | Error | undefined>>({});

export function hold(id: string, file: File) {
  held.set(id, file);
  return id;
}

export const isLost = ({ id, sha256 }: Attachment) => !sha256 && !held.has(id);
export const isUploading = () => running.size > 0;

export const storedOf = ({ name, sha256 = "", size }: Attachment) => ({ name, sha256, sizeBytes: BigInt(size) });

const lostError = ({ name }: Attachment) => new Error(`Neither this page nor the server has ${name}. Choose it again.`);

export async function contentOf(file: Attachment): Promise<File> {
  if (isLost(file)) throw lostError(file);
  return held.get(file.id) ?? new File([await fetchFile(storedOf(file))], file.name);
}

function noteDigest(id: string, sha256?: string) {
  digests.set(id, sha256);
  for (const draft of Object.values(drafts.get())) {
    if (!draft.files.some((file) => file.id === id)) continue;
    saveDraft({ ...draft, files: draft.files.map((file) => (file.id === id ? { ...file, sha256 } : file)) });
  }
}

function send(id: string, file: File): Promise<string> {
  const known = running.get(id);
  if (known) return known.done;
  const controller = new AbortController();
  const report = (state?: number | Error) => progress.set({ ...progress.get(), [id]: state });
  const done = queue
    .then(() => upload(file, report, controller.signal))
    .then(({ sha256 }) => {
      noteDigest(id, sha256);
      report();
      return sha256;
    })
    .finally(() => running.delete(id));
  queue = done.catch((error: unknown) => report(error as Error));
  running.set(id, { controller, done });
  report(0);
  return done;
}

/** A failure shows in `progress`, and `store` tries again. */
export function startUploads(files: Attachment[]) {
  for (const { id, sha256 } of files) {
    const file = held.get(id);
    if (file && !sha256) void send(id, file);
  }
}

export function stopUploads() {
  for (const { controller } of running.values()) controller.abort();
}

/** Gives the files with their digests, once the server has them all. It may have evicted some since their upload. */
export async function store(files: Attachment[]): Promise<Attachment[]> {
  const asked = files.filter(({ sha256 }) => sha256).map(storedOf);
  const { missing } = await call(BlobService.method.findMissingBlobs, { files: asked });
  const checked = files.map((file) => {
    // An upload may have ended since the caller read its draft.
    if (!file.sha256) return { ...file, sha256: digests.get(file.id) };
    if (!missing.some(({ sha256 }) => sha256 === file.sha256)) return file;
    noteDigest(file.id);
    return { ...file, sha256: undefined };
  });
  const lost = checked.find(isLost);
  if (lost) throw lostError(lost);
  return Promise.all(
    checked.map(async (file) => (file.sha256 ? file : { ...file, sha256: await send(file.id, await contentOf(file)) })),
  );
}

// A file that has left every draft is neither sent nor kept.
let attached = new Set<string>();
drafts.subscribe(() => {
  const now = new Set(Object.values(drafts.get()).flatMap(({ files }) => files.map(({ id }) => id)));
  for (const id of [...attached].filter((each) => !now.has(each))) {
    running.get(id)?.controller.abort();
    held.delete(id);
    digests.delete(id);
  }
  attached = now;
});
