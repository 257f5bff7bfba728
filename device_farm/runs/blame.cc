#include "device_farm/runs/blame.h"

#include <cstring>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/ids/ids.h"
#include "common/qnn/diagnosis/diagnose.h"

namespace hexforge {
namespace {

constexpr char kMendKit[] =
    "Check that the kit was built for the device's ABI and for the toolchain's ExecuTorch, and has every library that "
    "the log names: add one with `hexforge-farm kit --update --add FILE`.";

// Shells and glibc's loader say so by their status. Android's linker and the flag parsers exit with 1.
bool DidNotStart(const Ending& ending, absl::string_view log) {
  constexpr const char* kSigns[] = {"CANNOT LINK EXECUTABLE", "ERROR: unknown command line flag"};
  const auto is_logged = [&](const char* sign) { return absl::StrContains(log, sign); };
  return ending.exit_status == 126 || ending.exit_status == 127 ||
         (ending.exit_status == 1 && absl::c_any_of(kSigns, is_logged));
}

v1::Diagnosis BlameEnding(const Ending& ending, absl::string_view log) {
  if (ending.passed_limit) return *ending.passed_limit;
  if (DidNotStart(ending, log)) {
    return MakeDiagnosis(Cause::kRunnerCannotStart, "The kit's runner cannot start on the device.", kMendKit);
  }
  constexpr char kFix[] = "Read the step's log, and check that the kit is as new as the binary's toolchain.";
  const char* signal = ending.exit_status > 128 ? sigabbrev_np(ending.exit_status - 128) : nullptr;
  if (signal != nullptr) {
    return MakeDiagnosis(Cause::kProcessCrashed, absl::StrCat("The runner died of SIG", signal, " on this binary."),
                         kFix);
  }
  return MakeDiagnosis(Cause::kRunnerFailed,
                       absl::StrCat("The runner failed on this binary, with exit status ", ending.exit_status, "."),
                       kFix);
}

}  // namespace

v1::Diagnosis BlameDevice(const absl::Status& trouble) {
  const std::string summary = absl::StrCat("The device failed: ", trouble.message());
  if (absl::IsResourceExhausted(trouble)) {
    return MakeDiagnosis(Cause::kDeviceFull, summary, "Make that room, or use another device.");
  }
  if (absl::IsUnavailable(trouble) || absl::IsDeadlineExceeded(trouble)) {
    return MakeDiagnosis(Cause::kDeviceLost, summary, "Check its cable and its state in `hexforge devices`.");
  }
  return MakeDiagnosis(Cause::kDeviceFailed, summary, "See `hexforge devices` and the farm's log.");
}

v1::Diagnosis BlamePlan(const absl::Status& trouble) {
  const std::string summary = absl::StrCat("The binary cannot be run: ", trouble.message());
  if (absl::IsInvalidArgument(trouble)) {
    return MakeDiagnosis(Cause::kBadRun, summary, "Give a binary and a reference that belong to one model.");
  }
  return MakeDiagnosis(Cause::kWorkFolderFailed, summary, "Check the farm's work folder.");
}

v1::Diagnosis BlameStandIn(v1::ModelFormat format, const RunnerProgram& runner, const absl::Status& trouble) {
  const std::string summary = absl::StrCat("The device's kit has ", runner.name,
                                           ", which runs only this binary's context, but ", trouble.message(), ".");
  if (!runner.takes_wrapper) {
    return MakeDiagnosis(Cause::kNeedsOnnxRuntime, summary,
                         "Add ONNX Runtime to the kit with `hexforge kit`, or run it with --on emulator.");
  }
  if (format == v1::MODEL_FORMAT_TFLITE) {
    return MakeDiagnosis(Cause::kNotRunnable, summary,
                         "No kit has LiteRT. Compile it with the default check, or run it with --qnn-version: a "
                         "worker's emulator runs every part.");
  }
  return MakeDiagnosis(Cause::kNeedsExecutorch, summary,
                       "Run it with --on emulator, compile the model from ONNX, or for a phone build ExecuTorch's "
                       "runner with `hexforge-farm kit --update --executorch DIR`.");
}

v1::Diagnosis BlameUnfitness(absl::string_view reason) {
  return MakeDiagnosis(
      Cause::kDeviceUnfit,
      absl::StrCat("The device did not become fit to measure within the step's time limit: ", reason, "."),
      "Let it cool or charge, or widen its limits.");
}

std::optional<v1::Diagnosis> BlameRunner(const Ending& ending, absl::string_view log) {
  if (!ending.passed_limit && ending.exit_status == 0) return std::nullopt;
  const v1::Diagnosis by_ending = BlameEnding(ending, log);
  v1::Diagnosis by_log = DiagnoseFailure(log);
  const bool explained = by_log.cause() != Cause::kUnknown;
  // The usual advice is for a PC.
  if (by_log.cause() == Cause::kHostLibraryMissing) by_log.set_fix(kMendKit);
  if (explained && by_log.fault() == v1::FAULT_MACHINE) return by_log;
  if (explained && !ending.passed_limit && by_ending.fault() == v1::FAULT_MODEL) {
    by_log.set_fault(v1::FAULT_MODEL);
    return by_log;
  }
  // The log's evidence stays.
  by_log.MergeFrom(by_ending);
  return by_log;
}

std::optional<v1::Diagnosis> BlameOutputs(const std::vector<ExpectedOutput>& expected, const FileSizes& found) {
  for (const ExpectedOutput& output : expected) {
    const auto file = found.find(output.name);
    if (file != found.end() && file->second == output.size_bytes) continue;
    if (file != found.end() && file->second > 0 && output.golden.empty()) continue;
    if (found.empty() || output.golden.empty() || (file != found.end() && file->second == 0)) {
      return MakeDiagnosis(Cause::kOutputsMissing,
                           absl::StrCat("The runner exited 0, but did not write ", output.name, "."),
                           "Check the device's free space, and the kit's runner with `hexforge-farm doctor`.");
    }
    return MakeDiagnosis(
        Cause::kOutputMismatch,
        absl::StrCat("The float model gives ", output.size_bytes, " bytes as output ", output.index,
                     ", but the binary gives ", file == found.end() ? "none" : absl::StrCat(file->second), "."),
        "Check the binary's outputs with `hexforge inspect`: their shapes and types must be the model's.");
  }
  return std::nullopt;
}

}  // namespace hexforge
