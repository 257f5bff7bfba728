#include "server/regression/batch_update.h"

#include "common/ids/ids.h"
#include "common/text/units.h"
#include "server/jobs/job_table.h"
#include "server/jobs/reader.h"
#include "server/regression/baselines.h"
#include "server/regression/verdicts/comparison.h"
#include "server/regression/verdicts/gates.h"
#include "server/regression/verdicts/tally.h"
#include "server/scheduler/steps.h"

namespace hexforge {
namespace {

// Stands for a job that could not be had.
v1::Job MissingJob(const records::Cell& cell, const std::string& why) {
  v1::Job job;
  job.set_state(v1::STATE_FAILED);
  job.set_toolchain(cell.view().toolchain());
  *job.add_problems() = MakeDiagnosis(Cause::kJobMissing, why, "Run the suite again.");
  return job;
}

// When its models were submitted: a rerun has those of the batch that it reruns.
absl::Time ModelsTime(Transaction& tx, v1::Batch batch) {
  while (!batch.rerun_of().empty()) batch = LoadBatch(tx, batch.rerun_of()).view();
  return FromProto(batch.create_time());
}

// As the end of "It ...". Empty if nothing keeps an ended batch from being saved as the baseline that it names.
std::string WhyNotBaseline(Transaction& tx, const records::Batch& batch) {
  const v1::Batch& view = batch.view();
  if (view.state() == v1::STATE_CANCELLED || view.counts().unmeasured() > 0) return "is incomplete";
  // Otherwise the next run would be compared with the same fault, and pass.
  if (view.outcome() != v1::OUTCOME_PASSED) return "did not pass";
  const absl::StatusOr<v1::Baseline> saved = FindBaseline(tx, batch.project(), view.options().save_baseline());
  if (!saved.ok() || ModelsTime(tx, LoadBatch(tx, saved->batch_id()).view()) <= ModelsTime(tx, view)) return "";
  return absl::StrCat("has older models than the batch ", saved->batch_id());
}

}  // namespace

void BatchUpdate::Collect(int place) {
  records::Cell cell = LoadCell(tx_, id(), place);
  if (StageOf(cell) != CellStage::kHasJob) return;
  const absl::StatusOr<records::Job> job = FindJob(tx_, batch_.project(), CurrentJob(cell));
  if (job.ok() && IsLive(job->view().state())) return;
  const v1::Cell old = cell.view();
  TakeInJob(job.ok() ? job->view() : MissingJob(cell, "Its job was deleted before its result was read."), cell);
  SaveCell(tx_, batch_, old, cell);
}

void BatchUpdate::Start(const records::Cell& seen, absl::StatusOr<records::Job>& job) {
  records::Cell cell = LoadCell(tx_, id(), seen.view().index());
  if (StageOf(cell) != CellStage::kNeedsJob || cell.outcome_of_job() != seen.outcome_of_job()) return;
  const v1::Cell old = cell.view();
  v1::Cell& view = *cell.mutable_view();
  batch_.mutable_view()->set_state(v1::STATE_RUNNING);
  if (!view.has_start_time()) *view.mutable_start_time() = ToProto(tx_.Now());
  view.set_outcome(v1::OUTCOME_RUNNING);
  if (job.ok()) {
    jobs_.Accept(tx_, *job);
    *(view.job_id().empty() ? view.mutable_job_id() : view.mutable_confirmation_job_id()) = job->view().id();
    if (!IsLive(job->view().state())) TakeInJob(job->view(), cell);
  } else {
    TakeInJob(MissingJob(cell, absl::StrCat("Its job could not start: ", job.status().message(), ".")), cell);
  }
  SaveCell(tx_, batch_, old, cell);
}

void BatchUpdate::TakeInJob(const v1::Job& job, records::Cell& cell) {
  const records::Entry entry = LoadEntry(tx_, id(), cell.entry());
  const v1::BatchOptions& options = batch_.view().options();
  v1::Cell& view = *cell.mutable_view();
  if (cell.outcome_of_job() != v1::OUTCOME_UNSPECIFIED) {
    view.set_outcome(cell.outcome_of_job());
    cell.clear_outcome_of_job();
    ConfirmSlowdown(entry, job, cell);
  } else {
    TakeResult(entry, job, cell);
    const bool suspect = !options.baseline().empty() && CompareWithBaseline(entry, batch_.timed_cells(), cell);
    if (suspect || !options.save_baseline().empty()) Pin(tx_, batch_.project(), cell.artifacts(), BatchHolder(id()));
    if (suspect) {
      cell.set_outcome_of_job(view.outcome());
      view.set_outcome(v1::OUTCOME_RUNNING);
      return;
    }
    if (view.summary().empty() && job.state() == v1::STATE_CANCELLED) AddToSummary("Its job was cancelled.", view);
  }
  *view.mutable_end_time() = ToProto(tx_.Now());
}

void BatchUpdate::Cancel() {
  cancelled_ = true;
  CutShort("The batch was cancelled");
}

void BatchUpdate::TimeOut() {
  batch_.mutable_view()->set_timed_out(true);
  CutShort("The batch timed out");
}

void BatchUpdate::CutShort(const std::string& why) {
  for (records::Cell& cell : RunningCells(tx_, id())) {
    const v1::Cell old = cell.view();
    // A job that has just ended may yet leave a slowdown to confirm.
    while (StageOf(cell) != CellStage::kEnded && tx_.status().ok()) {
      const absl::StatusOr<records::Job> live = FindJob(tx_, batch_.project(), CurrentJob(cell));
      const std::string waiting = live.ok() ? Snapshot(tx_, *live).waiting_reason() : "";
      const absl::StatusOr<v1::Job> job = jobs_.Cancel(tx_, batch_.project(), CurrentJob(cell));
      if (live.ok() && IsLive(live->view().state())) {
        AddToSummary(why + (waiting.empty() ? " while it ran." : " while it waited: " + waiting + "."),
                     *cell.mutable_view());
      }
      TakeInJob(job.ok() ? *job : MissingJob(cell, why + "."), cell);
    }
    SaveCell(tx_, batch_, old, cell);
  }
  EndWaitingCells(tx_, batch_);
}

v1::Batch BatchUpdate::Finish() && {
  const v1::CellCounts& counts = batch_.view().counts();
  if (counts.waiting() + counts.running() == 0) End();
  SaveBatch(tx_, batch_);
  return batch_.view();
}

void BatchUpdate::End() {
  v1::Batch& view = *batch_.mutable_view();
  view.set_outcome(OutcomeOf(view.counts()));
  const bool passed = view.outcome() == v1::OUTCOME_PASSED;
  // What is cut short after its last job has ended lacks nothing.
  if (passed) view.clear_timed_out();
  view.set_state(passed ? v1::STATE_SUCCEEDED : cancelled_ ? v1::STATE_CANCELLED : v1::STATE_FAILED);
  *view.mutable_end_time() = ToProto(tx_.Now());
  if (const std::string& name = view.options().save_baseline(); !name.empty()) {
    const std::string why_not = WhyNotBaseline(tx_, batch_);
    if (why_not.empty()) {
      StoreBaseline(tx_, name, batch_, {ArtifactsOf(AllCells(tx_, id())), batch_.lost_binaries()});
      AddNotice(Notice::kBaselineSaved, absl::StrCat("It is now the baseline ", name, "."), view);
    } else {
      AddNotice(Notice::kBaselineNotSaved,
                absl::StrCat("It ", why_not, ", so it was not saved as the baseline ", name,
                             ". `hexforge baselines --save NAME --from ", id(), "` saves it as it is."),
                view);
    }
  }
  Unpin(tx_, BatchHolder(id()));
}

}  // namespace hexforge
