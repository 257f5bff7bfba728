import { Fault, type Diagnosis } from "@proto/diagnosis";
import { CircleCheck, CircleX, Wrench } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { printable } from "../text/log";
import { Prose } from "./Feedback";
import { Facts } from "./Page";
import { Emulated } from "./Status";
import { hrefOf } from "./view";

const FAULTS: Record<Fault, string> = {
  [Fault.UNSPECIFIED]: "",
  [Fault.MODEL]: "The model's fault",
  [Fault.INPUT]: "A wrong input",
  [Fault.MACHINE]: "A machine's fault",
};

export const causeHref = (cause: string) => hrefOf("/jobs", { q: `cause:${cause}` });

interface Props {
  diagnosis: Diagnosis;
  socs?: string[];
  /** Its figures came from the emulator. */
  emulated?: boolean;
  /** The buttons that apply its fix. */
  children?: ReactNode;
}

export function DiagnosisCard({ diagnosis, socs = [], emulated = false, children }: Props) {
  const { cause, summary, evidence, fix, fault, operator, source, codes } = diagnosis;
  const healthy = cause === "none";
  return (
    <section
      className={`diagnosis tone-${healthy ? "good" : "bad"}`}
      aria-label={`Diagnosis ${socs.join(", ")}`.trim()}
    >
      {healthy ? <CircleCheck aria-hidden /> : <CircleX aria-hidden />}
      <div>
        <h2>
          <Prose text={summary} />
        </h2>
        <div className="row muted">
          {!healthy && (
            <Link className="tag mono" href={causeHref(cause)} title="Jobs that failed of this cause">
              {cause}
            </Link>
          )}
          <Emulated when={emulated} />
          {[FAULTS[fault], socs.join(", ")].filter(Boolean).join(" · ")}
        </div>
        {evidence.length > 0 && (
          <ul className="evidence" aria-label="Evidence">
            {evidence.map(({ text }, index) => (
              <li key={index}>{printable(text)}</li>
            ))}
          </ul>
        )}
        <Facts
          of={[
            ["Operator", operator && <code>{operator}</code>],
            ["Source", source && <code>{source}</code>],
            ...codes.map(({ code, name, meaning }): [string, string] => [
              `Error ${code}`,
              [name, meaning].filter(Boolean).join(": "),
            ]),
          ]}
        />
        {fix && (
          <p className="fix">
            <strong>
              <Wrench aria-hidden /> Fix
            </strong>
            <span>
              <Prose text={fix} />
            </span>
          </p>
        )}
        {children}
      </div>
    </section>
  );
}
