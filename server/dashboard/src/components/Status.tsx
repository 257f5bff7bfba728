// Every state has a word and a shape besides its colour.
import { Outcome, Verdict } from "@proto/batch";
import { DeviceState } from "@proto/device";
import { State } from "@proto/job";
import {
  Ban,
  CircleCheck,
  CircleDashed,
  CircleHelp,
  CirclePause,
  CirclePlus,
  CircleX,
  Equal,
  LoaderCircle,
  ShieldAlert,
  TrendingDown,
  TrendingUp,
  TriangleAlert,
  Unplug,
  Wrench,
  type LucideIcon,
} from "lucide-react";

export type Tone = "good" | "bad" | "warn" | "busy" | "quiet";

export interface Look {
  word: string;
  tone: Tone;
  icon: LucideIcon;
}

const look = (word: string, tone: Tone, icon: LucideIcon): Look => ({ word, tone, icon });
const UNKNOWN = look("Unknown", "quiet", CircleHelp);

export const STATES: Record<State, Look> = {
  [State.UNSPECIFIED]: UNKNOWN,
  [State.QUEUED]: look("Queued", "quiet", CircleDashed),
  [State.RUNNING]: look("Running", "busy", LoaderCircle),
  [State.SUCCEEDED]: look("Succeeded", "good", CircleCheck),
  [State.FAILED]: look("Failed", "bad", CircleX),
  [State.CANCELLED]: look("Cancelled", "quiet", Ban),
};

export const OUTCOMES: Record<Outcome, Look> = {
  [Outcome.UNSPECIFIED]: UNKNOWN,
  [Outcome.WAITING]: look("Waiting", "quiet", CircleDashed),
  [Outcome.RUNNING]: STATES[State.RUNNING],
  [Outcome.PASSED]: look("Passed", "good", CircleCheck),
  [Outcome.FAILED]: STATES[State.FAILED],
  [Outcome.UNMEASURED]: look("Unmeasured", "warn", CircleHelp),
};

export const VERDICTS: Record<Verdict, Look> = {
  [Verdict.UNSPECIFIED]: UNKNOWN,
  [Verdict.BETTER]: look("Better", "good", TrendingUp),
  [Verdict.SAME]: look("Same", "quiet", Equal),
  [Verdict.WORSE]: look("Worse", "bad", TrendingDown),
  [Verdict.NEWLY_FAILING]: look("Newly failing", "bad", CircleX),
  [Verdict.FIXED]: look("Fixed", "good", Wrench),
  [Verdict.NEW]: look("New", "busy", CirclePlus),
  [Verdict.TOO_LITTLE_DATA]: look("Too little data", "warn", CircleHelp),
};

export const DEVICE_STATES: Record<DeviceState, Look> = {
  [DeviceState.UNSPECIFIED]: UNKNOWN,
  [DeviceState.IDLE]: look("Idle", "good", CircleCheck),
  [DeviceState.BUSY]: look("Busy", "busy", LoaderCircle),
  [DeviceState.UNAVAILABLE]: look("Unavailable", "warn", TriangleAlert),
  [DeviceState.GONE]: look("Gone", "quiet", Unplug),
  [DeviceState.UNENROLLED]: look("Not enrolled", "quiet", CircleDashed),
  [DeviceState.DRAINED]: look("Drained", "warn", CirclePause),
  [DeviceState.QUARANTINED]: look("Quarantined", "bad", ShieldAlert),
};

interface Props {
  look: Look;
  /** `icon` keeps the word for screen readers and the tooltip. */
  as?: "plain" | "pill" | "icon";
}

export function Status({ look: { word, tone, icon: Icon }, as = "plain" }: Props) {
  return (
    <span className={`status ${as} tone-${tone}`} title={as === "icon" ? word : undefined}>
      <Icon aria-hidden />
      <span className={as === "icon" ? "unseen" : undefined}>{word}</span>
    </span>
  );
}

/** Goes beside every figure that no NPU produced. */
export function Emulated({ when = true }: { when?: boolean }) {
  if (!when) return null;
  return (
    <span className="tag emulated" title="From Qualcomm's x86 emulator, not from a real NPU">
      emulated
    </span>
  );
}

export function NotChecked({ when }: { when: boolean }) {
  if (!when) return null;
  return (
    <span className="tag tone-warn toned" title="Nothing was compared with the float model">
      not checked
    </span>
  );
}
