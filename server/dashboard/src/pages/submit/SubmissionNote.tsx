import { CircleCheck, TriangleAlert } from "lucide-react";
import { Link } from "wouter";
import { useStore } from "../../api/store";
import { Note, Prose } from "../../components/Feedback";
import { formHref } from "./kinds";
import { dismiss, submission } from "./submission";

/** For every other view: how the submission that the user has left stands. */
export function SubmissionNote() {
  const { kind, busy, unseen, href, error } = useStore(submission);
  const form = <Link href={formHref(kind)}>Back to the form</Link>;
  if (busy) {
    return (
      <Note tone="warn" icon={TriangleAlert}>
        <p>Your files are still being uploaded. Keep this tab open, or nothing will be submitted. {form}</p>
      </Note>
    );
  }
  if (!unseen) return null;
  if (error) {
    return (
      <Note tone="bad">
        <p>
          Your submission failed. <Prose text={error.message} /> {form}
        </p>
      </Note>
    );
  }
  return (
    <Note tone="good" icon={CircleCheck}>
      {href ? (
        <p>
          Your submission was accepted.{" "}
          <Link href={href} onClick={dismiss}>
            Open it
          </Link>
        </p>
      ) : (
        <p>The plan of your suite is ready. {form}</p>
      )}
    </Note>
  );
}
