import type { Batch } from "@proto/batch";
import { BatchService } from "@proto/batch_service";
import { Link } from "wouter";
import { useRpc } from "../../api/queries";
import { Note } from "../../components/Feedback";

/** A batch keeps this notice for ever, so the page says how it stands now in its place. */
export const SAVED_NOTICE = "baseline_saved";

export function useBaselines() {
  return useRpc(BatchService.method.listBaselines, { pageSize: 1000 }, { live: true }).data?.baselines;
}

export function BaselineNote({ batch: { id, options, notices, baselineBatchId } }: { batch: Batch }) {
  const baselines = useBaselines();
  if (!baselines) return null;
  const holderOf = (name?: string) => baselines.find((baseline) => baseline.name === name)?.batchId;
  const since = (name?: string) => {
    const holder = holderOf(name);
    if (!holder) return "has since been deleted";
    return (
      <>
        has since been replaced by <Link href={`/batches/${holder}`}>{holder}</Link>
      </>
    );
  };
  const own = baselines.filter(({ batchId }) => batchId === id).map(({ name }) => name);
  const wasReplaced = notices.some((notice) => notice.id === SAVED_NOTICE) && holderOf(options?.saveBaseline) !== id;
  const hasMoved = !!baselineBatchId && ![id, baselineBatchId].includes(holderOf(options?.baseline) ?? "");
  if (own.length === 0 && !wasReplaced && !hasMoved) return null;
  return (
    <Note>
      {own.length > 0 && <p>It is the baseline {own.join(" and ")}.</p>}
      {wasReplaced && (
        <p>
          It was the baseline {options?.saveBaseline}, which {since(options?.saveBaseline)}.
        </p>
      )}
      {hasMoved && (
        <p>
          It was compared with the baseline {options?.baseline}, which {since(options?.baseline)}.
        </p>
      )}
    </Note>
  );
}
