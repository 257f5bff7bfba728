import { State, type Job, type Target } from "@proto/job";
import { Download } from "lucide-react";
import { useAction } from "../../api/action";
import { download, urlOf } from "../../api/files";
import { ErrorNote } from "../../components/Feedback";
import { Card } from "../../components/Page";
import { isFinal } from "../../text/job";
import { bytes } from "../../text/units";

export function Downloads({ job, target: { artifacts, report, soc, state } }: { job: Job; target: Target }) {
  const saving = useAction({ mutationFn: download });
  if (artifacts.length === 0) return null;
  // A usual name only ever stands for a binary that passed. A run makes none.
  const usual = state === State.SUCCEEDED || job.spec.case === "run";
  const suffix = usual ? "" : isFinal(state) ? ".failed" : ".unchecked";
  // Every SoC's files have the same names.
  // Models load a shared context by its name, which its digest already sets apart.
  const named = (name: string) => (/^graphs\.\w+\.bin$/.test(name) ? name : `${soc}-${name.replaceAll("/", "-")}`);
  const files = artifacts.map((file) => ({ ...file, name: named(file.name) + suffix }));
  const needNames = job.spec.case === "llm" || new Set(report?.signatures.map(({ file }) => file)).size > 1;
  return (
    <Card title="Downloads" note={usual ? soc : `${soc} · ${isFinal(state) ? "did not pass" : "not checked yet"}`}>
      <ErrorNote error={saving.error} />
      <ul className="list files">
        {files.map((file) => (
          <li key={file.name}>
            <Download aria-hidden />
            <a
              href={urlOf(file)}
              title={`SHA-256 ${file.sha256}`}
              onClick={(event) => {
                event.preventDefault();
                saving.mutate(file);
              }}
            >
              {file.name}
            </a>
            <span className="number muted">{bytes(file.sizeBytes)}</span>
          </li>
        ))}
      </ul>
      {needNames && (
        <footer>
          These files find each other by name, so take <code>{soc}-</code> off again, or save them all with{" "}
          <code>hexforge fetch {job.id} -o DIR</code>.
        </footer>
      )}
    </Card>
  );
}
