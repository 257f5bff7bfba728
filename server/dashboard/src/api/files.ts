// Files on their way to and from the server.
import { fromJsonString } from "@bufbuild/protobuf";
import { FileSchema, type File as StoredFile } from "@proto/file";
import { ApiError, errorOf, unreachable } from "./rpc";

/** With XMLHttpRequest, as `fetch` tells nothing of an upload's progress. */
export function upload(file: File, onProgress: (bytes: number) => void, signal: AbortSignal): Promise<StoredFile> {
  return new Promise((resolve, reject) => {
    const stopped = () => reject(new ApiError("CANCELLED", "The upload was stopped, and nothing was submitted."));
    if (signal.aborted) {
      stopped();
      return;
    }
    const request = new XMLHttpRequest();
    request.open("POST", `/api/files?name=${encodeURIComponent(file.name)}`);
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.upload.onprogress = (event) => onProgress(event.loaded);
    request.onerror = () => reject(new ApiError("UNAVAILABLE", `The upload of ${file.name} broke off.`));
    request.onabort = stopped;
    request.onload = () => {
      if (request.status !== 200) reject(errorOf(request.status, request.responseText));
      else resolve(fromJsonString(FileSchema, request.responseText, { ignoreUnknownFields: true }));
    };
    signal.addEventListener("abort", () => request.abort());
    request.send(file);
  });
}

type Named = Pick<StoredFile, "name" | "sha256">;

export const urlOf = (file: Named) => `/api/files/${file.sha256}?name=${encodeURIComponent(file.name)}`;

function save(url: string, name: string) {
  Object.assign(document.createElement("a"), { href: url, download: name }).click();
}

async function ask(method: "GET" | "HEAD", file: Named): Promise<Response> {
  const response = await fetch(urlOf(file), { method }).catch(() => {
    throw unreachable();
  });
  const { ok, status } = response;
  if (status === 404) throw new ApiError("DATA_LOSS", `${file.name} has been evicted. Rerun the job to make it again.`);
  if (status === 401) throw new ApiError("UNAUTHENTICATED", "The session has ended.");
  if (!ok) throw errorOf(status, "");
  return response;
}

export const fetchFile = async (file: Named) => (await ask("GET", file)).arrayBuffer();

/** Asks first, since a browser does not say why a download failed. */
export async function download(file: Named) {
  await ask("HEAD", file);
  save(urlOf(file), file.name);
}

export function saveBytes(name: string, pieces: Uint8Array[]) {
  const url = URL.createObjectURL(new Blob(pieces as BlobPart[], { type: "application/octet-stream" }));
  save(url, name);
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
