// Who is signed in. The credential is a cookie, which scripts cannot read.
import { fromJsonString } from "@bufbuild/protobuf";
import { GetViewerResponseSchema, type GetViewerResponse } from "@proto/dashboard_service";
import { useQuery } from "@tanstack/react-query";
import { POLL_MS, queries, SESSION_KEY } from "./queries";
import { send } from "./rpc";
import { createStore, resetStores } from "./store";

// Whose drafts this tab holds. A session also ends elsewhere: in another tab, or with its token.
const owner = createStore({ id: "" }, "owner");

const dropQueries = () => queries.removeQueries({ predicate: ({ queryKey }) => queryKey[0] !== SESSION_KEY[0] });

function handTo({ project, name }: GetViewerResponse) {
  const id = JSON.stringify([project, name]);
  if (owner.get().id === id) return;
  if (owner.get().id) {
    resetStores();
    dropQueries();
  }
  owner.set({ id });
}

async function ask(method: string, body?: string): Promise<GetViewerResponse | null> {
  const response = await send(method, "session", body);
  const viewer = fromJsonString(GetViewerResponseSchema, await response.text(), { ignoreUnknownFields: true });
  if (viewer.role) handTo(viewer);
  return viewer.role ? viewer : null;
}

function become(viewer: GetViewerResponse | null) {
  dropQueries();
  queries.setQueryData(SESSION_KEY, viewer);
}

const SESSION = { queryKey: SESSION_KEY, queryFn: () => ask("GET"), staleTime: POLL_MS };

/** Its data is null when nobody is signed in. It fails while the server is away. */
export const useSession = () => useQuery({ ...SESSION, refetchOnMount: false, retryOnMount: false });

/** The same, for the one component that keeps it fresh. */
export const usePulse = () => useQuery({ ...SESSION, refetchInterval: 2 * POLL_MS });

/** Whether the server would let this user submit and cancel, or change devices. */
export function useMay(action: "submit" | "administer"): boolean {
  const role = useSession().data?.role;
  return role === "admin" || (role === "submitter" && action === "submit");
}

export const signIn = (token: string) => ask("POST", JSON.stringify({ token: token.trim() })).then(become);
export const signOut = () => ask("DELETE").then(become).then(resetStores);
