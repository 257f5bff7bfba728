import { FleetService } from "@proto/fleet_service";
import { JobService } from "@proto/job_service";
import { useMutation } from "@tanstack/react-query";
import { Lock } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { useLocation } from "wouter";
import { upload } from "../../api/files";
import { useRpc } from "../../api/queries";
import { call, newRequestId } from "../../api/rpc";
import { useSession } from "../../api/session";
import { ErrorNote, Note } from "../../components/Feedback";
import { Card, Page } from "../../components/Page";
import { useView } from "../../components/view";
import { bytes } from "../../text/units";
import { Files } from "./Files";
import { AUTO, BLANK, buildJob, CHECKS, needsStandIn, STAND_INS, TUNE, type Check, type Form } from "./request";
import { SocPicker } from "./SocPicker";

type FieldOf<T> = { [Name in keyof Form]: Form[Name] extends T ? Name : never }[keyof Form];

function Options({ form, change }: { form: Form; change: (changes: Partial<Form>) => void }) {
  const { toolchains = [], defaultToolchain } =
    useRpc(FleetService.method.listToolchains, {}, { live: true }).data ?? {};
  const toolchain = toolchains.find(({ name }) => name === (form.toolchain || defaultToolchain));
  const precisions = [...new Set(toolchain?.compilers.flatMap((compiler) => compiler.precisions))];
  const tick = (field: FieldOf<boolean>, label: string) => (
    <label className="tick">
      <input type="checkbox" checked={form[field]} onChange={({ target }) => change({ [field]: target.checked })} />{" "}
      {label}
    </label>
  );
  const text = (field: FieldOf<string>, label: string, placeholder: string) => (
    <label className="field">
      <span>{label}</span>
      <input
        value={form[field]}
        placeholder={placeholder}
        spellCheck={false}
        onChange={({ target }) => change({ [field]: target.value })}
      />
    </label>
  );
  const select = (field: FieldOf<string>, label: string, fallback: string, choices: string[]) => (
    <label className="field">
      <span>{label}</span>
      <select value={form[field]} onChange={({ target }) => change({ [field]: target.value })}>
        <option value="">{fallback}</option>
        {choices.map((choice) => (
          <option key={choice}>{choice}</option>
        ))}
      </select>
    </label>
  );
  return (
    <>
      <Card title="Compile">
        <div className="padded fields">
          {select("precision", "Precision", "fp16, or as it is quantized", [...precisions, AUTO, TUNE])}
          {needsStandIn(form) &&
            select(
              "standIn",
              "Without calibration samples, take ranges from",
              "nothing: refuse the job",
              Object.keys(STAND_INS),
            )}
          {toolchains.length > 1 &&
            select(
              "toolchain",
              "Toolchain",
              "The default",
              toolchains.map(({ name }) => name),
            )}
          {text("shapes", "Shapes of dynamic inputs", "x=1x3x224x224 mask=1x128")}
          {tick("requireNpu", "Fail if an operator falls back to the CPU")}
          {tick("noCache", "Run every step anew")}
        </div>
      </Card>
      <Card title="Check">
        <div className="padded fields">
          <label className="field">
            <span>Against the float model</span>
            <select value={form.check} onChange={({ target }) => change({ check: target.value as Check })}>
              {Object.entries(CHECKS).map(([value, title]) => (
                <option key={value} value={value}>
                  {title}
                </option>
              ))}
            </select>
          </label>
          {form.check === "device" && text("on", "Where", "hardware, emulator, a label or a serial")}
          {form.check === "device" && tick("profile", "Profile it (latency needs hardware)")}
          <fieldset className="fields" disabled={form.check === "none"}>
            {text("gate", "Least SQNR in dB", "25 for fp16, 20 when quantized")}
            {text("agreement", "Least agreement in percent", "95 for fp16, 90 when quantized")}
            {text("cosine", "Least cosine", "for embeddings, such as 0.999")}
            {text("drop", "Largest drop in accuracy, in points", "needs samples with labels")}
            {tick("debugAccuracy", "If it misses the gate, compare every layer")}
          </fieldset>
        </div>
      </Card>
    </>
  );
}

export function SubmitPage() {
  const view = useView();
  const [, navigate] = useLocation();
  const isViewer = useSession().data?.role === "viewer";
  const [form, setForm] = useState({ ...BLANK, socs: view.get("soc").split(",").filter(Boolean) });
  const [sent, setSent] = useState(0);
  const uploads = useRef<AbortController>(null);
  useEffect(() => () => uploads.current?.abort(), []);
  const submit = useMutation({
    mutationFn: async () => {
      const { signal } = (uploads.current = new AbortController());
      let done = 0;
      setSent(0);
      const job = await buildJob(form, async (file) => {
        const stored = await upload(file, (part) => setSent(done + part), signal);
        done += file.size;
        return stored;
      });
      return call(JobService.method.submitJob, { job, requestId: newRequestId() });
    },
  });
  const change = (changes: Partial<Form>) => setForm((old) => ({ ...old, ...changes }));
  const total = form.files.reduce((sum, { file }) => sum + file.size, 0);
  return (
    <Page title="Submit a model" about="Compiles it for each SoC, and checks each binary against the float model.">
      {isViewer && (
        <Note tone="warn" icon={Lock}>
          A viewer cannot submit jobs. Sign in with the token of a submitter or an admin.
        </Note>
      )}
      <form
        className="with-aside"
        // Enter in the search box is for searching.
        onKeyDown={(event) => {
          if (event.key === "Enter" && (event.target as Element).matches("[type=search]")) event.preventDefault();
        }}
        onSubmit={(event) => {
          event.preventDefault();
          submit.mutate(undefined, { onSuccess: ({ job }) => navigate(`/jobs/${job?.id ?? ""}`) });
        }}
      >
        <div className="stack">
          <Files files={form.files} onChange={(files) => change({ files })} />
          <SocPicker chosen={form.socs} onChange={(socs) => change({ socs })} />
        </div>
        <div className="stack">
          <Options form={form} change={change} />
          <ErrorNote error={submit.error} />
          {submit.isPending && (
            <div className="upload">
              <progress aria-label="Upload" value={sent} max={total} />
              <span className="muted">{sent < total ? `${bytes(sent)} of ${bytes(total)}` : "Checking the model"}</span>
              <button
                type="button"
                className="button"
                disabled={sent >= total}
                onClick={() => uploads.current?.abort()}
              >
                Stop
              </button>
            </div>
          )}
          <button className="button primary large" disabled={submit.isPending || isViewer}>
            Submit job
          </button>
        </div>
      </form>
    </Page>
  );
}
