// From a draft to a batch: the suite, and the attached files that each of its paths stands for.
import { BatchService, FolderKind, PathKind, type SuitePath } from "@proto/batch_service";
import { randomId } from "../../api/action";
import { call } from "../../api/rpc";
import { withRole, type Attachment, type Draft } from "./draft";
import { baseName, CONFIG, hubModelParts, isPicture, languageModelParts, packPictures } from "./folders";
import { schedulingOf } from "./jobRequest";
import { contentOf, hold, store, storedOf } from "./uploads";
import { Values } from "./values";

const folderOf = (path: string) => path.slice(0, path.lastIndexOf("/") + 1);

function resolve(folder: string, path: string): string {
  const parts: string[] = [];
  for (const part of (folder + path).split("/")) {
    if (part === ".." && parts.length > 0 && parts.at(-1) !== "..") parts.pop();
    else if (part && part !== ".") parts.push(part);
  }
  return parts.join("/");
}

/** The files under a folder, named from there on. */
const inside = (files: Attachment[], folder: string) =>
  files
    .filter(({ name }) => name.startsWith(folder))
    .map((file) => ({ ...file, name: file.name.slice(folder.length) }));

async function filesOfFolder(named: SuitePath, title: string, files: Attachment[]): Promise<Attachment[]> {
  const names = files.map(({ name }) => name);
  const only = (wanted: string[]) => files.filter(({ name }) => wanted.includes(name));
  if (named.kind === PathKind.LANGUAGE_MODEL) return only(languageModelParts(names));
  if (named.kind === PathKind.MODEL) {
    return only([CONFIG]).flatMap((config) => [{ ...config, name: `${title}.json` }, ...only(hubModelParts(names))]);
  }
  if (named.ifFolder === FolderKind.TOKENIZER) return only(["tokenizer.json"]);
  const pictures = files.filter(({ name }) => isPicture(name));
  if (named.ifFolder !== FolderKind.PICTURES || pictures.length === 0) return [];
  const picked = await Promise.all(pictures.map(async (each) => ({ path: each.name, file: await contentOf(each) })));
  const zip = await packPictures(`${title}.zip`, picked);
  return [{ id: hold(randomId(), zip), name: zip.name, size: zip.size, role: "named" }];
}

async function filesOfPath(draft: Draft, suite: Attachment, named: SuitePath, all: SuitePath[]) {
  const path = resolve(folderOf(suite.name), named.path.replace(/^hf:/, ""));
  const title = baseName(path);
  // Files that were chosen one by one have lost their folders.
  const isPlain = all.filter((other) => baseName(other.path) === title).length <= 1;
  for (const place of isPlain ? [path, title] : [path]) {
    const file = draft.files.find(({ name }) => name === place);
    const beside = inside(withRole(draft, "external"), folderOf(place));
    if (file) return [{ ...file, name: title }, ...(/\.onnx$/i.test(title) ? beside : [])];
    const found = await filesOfFolder(named, title, inside(draft.files, place && `${place}/`));
    if (found.length > 0) return found;
  }
  throw new Error(
    `${suite.name}:${named.line}: “${named.path}” is not among the files. Add it, or choose the suite's whole folder. ` +
      "Only the command line downloads from the hub.",
  );
}

/** Throws what is wrong with the draft or its suite, before it uploads anything. */
export async function batchOf(draft: Draft) {
  const values = new Values(draft);
  const options = {
    ...schedulingOf(values),
    baseline: values.text("baseline"),
    saveBaseline: values.text("save-baseline"),
    toolchains: values.list("toolchain"),
  };
  const [suite, second] = withRole(draft, "suite");
  if (!suite) throw new Error("Choose a suite: a .yaml file.");
  if (second) throw new Error(`Both ${suite.name} and ${second.name} have the role “Suite”. Only one can.`);
  const source = { text: new Uint8Array(await (await contentOf(suite)).arrayBuffer()), fileName: suite.name };
  const { mistakes, paths } = await call(BatchService.method.checkSuite, source);
  if (mistakes.length > 0) throw new Error(mistakes.map(({ message }) => message).join("\n"));
  const wanted = await Promise.all(paths.map((named) => filesOfPath(draft, suite, named, paths)));
  const digests = new Map((await store([suite, ...wanted.flat()])).map(({ id, sha256 }) => [id, sha256]));
  const stored = (files: Attachment[] = []) => files.map((file) => storedOf({ ...file, sha256: digests.get(file.id) }));
  return {
    suite: {
      ...source,
      paths: paths.map(({ path, kind, line, ifFolder }, n) => ({
        path,
        kind,
        line,
        ifFolder,
        files: stored(wanted[n]),
      })),
    },
    options,
  };
}
