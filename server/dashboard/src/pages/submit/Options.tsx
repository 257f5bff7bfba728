// A draft's fields, by section.
import { FleetService } from "@proto/fleet_service";
import { useEffect, useId, useRef } from "react";
import { useRpc } from "../../api/queries";
import { Card } from "../../components/Page";
import { placesOf } from "../../text/devices";
import { changeDraft, type Draft } from "./draft";
import { applies, sectionsOf, YES, type Field, type Section } from "./fields";

/** By a field's name: the choices that depend on what the service has. */
type Offered = Record<string, string[] | undefined>;

function useOffered({ kind, values }: Draft): Offered {
  const { toolchains = [], defaultToolchain } =
    useRpc(FleetService.method.listToolchains, {}, { live: true }).data ?? {};
  const { devices = [] } = useRpc(FleetService.method.listDevices, {}).data ?? {};
  const named = (wanted?: string) => toolchains.find(({ name }) => name === wanted);
  const compilers = (named(values.toolchain) ?? named(defaultToolchain))?.compilers ?? [];
  return {
    precision: kind === "compile" ? compilers.flatMap(({ precisions }) => precisions) : undefined,
    toolchain: toolchains.map(({ name }) => name),
    on: placesOf(devices),
  };
}

function Control({ field, draft, offered = [] }: { field: Field; draft: Draft; offered?: string[] }) {
  const { name, label, control, hint, choices = [], titles, clears } = field;
  const listId = useId();
  const value = draft.values[name] ?? "";
  const set = (text: string) =>
    changeDraft(draft.kind, { values: { ...draft.values, ...(clears && { [clears]: "" }), [name]: text } });
  const mark = draft.origin?.marks.includes(name) ? " marked" : "";
  const title = (
    <span>
      {label} <code>--{field.flag ?? name}</code>
    </span>
  );
  if (control === "switch") {
    return (
      <label className={`tick${mark}`}>
        <input
          type="checkbox"
          name={name}
          checked={!!value}
          onChange={({ target }) => set(target.checked ? YES : "")}
        />
        {title}
      </label>
    );
  }
  const shared = { name, value, onChange: ({ target }: { target: { value: string } }) => set(target.value) };
  return (
    <label className={`field${mark}`}>
      {title}
      {control === "choice" || control === "either" ? (
        <select {...shared}>
          <option value="">{hint}</option>
          {[...new Set([...offered, ...choices, value])].filter(Boolean).map((choice) => (
            <option key={choice} value={choice}>
              {titles?.[choice] ?? choice}
            </option>
          ))}
        </select>
      ) : control === "prose" ? (
        <textarea {...shared} className="prose" placeholder={hint} rows={3} />
      ) : (
        <input {...shared} placeholder={hint} spellCheck={false} autoComplete="off" list={listId} />
      )}
      {(control === "text" || control === "list") && (
        <datalist id={listId}>
          {offered.map((choice) => (
            <option key={choice} value={choice} />
          ))}
        </datalist>
      )}
    </label>
  );
}

interface SectionProps {
  section: Section;
  draft: Draft;
  offered: Offered;
}

const Controls = ({ section, draft, offered }: SectionProps) =>
  section.fields.map((field) => <Control key={field.name} field={field} draft={draft} offered={offered[field.name]} />);

/** It opens by itself once one of its fields is set or marked, so that nothing is sent unseen. */
function Fold(props: SectionProps) {
  const { section, draft } = props;
  const details = useRef<HTMLDetailsElement>(null);
  const matters = section.fields.some(({ name }) => !!draft.values[name] || !!draft.origin?.marks.includes(name));
  useEffect(() => {
    if (matters && details.current) details.current.open = true;
  }, [matters]);
  return (
    <details ref={details} className="fold">
      <summary>{section.title}</summary>
      <div className="fields columns">
        <Controls {...props} />
      </div>
    </details>
  );
}

function useSections(draft: Draft, folded: boolean): SectionProps[] {
  const offered = useOffered(draft);
  return sectionsOf(draft.kind)
    .map((section) => ({ ...section, fields: section.fields.filter((field) => applies(field, draft)) }))
    .filter((section) => !!section.folded === folded && section.fields.length > 0)
    .map((section) => ({ section, draft, offered }));
}

export function MainOptions({ draft }: { draft: Draft }) {
  return useSections(draft, false).map((props) => (
    <Card key={props.section.title} title={props.section.title}>
      <div className="padded fields">
        <Controls {...props} />
      </div>
    </Card>
  ));
}

export function MoreOptions({ draft }: { draft: Draft }) {
  return (
    <Card title="More options">
      {useSections(draft, true).map((props) => (
        <Fold key={props.section.title} {...props} />
      ))}
    </Card>
  );
}
