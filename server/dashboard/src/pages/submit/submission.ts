// Sending a draft. It goes on while the user looks at other views.
import { BatchService } from "@proto/batch_service";
import { FleetService } from "@proto/fleet_service";
import { JobService } from "@proto/job_service";
import { navigate } from "wouter/use-browser-location";
import { callOnce } from "../../api/action";
import { noticeFailure } from "../../api/queries";
import { call, stream } from "../../api/rpc";
import { createStore } from "../../api/store";
import { placesOf } from "../../text/devices";
import { batchOf } from "./batchRequest";
import { drafts, saveDraft, type Draft, type Kind } from "./draft";
import { sortPastedFlags } from "./flags";
import { jobOf } from "./jobRequest";
import { isUploading, store } from "./uploads";
import { Values } from "./values";

interface Result {
  /** Of the job or batch that was accepted. */
  href?: string;
  /** What a dry run would do, as a table. */
  plan?: string;
  error?: Error;
}

interface Submission extends Result {
  kind?: Kind;
  busy?: boolean;
  /** It ended while another view was shown. */
  unseen?: boolean;
}

export const submission = createStore<Submission>({});

export const dismiss = () => {
  if (!submission.get().busy) submission.set({});
};

/** The server would let the job wait for such a device to appear. */
async function checkPlace(place?: string) {
  if (!place) return;
  const places = placesOf((await call(FleetService.method.listDevices, {})).devices);
  if (places.includes(place) || /^(hardware|emulator)$/i.test(place)) return;
  throw new Error(`Where: no device has the serial or label “${place}”. It can be ${places.join(", ")}.`);
}

async function sendJob(draft: Draft): Promise<Result> {
  // A mistake is told before any wait for an upload.
  jobOf(draft);
  await checkPlace(new Values(draft).text("on"));
  const files = await store(draft.files);
  const { job } = await callOnce(JobService.method.submitJob, { job: jobOf({ ...draft, files }) });
  return { href: `/jobs/${job?.id ?? ""}` };
}

async function sendBatch(draft: Draft): Promise<Result> {
  const request = await batchOf(draft);
  if (new Values(draft).ticked("dry-run")) {
    let plan = "";
    for await (const { text } of stream(BatchService.method.planBatch, request)) plan += text;
    return { plan };
  }
  const { batch } = await callOnce(BatchService.method.submitBatch, request);
  return { href: `/batches/${batch?.id ?? ""}` };
}

async function send(kind: Kind): Promise<Result> {
  const draft = sortPastedFlags(drafts.get()[kind]);
  saveDraft(draft);
  const unclear = draft.files.find(({ role }) => !role);
  if (unclear) throw new Error(`Say what ${unclear.name} is for: choose its role.`);
  return kind === "suite" ? sendBatch(draft) : sendJob(draft);
}

export async function submit(kind: Kind) {
  if (submission.get().busy) return;
  submission.set({ kind, busy: true });
  const result = await send(kind).catch((error: unknown): Result => {
    noticeFailure(error as Error);
    return { error: error as Error };
  });
  const unseen = location.pathname !== "/submit";
  submission.set({ kind, unseen, ...result });
  if (result.href && !unseen) navigate(result.href);
}

addEventListener("beforeunload", (event) => {
  if (submission.get().busy === true || isUploading()) event.preventDefault();
});
