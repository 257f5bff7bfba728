// Calls that change something. Each happens once, however often it has to be sent.
import type { DescMessage, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { useMutation, type UseMutationOptions } from "@tanstack/react-query";
import { useEffect, useRef } from "react";
import { keyOf } from "./queries";
import { call, hasCode, isPassing, type Method } from "./rpc";
import { useSession } from "./session";
import { createStore } from "./store";

/** By call, the ids of the requests that the server may or may not have carried out. */
const unanswered = createStore<Record<string, string | undefined>>({}, "unanswered");

// Pages served over plain HTTP lack `crypto.randomUUID`.
export const randomId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** For a request that takes a `request_id`. It keeps its id until the server has answered it. */
export async function callOnce<I extends DescMessage, O extends DescMessage>(
  method: Method<I, O>,
  request: MessageInitShape<I>,
): Promise<MessageShape<O>> {
  const key = keyOf(method, request).join(" ");
  const requestId = unanswered.get()[key] ?? randomId();
  const note = (id?: string) => unanswered.set({ ...unanswered.get(), [key]: id });
  note(requestId);
  try {
    const answer = await call(method, { ...request, requestId });
    note();
    return answer;
  } catch (error) {
    if (!isPassing(error)) note();
    throw error;
  }
}

/** Calls `clear` when the server comes back, if its absence was the error. */
export function useClearOnReturn(error: Error | null | undefined, clear: () => void) {
  const away = useSession().isError;
  const wasAway = useRef(away);
  useEffect(() => {
    if (wasAway.current && !away && hasCode(error, "UNAVAILABLE")) clear();
    wasAway.current = away;
  }, [away, error, clear]);
}

export function useAction<Answer, Input = void>(options: UseMutationOptions<Answer, Error, Input>) {
  const action = useMutation(options);
  useClearOnReturn(action.error, action.reset);
  return action;
}
