import { State, type Job, type Target } from "@proto/job";
import { useMutation } from "@tanstack/react-query";
import { Download } from "lucide-react";
import { download, urlOf } from "../../api/files";
import { ErrorNote } from "../../components/Feedback";
import { Card } from "../../components/Page";
import { isFinal } from "../../text/job";
import { bytes } from "../../text/units";

export function Downloads({ job, target: { artifacts, soc, state } }: { job: Job; target: Target }) {
  const saving = useMutation({ mutationFn: download });
  if (artifacts.length === 0) return null;
  // A usual name only ever stands for a binary that passed. A run makes none.
  const usual = state === State.SUCCEEDED || job.spec.case === "run";
  const suffix = usual ? "" : isFinal(state) ? ".failed" : ".unchecked";
  const files = artifacts.map((file) => ({ ...file, name: file.name + suffix }));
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
    </Card>
  );
}
