#include "workers/executor.h"

#include <algorithm>

#include "common/os/log.h"
#include "common/os/status.h"
#include "common/sandbox/failure.h"
#include "common/text/json.h"
#include "common/text/printable.h"
#include "google/protobuf/wrappers.pb.h"
#include "workers/comparison.h"
#include "workers/shared_work.h"
#include "workers/step_report.h"

namespace hexforge {
namespace {

std::string JsonString(const std::string& text) {
  google::protobuf::StringValue value;
  value.set_value(text);
  return ToJson(value);
}

// What serve.py reads from a step's stdin.
std::string Request(const Attempt& attempt, int threads, bool again) {
  return absl::StrCat(R"({"task": )", ToJson(attempt.lease.task()), R"(, "inputs": )", JsonString(attempt.inputs),
                      R"(, "outputs": )", JsonString(attempt.outputs), R"(, "threads": )", threads,
                      again ? R"(, "again": true})" : "}");
}

absl::StatusOr<StepOutcome> Run(const StepExecutor& executor, const Attempt& attempt, Confinement confinement) {
  const auto found = std::ranges::find_if(executor.fork_servers, [&](const std::unique_ptr<ForkServer>& server) {
    return server->toolchain().fingerprint() == attempt.lease.toolchain_fingerprint();
  });
  if (found == executor.fork_servers.end()) return absl::NotFoundError("this worker lacks the step's toolchain");
  ForkServer& server = **found;
  const absl::Status revived = server.Revive(attempt.stop);
  if (absl::IsFailedPrecondition(revived) && executor.on_toolchain_lost) executor.on_toolchain_lost(revived);
  HF_RETURN_IF_ERROR(revived);
  confinement.read_only.insert(confinement.read_only.end(), server.paths().begin(), server.paths().end());
  return executor.sandbox.RunForked([&](const Fd& control) { return server.Fork(control); }, confinement);
}

absl::StatusOr<v1::TaskResult> ResultOf(const StepReport& report, const Attempt& attempt) {
  HF_ASSIGN_OR_RETURN(v1::TaskResult result, report.Result(attempt.lease.task()));
  if (!result.has_validation()) return result;
  // The outputs have served once they are measured.
  const auto& runs = attempt.lease.task().run().runs();
  if (runs.empty() || !runs[0].reference().inputs_only()) result.clear_files();
  HF_ASSIGN_OR_RETURN(*result.mutable_validation(), CompareOutputs(attempt));
  return result;
}

// With `again`, the toolchain takes none of its shortcuts.
v1::TaskResult Try(const StepExecutor& executor, const Attempt& attempt, bool again) {
  StepReport report(attempt.set_stage);
  const Confinement confinement{
      .read_only = {attempt.inputs},
      .writable = {attempt.outputs},
      .limits = executor.limits,
      .input = Request(attempt, executor.threads, again),
      .on_log = attempt.log,
      .on_report = [&](absl::string_view piece) { report.Add(piece); },
      .stop = attempt.stop,
  };
  const absl::StatusOr<StepOutcome> outcome = Run(executor, attempt, confinement);
  if (!outcome.ok() && !attempt.stop.stop_requested()) {
    LogError("cannot run step ", attempt.lease.step_id(), ": ", outcome.status().message());
  }
  v1::TaskResult failed;
  if (std::optional<v1::Diagnosis> failure = StepFailure(outcome, confinement)) {
    // Of these failures only a crash has no cause. A shortcut may be to blame, but checks and conversions take none.
    const v1::Task& task = attempt.lease.task();
    const bool checks = task.has_convert() || task.has_run() || task.has_llm_generate() || task.has_llm_perplexity();
    if (failure->cause().empty() && !checks && !again) return Try(executor, attempt, true);
    *failed.mutable_failure() = *std::move(failure);
    return failed;
  }
  absl::StatusOr<v1::TaskResult> result = ResultOf(report, attempt);
  if (result.ok()) return *std::move(result);
  failed.mutable_failure()->set_fault(v1::FAULT_MODEL);
  failed.mutable_failure()->set_summary(absl::StrCat("The step exited with status ", outcome->exit_status,
                                                     " and no usable result: ", Printable(result.status().message()),
                                                     "."));
  attempt.log(absl::StrCat("\nhexforge: ", failed.failure().summary(), "\n"));
  return failed;
}

}  // namespace

v1::TaskResult StepExecutor::operator()(const Attempt& attempt) const {
  Attempt sharing = attempt;
  *sharing.lease.mutable_task() = ShareWork(attempt);
  return Try(*this, sharing, false);
}

}  // namespace hexforge
