// What a view shows in place of its data: empty, loading, or an error.
import type { UseQueryResult } from "@tanstack/react-query";
import { CircleAlert, Hourglass, Info, Lock, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { hasCode, isPassing } from "../api/rpc";
import type { Tone } from "./Status";

export function Empty({ icon: Icon, title, children }: { icon: LucideIcon; title: string; children?: ReactNode }) {
  return (
    <div className="empty">
      <Icon aria-hidden />
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

export function Loading() {
  return (
    <div className="loading" role="status">
      <span className="unseen">Loading</span>
      <i />
      <i />
      <i />
    </div>
  );
}

export function Note({
  tone = "quiet",
  icon: Icon = Info,
  children,
}: {
  tone?: Tone;
  icon?: LucideIcon;
  children: ReactNode;
}) {
  return (
    <div className={`note tone-${tone}`} role={tone === "bad" ? "alert" : undefined}>
      <Icon aria-hidden />
      <div>{children}</div>
    </div>
  );
}

/** A message of the server's, with its `quoted` code and its --flags set as code. */
export function Prose({ text }: { text: string }) {
  return text
    .split(/(`[^`]+`|(?<![^ (])--[a-z][\w-]*(?: (?:[\w./:]+=(?:fp)?)?\d(?:[\w.,:]*\w)?)?)/)
    .map((part, index) =>
      index % 2 ? (
        <code key={index} className={part.startsWith("-") ? "flag" : undefined}>
          {part.replaceAll("`", "")}
        </code>
      ) : (
        part
      ),
    );
}

export const Waiting = ({ reason }: { reason: string }) =>
  reason && (
    <Note tone="warn" icon={Hourglass}>
      <strong>Waiting:</strong> <Prose text={reason} />
    </Note>
  );

export function ErrorNote({ error }: { error: Error | null | undefined }) {
  if (!error) return null;
  const refused = hasCode(error, "PERMISSION_DENIED");
  return (
    <Note tone="bad" icon={refused ? Lock : CircleAlert}>
      {refused && <strong>Your role does not allow this. </strong>}
      <span className="lines">
        <Prose text={error.message.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase())} />
      </span>
    </Note>
  );
}

/** While the server is away, the last answer stays: the shell says that it is stale. */
export function Loaded<T>({ query, children }: { query: UseQueryResult<T>; children: (data: T) => ReactNode }) {
  if (query.data !== undefined && (!query.error || isPassing(query.error))) return children(query.data);
  return query.error ? <ErrorNote error={query.error} /> : <Loading />;
}
