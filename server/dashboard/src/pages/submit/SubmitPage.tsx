import { Lock, Pencil } from "lucide-react";
import { useEffect } from "react";
import { Link } from "wouter";
import { useClearOnReturn } from "../../api/action";
import { useMay } from "../../api/session";
import { useStore } from "../../api/store";
import { ActionButton, Choice } from "../../components/Controls";
import { ErrorNote, Note, Prose } from "../../components/Feedback";
import { Card, Page } from "../../components/Page";
import { useView } from "../../components/view";
import { blankDraft, changeDraft, drafts, saveDraft, type Draft, type Kind } from "./draft";
import { Files } from "./Files";
import { KINDS } from "./kinds";
import { MainOptions, MoreOptions } from "./Options";
import { SocPicker } from "./SocPicker";
import { dismiss, submission, submit } from "./submission";
import { progress, stopUploads } from "./uploads";

const ALL_KINDS = Object.keys(KINDS) as Kind[];

function Origin({ origin: { jobId, fix } }: { origin: NonNullable<Draft["origin"]> }) {
  return (
    <Note tone="busy" icon={Pencil}>
      <p>
        This began as a copy of the job <Link href={`/jobs/${jobId}`}>{jobId}</Link>, with its files.
      </p>
      {fix && (
        <p>
          The marked fields are the ones that its fix names: <Prose text={fix} />
        </p>
      )}
    </Note>
  );
}

function Sending() {
  const uploading = Object.values(useStore(progress)).some((state) => typeof state === "number");
  return (
    <div className="row" role="status">
      <Lock aria-hidden />
      <span className="muted">{uploading ? "Locked until the files are uploaded" : "Waiting for the server"}</span>
      {uploading && (
        <ActionButton look="end" onPress={stopUploads}>
          Stop
        </ActionButton>
      )}
    </div>
  );
}

function Form({ draft }: { draft: Draft }) {
  const { kind, origin } = draft;
  const state = useStore(submission);
  const { error, plan } = state.kind === kind ? state : { error: undefined, plan: undefined };
  const locked = !!state.busy;
  useClearOnReturn(error, dismiss);
  useEffect(() => {
    if (state.unseen && state.kind === kind && !state.href) submission.set({ ...state, unseen: false });
  }, [state, kind]);
  return (
    <form
      className="stack"
      // Enter in the search box is for searching.
      onKeyDown={(event) => {
        if (event.key === "Enter" && (event.target as Element).matches("[type=search]")) event.preventDefault();
      }}
      onSubmit={(event) => {
        event.preventDefault();
        void submit(kind);
      }}
    >
      {origin && <Origin origin={origin} />}
      <fieldset className="with-aside request" disabled={locked}>
        <div className="stack">
          <Files draft={draft} locked={locked} />
          {kind !== "suite" && (
            <SocPicker
              chosen={draft.socs}
              hint={kind === "run" ? "Only for a binary that names none, or several" : ""}
              onChange={(socs) => changeDraft(kind, { socs })}
            />
          )}
        </div>
        <div className="stack">
          <MainOptions draft={draft} />
        </div>
        <MoreOptions draft={draft} />
      </fieldset>
      {plan && (
        <Card title="Plan" note="Nothing was started">
          <div className="scroller" role="group" aria-label="The plan as a table" tabIndex={0}>
            <pre className="padded mono">{plan}</pre>
          </div>
        </Card>
      )}
      <div className="with-aside send">
        <div>
          <ErrorNote error={error} />
          {locked && <Sending />}
        </div>
        <button
          className="button primary large"
          disabled={locked}
          // The second click of a double one may come from the button that led here.
          onClick={(event) => event.detail > 1 && event.preventDefault()}
        >
          {kind !== "suite" ? "Submit job" : draft.values["dry-run"] ? "Show the plan" : "Submit batch"}
        </button>
      </div>
    </form>
  );
}

export function SubmitPage() {
  const view = useView();
  const kind = ALL_KINDS.find((each) => each === view.get("kind")) ?? "compile";
  const draft = useStore(drafts)[kind];
  const { busy } = useStore(submission);
  const maySubmit = useMay("submit");
  useEffect(() => {
    if (!view.get("soc")) return;
    if (!busy) changeDraft(kind, { socs: view.get("soc").split(",").filter(Boolean) });
    // A reload must not undo a later choice.
    view.set({ soc: "" });
  }, [view, kind, busy]);
  if (!maySubmit) {
    return (
      <Page title="Submit">
        <Note tone="warn" icon={Lock}>
          A viewer cannot submit jobs. Sign in with the token of a submitter or an admin.
        </Note>
      </Page>
    );
  }
  function clear() {
    dismiss();
    saveDraft(blankDraft(kind));
  }
  return (
    <Page
      title={KINDS[kind].title}
      about={KINDS[kind].about}
      actions={
        <>
          <Choice
            label="What to submit"
            value={kind}
            options={ALL_KINDS.map((value) => ({ value, label: KINDS[value].tab }))}
            onChange={(chosen) => view.set({ kind: chosen })}
          />
          <ActionButton disabled={busy} onPress={clear}>
            Clear the form
          </ActionButton>
        </>
      }
    >
      <Form key={kind} draft={draft} />
    </Page>
  );
}
