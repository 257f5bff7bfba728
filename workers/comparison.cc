#include "workers/comparison.h"

#include "common/os/status.h"
#include "common/qnn/accuracy/accuracy_meter.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<AccuracyMeter> Measure(const Attempt& attempt, int run_number, int index) {
  const v1::BinaryRun& run = attempt.lease.task().run().runs(run_number);
  HF_ASSIGN_OR_RETURN(AccuracyMeter meter,
                      AccuracyMeter::Create(run.reference(), index, attempt.inputs / run.reference_folder()));
  for (int sample = 0; sample < run.reference().samples(); ++sample) {
    if (attempt.stop.stop_requested()) return absl::CancelledError("stopped");
    const std::string ending = absl::StrCat("_", sample, "_", index, ".raw");
    const fs::path output = attempt.outputs / absl::StrCat("output_", run_number, ending);
    // A link would lead out of the sandbox.
    if (std::error_code error; !fs::is_regular_file(fs::symlink_status(output, error))) {
      return absl::NotFoundError(absl::StrCat("it did not write ", output.filename().string()));
    }
    HF_RETURN_IF_ERROR(meter.AddFiles(attempt.inputs / run.reference_folder() / ("golden" + ending), output));
  }
  return meter;
}

}  // namespace

absl::StatusOr<v1::Validation> CompareOutputs(const Attempt& attempt) {
  attempt.set_stage("comparing outputs");
  const v1::RunTask& task = attempt.lease.task().run();
  v1::Validation validation;
  validation.set_device(task.simulated() ? "cpu" : "emulator");
  validation.set_emulated(true);
  for (int number = 0; number < task.runs_size(); ++number) {
    const v1::BinaryRun& run = task.runs(number);
    CountSamples(run.reference(), validation);
    for (int index = 0; !run.reference().inputs_only() && index < run.reference().outputs_size(); ++index) {
      HF_ASSIGN_OR_RETURN(const AccuracyMeter meter, Measure(attempt, number, index));
      meter.AddResult(run.graph(), validation);
    }
  }
  return validation;
}

}  // namespace hexforge
