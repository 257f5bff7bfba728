#include "client/cli/validation_text.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/ids/ids.h"
#include "common/qnn/accuracy/figures.h"

namespace hexforge {
namespace {

constexpr size_t kOutputsShown = 3;

std::string Verdict(const v1::Target& target) {
  const v1::Validation& validation = target.validation();
  if (validation.outputs().empty()) return "ran, with no float model to compare with,";
  if (!validation.passed() && target.diagnosis().cause() != Cause::kAccuracyBelowGate) return "failed";
  return absl::StrFormat("%s the gate of %g dB", validation.passed() ? "passed" : "missed", validation.min_sqnr_db());
}

std::string Figures(const v1::OutputAccuracy& output, double min_agreement) {
  if (output.all_zero()) return "all zeros on both sides, which proves nothing";
  if (output.has_agreement()) {
    return absl::StrFormat("agreement %s, gate %g%%, largest error %.3g", AgreementText(output), 100 * min_agreement,
                           output.max_abs_error());
  }
  std::string text = absl::StrFormat("SQNR %.1f dB, cosine %s, largest error %.3g", output.sqnr_db(),
                                     CosineText(output), output.max_abs_error());
  if (output.has_top1_agreement()) absl::StrAppend(&text, ", top-1 agreement ", AgreementText(output));
  if (output.has_weakest_part()) {
    absl::StrAppendFormat(&text, "; %.1f dB at %s", output.weakest_part().sqnr_db(), output.weakest_part().place());
  }
  return text;
}

const char* SourceWords(v1::InputSource source) {
  switch (source) {
    case v1::INPUT_SOURCE_HELD_OUT:
      return "held-out inputs";
    case v1::INPUT_SOURCE_EXAMPLE:
      return "the model's example inputs";
    case v1::INPUT_SOURCE_RANDOM:
      return "random inputs";
    case v1::INPUT_SOURCE_EXAMPLE_AND_RANDOM:
      return "the model's example inputs and random ones like them";
    case v1::INPUT_SOURCE_CALIBRATION:
      return "the calibration inputs, which flatter the model";
    default:
      return "inputs of unknown source";
  }
}

std::string Named(const v1::OutputAccuracy& output) {
  const bool named_graph = !output.graph().empty() && output.graph() != "forward";
  return absl::StrCat(named_graph ? output.graph() + ":" : "", output.name(), ": ");
}

void AddOutput(const char* heading, const v1::OutputAccuracy& output, double min_agreement, Rows& rows) {
  rows.push_back({heading, Named(output) + Figures(output, min_agreement)});
  if (output.has_accuracy()) rows.push_back({"", "accuracy " + AccuracyText(output.accuracy())});
}

// What ran, where, on what, and how it ended.
void AddVerdict(const v1::Target& target, Rows& rows) {
  if (!target.has_validation()) {
    const bool unchecked = target.state() == v1::STATE_SUCCEEDED && !target.has_generation();
    if (unchecked) rows.push_back({"validation", "not checked"});
    return;
  }
  const v1::Validation& validation = target.validation();
  rows.push_back({"validation", absl::StrCat(Verdict(target), " on ", validation.device(),
                                             validation.emulated() ? " (emulated: not a real NPU)" : "")});
  if (!validation.twin().empty()) rows.push_back({"what ran", "a twin of the binary, compiled " + validation.twin()});
  rows.push_back(
      {"inputs", absl::StrCat(validation.samples(), validation.samples() == 1 ? " sample of " : " samples of ",
                              SourceWords(validation.input_source()))});
}

}  // namespace

void AddValidationSummary(const v1::Target& target, Rows& rows) {
  AddVerdict(target, rows);
  const v1::Validation& validation = target.validation();
  std::vector<v1::OutputAccuracy> outputs(validation.outputs().begin(), validation.outputs().end());
  // Integers that disagree come first, then the lowest SQNR.
  std::ranges::stable_sort(outputs, {}, [](const v1::OutputAccuracy& output) {
    const bool agrees = output.has_agreement() && output.agreement() == 1;
    return std::tuple(output.all_zero(), agrees, !output.has_agreement(),
                      output.has_agreement() ? output.agreement() : output.sqnr_db());
  });
  for (size_t i = 0; i < std::min(outputs.size(), kOutputsShown); ++i) {
    AddOutput("accuracy", outputs[i], validation.min_agreement(), rows);
  }
  if (outputs.size() > kOutputsShown) {
    rows.push_back({"accuracy", absl::StrCat("and ", outputs.size() - kOutputsShown, " more: see --verbose")});
  }
}

void AddValidation(const v1::Target& target, Rows& rows) {
  AddVerdict(target, rows);
  const v1::Validation& validation = target.validation();
  if (!validation.runtime().empty()) rows.push_back({"runtime", validation.runtime()});
  for (const auto& output : validation.outputs()) AddOutput("output", output, validation.min_agreement(), rows);
  for (const auto& output : target.simulation().outputs()) {
    AddOutput("simulated", output, validation.min_agreement(), rows);
  }
}

}  // namespace hexforge
