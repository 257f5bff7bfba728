// The gRPC API, as the server's JSON gateway carries it.
import {
  create,
  fromJson,
  toJsonString,
  type DescMessage,
  type DescMethod,
  type JsonValue,
  type MessageInitShape,
  type MessageShape,
} from "@bufbuild/protobuf";

export type Method<I extends DescMessage, O extends DescMessage> = DescMethod & { input: I; output: O };

/** A failed call. `code` is gRPC's name for it, such as `NOT_FOUND`. */
export class ApiError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

interface Failure {
  code: string;
  message: string;
}

export const hasCode = (error: unknown, ...codes: string[]) => error instanceof ApiError && codes.includes(error.code);

/** Whether the same call may yet succeed. */
export const isPassing = (error: unknown) => hasCode(error, "UNAVAILABLE", "RESOURCE_EXHAUSTED", "CANCELLED");

export const unreachable = () => new ApiError("UNAVAILABLE", "The server did not answer. It is safe to try again.");

export function errorOf(status: number, body: string): ApiError {
  try {
    const { error } = JSON.parse(body) as { error: Failure };
    return new ApiError(error.code, error.message);
  } catch {
    // A proxy answered, not the server.
    return new ApiError(status >= 500 ? "UNAVAILABLE" : "UNKNOWN", `The answer had HTTP status ${status}.`);
  }
}

/** Throws an ApiError for anything but success. */
export async function send(method: string, path: string, body?: string, signal?: AbortSignal): Promise<Response> {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(`/api/${path}`, { method, headers, body, signal }).catch(() => {
    throw unreachable();
  });
  if (!response.ok) throw errorOf(response.status, await response.text());
  return response;
}

export const pathOf = (method: DescMethod) => `${method.parent.typeName}/${method.name}`;

export const bodyOf = <I extends DescMessage>(input: I, request: MessageInitShape<I>) =>
  toJsonString(input, create(input, request));

const LENIENT = { ignoreUnknownFields: true };

export async function call<I extends DescMessage, O extends DescMessage>(
  method: Method<I, O>,
  request: MessageInitShape<I>,
): Promise<MessageShape<O>> {
  const response = await send("POST", pathOf(method), bodyOf<I>(method.input, request));
  const json = (await response.json().catch(() => {
    throw unreachable();
  })) as JsonValue;
  return fromJson<O>(method.output, json, LENIENT);
}

/** The messages of a streaming call. */
export async function* stream<I extends DescMessage, O extends DescMessage>(
  method: Method<I, O>,
  request: MessageInitShape<I>,
  signal?: AbortSignal,
): AsyncGenerator<MessageShape<O>> {
  const response = await send("POST", pathOf(method), bodyOf<I>(method.input, request), signal);
  if (!response.body) throw unreachable();
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ;) {
    const { done, value } = await reader.read().catch(() => {
      throw unreachable();
    });
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines.filter(Boolean)) {
      const { result, error } = JSON.parse(line) as { result: JsonValue; error?: Failure };
      if (error) throw new ApiError(error.code, error.message);
      yield fromJson<O>(method.output, result, LENIENT);
    }
  }
}
