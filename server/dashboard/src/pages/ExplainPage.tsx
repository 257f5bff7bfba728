import { DashboardService } from "@proto/dashboard_service";
import type { LogLine } from "@proto/diagnosis";
import { useAction } from "../api/action";
import { call } from "../api/rpc";
import { createStore, useStore } from "../api/store";
import { DiagnosisCard } from "../components/Diagnosis";
import { DropZone, FileButton, type Picked } from "../components/DropZone";
import { ErrorNote } from "../components/Feedback";
import { LogView } from "../components/LogView";
import { Notices } from "../components/Notices";
import { Card, Page } from "../components/Page";
import { decodeFile, splitLines } from "../text/log";
import { bytes, count } from "../text/units";

// The request's limit, less its envelope.
const MAX_BYTES = (4 << 20) - 16;

async function explain(source: Blob) {
  if (source.size > MAX_BYTES) {
    throw new Error(
      `This log has ${bytes(source.size)}, and the page takes 4 MiB. \`hexforge explain FILE\` takes any size.`,
    );
  }
  const log = new Uint8Array(await source.arrayBuffer());
  const { diagnosis } = await call(DashboardService.method.diagnoseLog, { log });
  const lines = splitLines(decodeFile(log));
  // A diagnosis lists a line once, however often it is repeated.
  const numbers = (listed: LogLine[] = []) => {
    const texts = new Set(listed.map(({ line }) => lines[Number(line) - 1]));
    return lines.flatMap((text, index) => (texts.has(text) ? index + 1 : []));
  };
  const marks = {
    evidence: numbers(diagnosis?.evidence),
    echoes: numbers(diagnosis?.echoes),
    noise: numbers(diagnosis?.noise),
  };
  return { diagnosis, marks, lines };
}

const typed = createStore({ text: "" }, "log");
/** The log that was asked about last. An answer about any other is dropped. */
const asked = createStore<{ source?: Blob; answer?: Awaited<ReturnType<typeof explain>> }>({});

async function ask(source: Blob) {
  asked.set({ source });
  const answer = await explain(source);
  if (asked.get().source === source) asked.set({ source, answer });
}

export function ExplainPage() {
  const { text } = useStore(typed);
  const data = useStore(asked).answer;
  const { mutate, reset, error, isPending } = useAction({ mutationFn: ask });
  function setText(changed: string) {
    typed.set({ text: changed });
    asked.set({});
    reset();
  }
  function open([picked]: Picked[]) {
    setText("");
    if (picked) mutate(picked.file);
  }
  return (
    <Page
      title="Explain a log"
      about="From any QNN export, runner or logcat, whether or not Hexforge ran it. The server does not keep the log."
    >
      <DropZone onFiles={open}>
        <textarea
          aria-label="Log"
          placeholder="Paste a log here, or drop a file"
          rows={data ? 4 : 14}
          spellCheck={false}
          value={text}
          onChange={({ target }) => setText(target.value)}
        />
      </DropZone>
      <div className="row">
        <button
          className="button primary"
          disabled={isPending || !text.trim()}
          onClick={() => mutate(new Blob([text]))}
        >
          Explain
        </button>
        <FileButton label="Open a file" onFiles={open} />
        <span className="muted" role="status">
          {isPending ? "Reading the log" : data && `Read ${count(data.lines.length, "line")}`}
        </span>
      </div>
      <ErrorNote error={error} />
      {data?.diagnosis && (
        <>
          <DiagnosisCard diagnosis={data.diagnosis} />
          <Notices of={data.diagnosis.notices} />
          <Card title="Marked log">
            <LogView lines={data.lines} marks={data.marks} />
          </Card>
        </>
      )}
    </Page>
  );
}
