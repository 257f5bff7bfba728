import { useState, type ReactNode } from "react";
import { ErrorNote } from "./Feedback";

export interface Picked {
  file: File;
  /** Its name, after those of the folders that it came in. */
  path: string;
}

async function filesUnder(entry: FileSystemEntry): Promise<Picked[]> {
  if (entry.isFile) {
    const file = await new Promise<File>((...settle) => (entry as FileSystemFileEntry).file(...settle));
    return [{ file, path: entry.fullPath.slice(1) }];
  }
  if (entry.name.startsWith(".")) return [];
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const found: Picked[] = [];
  // A reader gives a folder's entries a hundred at a time.
  for (;;) {
    const entries = await new Promise<FileSystemEntry[]>((...settle) => reader.readEntries(...settle));
    if (entries.length === 0) return found;
    found.push(...(await Promise.all(entries.map(filesUnder))).flat());
  }
}

async function filesOf(item: DataTransferItem): Promise<Picked[]> {
  const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
  if (entry?.isDirectory) return filesUnder(entry);
  return file ? [{ file, path: file.name }] : [];
}

interface ZoneProps {
  onFiles: (files: Picked[]) => void;
  disabled?: boolean;
  children: ReactNode;
}

/** Takes the files and folders that are dropped anywhere on it. */
export function DropZone({ onFiles, disabled, children }: ZoneProps) {
  const [over, setOver] = useState(false);
  const [error, setError] = useState<Error>();
  return (
    <div
      className={over ? "drop over" : "drop"}
      onDragOver={(event) => {
        if (!event.dataTransfer.types.includes("Files")) return;
        event.preventDefault();
        setOver(!disabled);
      }}
      onDragLeave={() => setOver(false)}
      onDrop={(event) => {
        setOver(false);
        if (event.dataTransfer.files.length === 0) return;
        event.preventDefault();
        if (disabled) return;
        setError(undefined);
        Promise.all([...event.dataTransfer.items].map(filesOf)).then((found) => onFiles(found.flat()), setError);
      }}
    >
      {children}
      <ErrorNote error={error} />
    </div>
  );
}

interface ButtonProps {
  label: string;
  takes?: "file" | "files" | "folder";
  onFiles: (files: Picked[]) => void;
}

export function FileButton({ label, takes = "file", onFiles }: ButtonProps) {
  return (
    <label className="button">
      {label}
      <input
        type="file"
        className="unseen"
        multiple={takes === "files"}
        // React's types lack this attribute.
        {...(takes === "folder" && { webkitdirectory: "" })}
        onChange={({ target }) => {
          const files = [...(target.files ?? [])];
          if (files.length > 0) onFiles(files.map((file) => ({ file, path: file.webkitRelativePath || file.name })));
          target.value = "";
        }}
      />
    </label>
  );
}
