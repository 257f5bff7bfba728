#include "common/sandbox/failure.h"

#include <csignal>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "common/ids/ids.h"
#include "common/text/units.h"

namespace hexforge {
namespace {

std::optional<v1::Diagnosis> SignalFailure(int signal) {
  const char* name = signal > 0 ? sigabbrev_np(signal) : nullptr;
  if (name == nullptr) return std::nullopt;
  if (signal == SIGKILL || signal == SIGTERM) {
    return MakeDiagnosis(
        Cause::kStepKilled, absl::StrCat("The step was killed by SIG", name, " from outside, within its own limits."),
        "The host may have run out of memory: see its kernel log, and lower --slots or --step-memory.");
  }
  return MakeDiagnosis(Cause::kForLogToSay,
                       absl::StrCat("The step crashed with SIG", name, " (", sigdescr_np(signal), ")."), "");
}

std::optional<v1::Diagnosis> OutcomeFailure(const StepOutcome& outcome, const StepLimits& limits) {
  switch (outcome.ending) {
    case StepEnding::kMemoryLimit:
      return MakeDiagnosis(Cause::kMemoryLimitExceeded,
                           absl::StrCat("The step passed its memory limit of ", FormatBytes(limits.memory_bytes), "."),
                           "Raise --step-memory where the step runs, or use a smaller model or fewer samples.");
    case StepEnding::kTimeLimit:
      return MakeDiagnosis(Cause::kTimeLimitExceeded,
                           absl::StrCat("The step passed its time limit of ", absl::FormatDuration(limits.time), "."),
                           "Raise --step-timeout where the step runs, or use a smaller model or fewer samples.");
    case StepEnding::kProcessLimit:
      return MakeDiagnosis(Cause::kProcessLimitExceeded,
                           absl::StrCat("The step passed its limit of ", limits.processes, " processes and threads."),
                           "Remove the code in the model that starts them.");
    case StepEnding::kOutputLimit:
      return MakeDiagnosis(Cause::kOutputLimitExceeded,
                           absl::StrCat("The step passed its output limit of ", FormatBytes(limits.output_bytes),
                                        " in ", limits.output_files, " readable files."),
                           "Split the model, or use fewer samples.");
    case StepEnding::kExited:
      break;
  }
  return SignalFailure(outcome.exit_status - 128);
}

}  // namespace

std::optional<v1::Diagnosis> StepFailure(const absl::StatusOr<StepOutcome>& outcome, const Confinement& confinement) {
  std::optional<v1::Diagnosis> failure =
      outcome.ok() ? OutcomeFailure(*outcome, confinement.limits)
                   : MakeDiagnosis(Cause::kSandboxFailed,
                                   absl::StrCat("The step could not be run: ", outcome.status().message(), "."),
                                   "See the log of the worker or farm that took the step.");
  if (failure && confinement.on_log) confinement.on_log(absl::StrCat("\nhexforge: ", failure->summary(), "\n"));
  return failure;
}

}  // namespace hexforge
