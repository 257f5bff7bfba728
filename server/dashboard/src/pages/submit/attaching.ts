// Adding the files that were dropped or chosen to a draft.
import { randomId } from "../../api/action";
import type { Picked } from "../../components/DropZone";
import { drafts, saveDraft, withRole, type Attachment, type Draft, type Kind, type Role } from "./draft";
import { applyFlags } from "./flags";
import { baseName, CONFIG, hubModelParts, isConfig, isPicture, languageModelParts, packPictures } from "./folders";
import { guessRole, isModel } from "./roles";
import { hold, startUploads } from "./uploads";

interface Arrival extends Picked {
  /** Set where the files around it tell. */
  role?: Role;
}

const topFolder = (path: string) => /^([^/]+)\//.exec(path)?.[1] ?? "";
const withinTop = (path: string) => path.slice(path.indexOf("/") + 1);
const stem = (name: string) => baseName(name).replace(/\.[^.]*$/, "");

/** The folder that holds a model stands for its files. */
function unwrap(picked: Picked[]): { folder: string; files: Picked[] } {
  const isMain = (name: string) => !name.includes("/") && (isModel(name) || isConfig(name) || name.endsWith(".pte"));
  const folder = topFolder(picked.find(({ path }) => topFolder(path) && isMain(withinTop(path)))?.path ?? "");
  const unwrapped = (each: Picked) =>
    topFolder(each.path) === folder ? { ...each, path: withinTop(each.path) } : each;
  return { folder, files: picked.map(unwrapped) };
}

/** Beside a config lie a licence, other formats of the weights and more, none of which a job takes. */
function sortModelFolder(kind: Kind, folder: string, files: Picked[]): Arrival[] {
  const names = files.map(({ path }) => path);
  const parts = kind === "compile" ? hubModelParts(names) : languageModelParts(names);
  const ordered = files.toSorted((a, b) => parts.indexOf(a.path) - parts.indexOf(b.path));
  return ordered.flatMap((each): Arrival[] => {
    if (kind === "compile" && each.path === CONFIG)
      return [{ ...each, path: `${folder || "model"}.json`, role: "model" }];
    if (parts.includes(each.path)) return [kind === "compile" ? { ...each, role: "external" } : each];
    const isOwn = /\.(np[yz]|zip|pte)$/i.test(each.path) || (!folder && /(?<!^merges|^vocab)\.txt$/.test(each.path));
    return isOwn ? [each] : [];
  });
}

/** One zip for each folder of pictures, and one for those that came without a folder. */
async function packAllPictures(files: Arrival[]): Promise<Arrival[]> {
  const pictures = files.filter(({ path }) => isPicture(path));
  const zips = [...new Set(pictures.map(({ path }) => topFolder(path)))].map(async (folder) => {
    const own = pictures.filter(({ path }) => topFolder(path) === folder);
    const inside = own.map(({ file, path }) => ({ file, path: withinTop(path) }));
    const file = await packPictures(`${folder || "pictures"}.zip`, inside);
    return { file, path: file.name };
  });
  return [...files.filter(({ path }) => !isPicture(path)), ...(await Promise.all(zips))];
}

function add(draft: Draft, arrivals: Arrival[], further: boolean): Attachment[] {
  let files = [...draft.files];
  let replaces = !further && draft.kind !== "suite";
  // The role of the others may depend on these.
  const rank = ({ path, role }: Arrival) =>
    /\.pte$|_ctx\./.test(path) ? 0 : role === "model" || isModel(path) ? 1 : 2;
  for (const { file, path: name, role: known } of arrivals.toSorted((a, b) => rank(a) - rank(b))) {
    const fresh = { name, size: file.size, id: hold(randomId(), file) };
    const role = known ?? guessRole(draft.kind, name, files);
    const models = withRole({ files }, "model");
    const namesake = further ? undefined : files.find((other) => other.name === name);
    const old = namesake ?? (role === "model" && replaces ? models[0] : undefined);
    if (role === "model") replaces = false;
    if (old) {
      const successor = { ...fresh, role: old.role, graph: old.graph, owner: old.owner };
      files = files.map((each) =>
        each === old ? successor : each.owner === old.id ? { ...each, owner: fresh.id } : each,
      );
    } else if (role === "model") {
      files.push({ ...fresh, role, graph: models.length > 0 ? stem(name).replace(/\W|^(?=\d)/g, "_") : "" });
    } else {
      files.push({ ...fresh, role, owner: models.findLast((model) => name.startsWith(stem(model.name)))?.id });
    }
  }
  return files;
}

/** A file takes the place of its namesake, and a model that of the first model, unless it is a `further` graph. */
export async function attach(kind: Kind, picked: Picked[], further = false) {
  const visible = picked.filter(({ path }) => !/(^|\/)\./.test(path));
  // Which of its files a suite needs is known only once the server has read it.
  if (kind === "suite") {
    saveDraft({ ...drafts.get().suite, files: add(drafts.get().suite, visible, false) });
    return;
  }
  const { folder, files } = unwrap(visible);
  const isSaved =
    files.some(({ path }) => isConfig(path)) && (kind === "llm" || !files.some(({ path }) => isModel(path)));
  const arrivals = await packAllPictures(isSaved ? sortModelFolder(kind, folder, files) : files);
  let draft = drafts.get()[kind];
  // The parts of two models must not mix.
  if (isSaved && folder && !further) draft = { ...draft, files: draft.files.filter(({ role }) => role !== "external") };
  // A language model's files do not say which model it is.
  if (kind === "llm" && folder) draft = applyFlags(draft, [{ name: "label", value: `model=${folder}` }]);
  saveDraft({ ...draft, files: add(draft, arrivals, further) });
  startUploads(drafts.get()[kind].files);
}
