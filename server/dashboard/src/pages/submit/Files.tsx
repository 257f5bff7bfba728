import { FileBox, FileUp, X } from "lucide-react";
import { useState } from "react";
import { useAction } from "../../api/action";
import { useStore } from "../../api/store";
import { DropZone, FileButton, type Picked } from "../../components/DropZone";
import { ErrorNote, Note } from "../../components/Feedback";
import { Card } from "../../components/Page";
import { bytes, whole } from "../../text/units";
import { attach } from "./attaching";
import { changeDraft, ownerOf, withRole, type Attachment, type Draft, type Role } from "./draft";
import { mayQuantize } from "./fields";
import { FILES_MARK } from "./fixes";
import { KINDS } from "./kinds";
import { rolesOf } from "./roles";
import { isLost, progress } from "./uploads";

const FIRST_FILES = 12;

function Standing({ file }: { file: Attachment }) {
  const state = useStore(progress)[file.id];
  if (isLost(file)) return <span className="tag tone-bad toned">choose it again</span>;
  if (state instanceof Error) {
    return (
      <span className="tag tone-warn toned" title={`${state.message} Submitting tries again.`}>
        not uploaded
      </span>
    );
  }
  if (state !== undefined) return <progress aria-label={`Upload of ${file.name}`} value={state} max={file.size} />;
  return file.sha256 && <span className="tag">uploaded</span>;
}

function FileRow({ draft, file }: { draft: Draft; file: Attachment }) {
  const { kind, files } = draft;
  const change = (changes: Partial<Attachment>) =>
    changeDraft(kind, { files: files.map((each) => (each === file ? { ...file, ...changes } : each)) });
  const models = kind === "compile" ? withRole(draft, "model") : [];
  const hasGraph = models.length > 1 && file.role !== "recipe";
  return (
    <li>
      <FileBox aria-hidden />
      <span>
        {file.name} <span className="muted number">{bytes(file.size)}</span> <Standing file={file} />
      </span>
      {hasGraph && file.role === "model" && (
        <input
          aria-label={`Graph name of ${file.name}`}
          placeholder="forward"
          size={10}
          spellCheck={false}
          value={file.graph ?? ""}
          onChange={({ target }) => change({ graph: target.value })}
        />
      )}
      {hasGraph && file.role !== "model" && (
        <select
          aria-label={`Graph of ${file.name}`}
          value={ownerOf(draft, file)?.id}
          onChange={({ target }) => change({ owner: target.value })}
        >
          {models.map(({ id, graph = "" }) => (
            <option key={id} value={id}>
              for {graph || "forward"}
            </option>
          ))}
        </select>
      )}
      <select
        aria-label={`Role of ${file.name}`}
        aria-invalid={!file.role}
        value={file.role}
        onChange={({ target }) => change({ role: target.value as Role })}
      >
        {!file.role && <option value="">What is it for?</option>}
        {rolesOf(kind).map(([role, { title }]) => (
          <option key={role} value={role}>
            {title}
          </option>
        ))}
      </select>
      <button
        type="button"
        className="button icon"
        aria-label={`Remove ${file.name}`}
        onClick={() => changeDraft(kind, { files: files.filter((each) => each !== file) })}
      >
        <X aria-hidden />
      </button>
    </li>
  );
}

export function Files({ draft, locked }: { draft: Draft; locked: boolean }) {
  const { kind, files, origin } = draft;
  const [all, setAll] = useState(false);
  const adding = useAction({
    mutationFn: ({ picked, further }: { picked: Picked[]; further?: boolean }) => attach(kind, picked, further),
  });
  const add = (picked: Picked[]) => adding.mutate({ picked });
  const shown = files.filter(({ role }, index) => all || index < FIRST_FILES || !role || role === "suite");
  const isIdle = kind === "compile" && withRole(draft, "calibration").length > 0 && !mayQuantize(draft);
  return (
    <div className={origin?.marks.includes(FILES_MARK) ? "marked" : undefined}>
      <Card title="Files">
        <DropZone onFiles={add} disabled={locked}>
          <div className="target">
            <FileUp aria-hidden />
            <strong>{KINDS[kind].drop}</strong>
            <span className="muted">{KINDS[kind].more}</span>
            <div className="row">
              <FileButton label="Choose files" takes="files" onFiles={add} />
              <FileButton label="Choose a folder" takes="folder" onFiles={add} />
              {kind === "compile" && withRole(draft, "model").length > 0 && (
                <FileButton
                  label="Add a graph"
                  takes="files"
                  onFiles={(picked) => adding.mutate({ picked, further: true })}
                />
              )}
            </div>
          </div>
        </DropZone>
        <ErrorNote error={adding.error} />
        {isIdle && (
          <Note tone="warn">At fp16 nothing is calibrated. Choose a quantized precision to use the samples.</Note>
        )}
        {files.length > 0 && (
          <ul className="list files attached">
            {shown.map((file) => (
              <FileRow key={file.id} draft={draft} file={file} />
            ))}
          </ul>
        )}
        {shown.length < files.length && (
          <button type="button" className="more" onClick={() => setAll(true)}>
            Show all {whole(files.length)}
          </button>
        )}
      </Card>
    </div>
  );
}
