// The buttons that open a job in the form.
import type { Job } from "@proto/job";
import { Pencil } from "lucide-react";
import type { ReactNode } from "react";
import { useLocation } from "wouter";
import { useMay } from "../../api/session";
import { useStore } from "../../api/store";
import { ActionButton } from "../../components/Controls";
import { Prose } from "../../components/Feedback";
import { saveDraft, type Draft } from "./draft";
import { offersOf } from "./fixes";
import { draftOf } from "./fromJob";
import { formHref } from "./kinds";
import { dismiss, submission } from "./submission";

function OpenInForm({ draft, look, children }: { draft: () => Draft; look: string; children: ReactNode }) {
  const [, navigate] = useLocation();
  const { busy } = useStore(submission);
  function open() {
    const copy = draft();
    dismiss();
    saveDraft(copy);
    navigate(formHref(copy.kind));
  }
  return (
    <ActionButton look={look} disabled={busy} onPress={open}>
      {children}
    </ActionButton>
  );
}

export function EditButton({ job }: { job: Job }) {
  return (
    <OpenInForm look="primary" draft={() => draftOf(job)}>
      <Pencil aria-hidden /> Edit and resubmit
    </OpenInForm>
  );
}

export function FixButtons({ job, fix }: { job: Job; fix: string }) {
  const offers = useMay("submit") ? offersOf(fix, draftOf(job)) : [];
  if (offers.length === 0) return null;
  return (
    <div className="row">
      {offers.map(({ title, draft }) => (
        <OpenInForm key={title} look="long" draft={() => draft}>
          <span>
            <Prose text={title} />
          </span>
        </OpenInForm>
      ))}
    </div>
  );
}
