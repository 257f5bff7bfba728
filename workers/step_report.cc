#include "workers/step_report.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "common/os/file.h"
#include "common/os/status.h"
#include "common/text/json.h"
#include "common/text/printable.h"
#include "common/text/units.h"

namespace hexforge {
namespace {

using google::protobuf::FieldDescriptor;

// With a digest added to each file, a result still fits one message to the server.
constexpr size_t kMaxLineBytes = 2 << 20;
// A reference's tensors, and its labels.
constexpr int kMaxFiles = 20'001;
constexpr size_t kMaxStageBytes = 200;
constexpr size_t kMaxTextBytes = 4096;
constexpr size_t kMaxCauseBytes = 64;

void MakePrintable(google::protobuf::Message& message) {
  const google::protobuf::Reflection& fields = *message.GetReflection();
  std::vector<const FieldDescriptor*> present;
  fields.ListFields(message, &present);
  for (const FieldDescriptor* field : present) {
    const bool is_text = field->type() == FieldDescriptor::TYPE_STRING;
    if (!is_text && field->type() != FieldDescriptor::TYPE_MESSAGE) continue;
    if (field->is_repeated()) {
      for (int i = 0; i < fields.FieldSize(message, field); ++i) {
        is_text ? fields.SetRepeatedString(&message, field, i,
                                           Printable(fields.GetRepeatedString(message, field, i), kMaxTextBytes))
                : MakePrintable(*fields.MutableRepeatedMessage(&message, field, i));
      }
    } else if (is_text) {
      fields.SetString(&message, field, Printable(fields.GetString(message, field), kMaxTextBytes));
    } else {
      MakePrintable(*fields.MutableMessage(&message, field));
    }
  }
}

void CleanFailure(v1::Diagnosis& failure) {
  if (failure.fault() != v1::FAULT_INPUT && failure.fault() != v1::FAULT_MACHINE) failure.set_fault(v1::FAULT_MODEL);
  const auto fits_id = [](char c) { return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '_'; };
  if (failure.cause().size() > kMaxCauseBytes || !std::ranges::all_of(failure.cause(), fits_id)) failure.clear_cause();
}

absl::Status CleanFiles(v1::TaskResult& result) {
  if (result.files_size() > kMaxFiles)
    return absl::OutOfRangeError(absl::StrCat("it names over ", kMaxFiles, " files"));
  std::set<std::string> names;
  for (v1::File& file : *result.mutable_files()) {
    if (!IsSafeRelativePath(file.name()) || !names.insert(file.name()).second) {
      return absl::InvalidArgumentError(absl::StrCat("the file name '", file.name(), "' is unsafe or repeated"));
    }
    file.clear_sha256();
    file.clear_size_bytes();
  }
  return absl::OkStatus();
}

v1::TaskResult::ReportCase ReportFor(const v1::Task& task) {
  if (task.has_compile() || task.has_llm_compile()) return v1::TaskResult::kCompile;
  if (task.has_run()) return v1::TaskResult::kValidation;
  if (task.has_llm_generate()) return v1::TaskResult::kGeneration;
  if (task.has_llm_perplexity()) return v1::TaskResult::kPerplexity;
  if (task.has_estimate()) return v1::TaskResult::kEstimate;
  if (task.has_search()) return v1::TaskResult::kSearch;
  if (task.has_repair()) return v1::TaskResult::kRepair;
  if (task.has_layers()) return v1::TaskResult::kLayers;
  return task.has_reference() ? v1::TaskResult::kReference : v1::TaskResult::REPORT_NOT_SET;
}

}  // namespace

void StepReport::Add(absl::string_view piece) {
  while (status_.ok() && !piece.empty()) {
    const size_t end = piece.find('\n');
    absl::StrAppend(&line_, piece.substr(0, end));
    if (line_.size() > kMaxLineBytes) status_ = absl::OutOfRangeError("it is over " + FormatBytes(kMaxLineBytes));
    if (!status_.ok() || end == absl::string_view::npos) return;
    TakeLine(std::exchange(line_, {}));
    piece.remove_prefix(end + 1);
  }
}

void StepReport::TakeLine(absl::string_view line) {
  if (absl::ConsumePrefix(&line, "stage ")) {
    set_stage_(Printable(line, kMaxStageBytes));
  } else if (!result_ && absl::ConsumePrefix(&line, "result ")) {
    result_ = std::string(line);
  } else {
    status_ = absl::InvalidArgumentError("it has a stray line");
  }
}

absl::StatusOr<v1::TaskResult> StepReport::Result(const v1::Task& task) const {
  HF_RETURN_IF_ERROR(status_);
  if (!result_) return absl::NotFoundError("it wrote none");
  v1::TaskResult result;
  HF_RETURN_IF_ERROR(FromJson(*result_, result));
  const v1::Generation answers = result.generation();
  MakePrintable(result);
  if (result.has_generation()) {
    result.mutable_generation()->set_text(PrintableLines(answers.text()));
    result.mutable_generation()->set_float_text(PrintableLines(answers.float_text()));
  }
  if (result.has_failure()) {
    CleanFailure(*result.mutable_failure());
    result.clear_files();
    result.clear_report();
    return result;
  }
  if (result.report_case() != ReportFor(task)) return absl::InvalidArgumentError("it does not answer this task");
  HF_RETURN_IF_ERROR(CleanFiles(result));
  return result;
}

}  // namespace hexforge
