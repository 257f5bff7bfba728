// The frames that every view is made of.
import { ChevronRight } from "lucide-react";
import { useEffect, useId, type ReactNode } from "react";
import { Link } from "wouter";
import { Emulated, Status, type Look } from "./Status";

interface PageProps {
  title: string;
  parent?: { title: string; href: string };
  state?: Look;
  about?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, parent, state, about, actions, children }: PageProps) {
  useEffect(() => {
    document.title = `${title} · Hexforge`;
  }, [title]);
  return (
    <>
      <header className="page-head">
        <div>
          <div className="page-title">
            {parent && (
              <span className="crumb">
                <Link href={parent.href}>{parent.title}</Link>
                <ChevronRight aria-hidden />
              </span>
            )}
            <h1>{title}</h1>
            {state && (
              <span role="status" aria-label="State">
                <Status look={state} as="pill" />
              </span>
            )}
          </div>
          {about && <div className="page-about">{about}</div>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </header>
      <div className="stack">{children}</div>
    </>
  );
}

interface CardProps {
  title: string;
  /** Beside the title. */
  note?: ReactNode;
  /** Its figures came from the emulator. */
  emulated?: boolean;
  actions?: ReactNode;
  children: ReactNode;
}

export function Card({ title, note, emulated, actions, children }: CardProps) {
  const id = useId();
  return (
    <section className="card" aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        {(note || emulated) && (
          <span className="row muted">
            {note} {emulated && <Emulated />}
          </span>
        )}
        {actions && <div className="row end">{actions}</div>}
      </header>
      {children}
    </section>
  );
}

type Pairs = [name: string, value: ReactNode][];

const present = (pairs: Pairs) => pairs.filter(([, value]) => value !== undefined && value !== "" && value !== false);

/** Names and values, one a line. Those without a value are left out. */
export function Facts({ of, as = "facts" }: { of: Pairs; as?: "facts" | "figures" }) {
  return (
    <dl className={as}>
      {present(of).map(([name, value], index) => (
        <div key={index}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
