#include "server/scheduler/failure.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "common/ids/ids.h"
#include "common/qnn/binaries/runtime.h"
#include "common/qnn/diagnosis/diagnose.h"
#include "common/qnn/models/source_format.h"

namespace hexforge {

v1::Diagnosis DiagnoseAttempt(const v1::Diagnosis& reported, absl::string_view log) {
  v1::Diagnosis diagnosis = reported.cause().empty() ? DiagnoseFailure(log) : reported;
  if (diagnosis.cause() == Cause::kUnknown && !reported.summary().empty()) diagnosis.set_summary(reported.summary());
  // A holder that blames its machine has seen what no log shows; one that blames the model has only seen it fail.
  if (reported.fault() == v1::FAULT_MACHINE || diagnosis.fault() == v1::FAULT_UNSPECIFIED) {
    diagnosis.set_fault(reported.fault() == v1::FAULT_UNSPECIFIED ? v1::FAULT_MODEL : reported.fault());
  }
  return diagnosis;
}

std::optional<v1::Diagnosis> FindFlaw(const v1::Task& task, const v1::TaskResult& result) {
  const auto has_file = [&](const std::string& name) {
    return absl::c_any_of(result.files(), [&](const v1::File& file) { return file.name() == name; });
  };
  // Where each graph has a file of its own, the report names them.
  const auto has_binary = [&] {
    return has_file(task.compile().graphs_size() > 1 ? result.compile().binary()
                                                     : BinaryName(task.compile().graphs(0).format()));
  };
  std::string lacks;
  if (task.has_quantize() && !has_file(QuantizedModelName(task.quantize().graph().format()))) {
    lacks = "the quantized model";
  } else if (task.has_compile() && !(result.has_compile() && has_binary())) {
    lacks = "the binary or its report";
  } else if (task.has_reference() &&
             (result.reference().samples() < 1 ||
              (result.reference().outputs().empty() && !task.reference().graph().model().empty()))) {
    lacks = "the float model's outputs";
  } else if (task.has_run() && !task.run().runs(0).reference().inputs_only() && result.validation().outputs().empty()) {
    lacks = "the accuracy of any output";
  } else if (task.has_llm_generate() && !result.has_generation()) {
    lacks = "the model's answer";
  } else {
    return std::nullopt;
  }
  return MakeDiagnosis(Cause::kIncompleteResult, absl::StrCat("The step ended without ", lacks, "."),
                       "Check that the worker or farm is of the same release as the server.");
}

bool IsInconclusive(const v1::Diagnosis& diagnosis) {
  constexpr Cause kCauses[] = {
      Cause::kContextBinarySdkMismatch, Cause::kDeadlineExceeded,  Cause::kDeviceTooSmall, Cause::kEmulatorUnsupported,
      Cause::kMemoryLimitExceeded,      Cause::kTimeLimitExceeded, Cause::kWorkerTooSmall};
  return diagnosis.fault() == v1::FAULT_MACHINE || absl::c_linear_search(kCauses, diagnosis.cause());
}

v1::Diagnosis LeaseLost(const std::string& summary) {
  return MakeDiagnosis(
      Cause::kLeaseLost, summary + ".",
      "Look in that machine's log for a crash, a lack of memory or a network fault, then submit again.");
}

}  // namespace hexforge
