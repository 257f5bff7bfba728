import { FileBox, FileUp, X } from "lucide-react";
import { DropZone, FileButton } from "../../components/DropZone";
import { Card } from "../../components/Page";
import { bytes } from "../../text/units";
import { attach, ROLES, type Attachment, type Role } from "./request";

export function Files({ files, onChange }: { files: Attachment[]; onChange: (files: Attachment[]) => void }) {
  const add = (added: File[]) => onChange(attach(files, added));
  return (
    <Card title="Model">
      <DropZone onFiles={add}>
        <div className="target">
          <FileUp aria-hidden />
          <strong>Drop a .pt2, an .onnx, a .tflite or TorchScript here</strong>
          <span className="muted">With any external data, and .npz samples for calibration or validation</span>
          <FileButton label="Choose files" multiple onFiles={add} />
        </div>
      </DropZone>
      {files.length > 0 && (
        <ul className="list files attached">
          {files.map(({ file, role }, index) => (
            <li key={file.name}>
              <FileBox aria-hidden />
              <span>
                {file.name} <span className="muted number">{bytes(file.size)}</span>
              </span>
              <select
                aria-label={`Role of ${file.name}`}
                value={role}
                onChange={({ target }) => onChange(files.with(index, { file, role: target.value as Role }))}
              >
                {Object.entries(ROLES).map(([value, title]) => (
                  <option key={value} value={value}>
                    {title}
                  </option>
                ))}
              </select>
              <button
                type="button"
                className="button icon"
                aria-label={`Remove ${file.name}`}
                onClick={() => onChange(files.toSpliced(index, 1))}
              >
                <X aria-hidden />
              </button>
            </li>
          ))}
        </ul>
      )}
    </Card>
  );
}
