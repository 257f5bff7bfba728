// What a folder stands for: a set of pictures, or a model as Hugging Face or Meta saves it.
import { zipSync } from "fflate";
import type { Picked } from "../../components/DropZone";

export const CONFIG = "config.json";
export const isConfig = (name: string) => name === CONFIG || name === "params.json";
export const isPicture = (name: string) => /\.(jpe?g|png|webp|bmp|gif|tiff?|ppm)$/i.test(name);
export const baseName = (path: string) => path.slice(path.lastIndexOf("/") + 1);

/** The same pictures always give the same bytes, so that the cache knows them. */
export async function packPictures(name: string, pictures: Picked[]): Promise<File> {
  const sorted = pictures.toSorted((a, b) => (a.path < b.path ? -1 : 1));
  const entries = await Promise.all(
    sorted.map(async ({ path, file }) => [path, new Uint8Array(await file.arrayBuffer())] as const),
  );
  const zip = zipSync(Object.fromEntries(entries), { level: 0, mtime: new Date(1980, 0, 1) });
  return new File([zip], name);
}

function hubWeights(names: string[]): string[] {
  const all = names.filter((name) => /^[^/]+\.safetensors$/.test(name)).sort();
  const shards = all.filter((name) => /-\d+-of-\d+\./.test(name));
  return all.includes("model.safetensors") ? ["model.safetensors"] : shards.length > 0 ? shards : all;
}

/** Those of a folder's files that go with the config of a transformers or timm model. */
export const hubModelParts = (names: string[]) => [
  ...hubWeights(names),
  ...["model.safetensors.index.json", "preprocessor_config.json", "tokenizer.json"].filter((name) =>
    names.includes(name),
  ),
];

/** Those of a folder's files that `LlmSpec.files` takes. */
export function languageModelParts(names: string[]): string[] {
  const model = names.includes(CONFIG)
    ? [CONFIG, ...hubWeights(names)]
    : names.filter((name) => /^(params\.json|[^/]+\.pth)$/.test(name));
  const tokenizer = names.includes("tokenizer.json") ? "tokenizer.json" : "tokenizer.model";
  const companions = [tokenizer, "chat_template.jinja", "generation_config.json", "tokenizer_config.json"];
  return [...model, ...companions.filter((name) => names.includes(name))];
}
