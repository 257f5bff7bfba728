// The cache of the server's answers, which keeps views fresh.
import type { DescMessage, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { keepPreviousData, MutationCache, QueryCache, QueryClient, useQuery } from "@tanstack/react-query";
import { bodyOf, call, hasCode, isPassing, pathOf, type Method } from "./rpc";

export const SESSION_KEY = ["session"];
export const POLL_MS = 2000;

function noticeSignOut(error: Error) {
  if (hasCode(error, "UNAUTHENTICATED")) void queries.invalidateQueries({ queryKey: SESSION_KEY });
}

/** An action's failure may be the first sign that the session has ended, or that the server is away. */
export function noticeFailure(error: Error) {
  if (hasCode(error, "UNAUTHENTICATED", "UNAVAILABLE")) void queries.invalidateQueries({ queryKey: SESSION_KEY });
}

export const queries: QueryClient = new QueryClient({
  queryCache: new QueryCache({ onError: noticeSignOut }),
  mutationCache: new MutationCache({ onError: noticeFailure }),
  // A lab without the internet counts as offline to some browsers.
  defaultOptions: { queries: { retry: false, networkMode: "always" }, mutations: { networkMode: "always" } },
});

export const keyOf = <I extends DescMessage, O extends DescMessage>(
  method: Method<I, O>,
  request: MessageInitShape<I>,
) => [pathOf(method), bodyOf<I>(method.input, request)];

export const refresh = (method: Method<DescMessage, DescMessage>) =>
  queries.invalidateQueries({ queryKey: [pathOf(method)] });

interface Options<T> {
  /** Asks again every few seconds while the tab is shown: always, or for as long as the function holds. */
  live?: boolean | ((answer: T) => boolean);
  /** Shows the last request's answer until the next one's has come. */
  keep?: boolean;
  enabled?: boolean;
  /** Asks again whenever this changes. */
  version?: string;
}

export function useRpc<I extends DescMessage, O extends DescMessage>(
  method: Method<I, O>,
  request: MessageInitShape<I>,
  { live = false, keep = false, enabled = true, version }: Options<MessageShape<O>> = {},
) {
  return useQuery<MessageShape<O>>({
    queryKey: [...keyOf(method, request), ...(version ? [version] : [])],
    queryFn: () => call(method, request),
    enabled,
    placeholderData: keep ? keepPreviousData : undefined,
    refetchInterval: ({ state: { data, error } }) => {
      if (error) return isPassing(error) && POLL_MS;
      return data !== undefined && (typeof live === "function" ? live(data) : live) && POLL_MS;
    },
  });
}
