#include "client/cli/tuning.h"

#include <algorithm>
#include <optional>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/cli/job_text.h"
#include "client/cli/validation_text.h"
#include "common/ids/ids.h"
#include "common/qnn/accuracy/gates.h"
#include "common/text/enum_words.h"
#include "common/text/printable.h"
#include "common/text/table.h"
#include "common/text/units.h"

namespace hexforge {
namespace {

// By the bits of weights, and then of activations.
constexpr const char* kPrecisions[] = {"16a4w", "16a4w_block", "8a8w", "16a8w", "16a16w", "fp16"};
// Sizes closer than this count as equal: two compiles of one model differ a little.
constexpr double kSizeTolerance = 1.05;

bool Holds(const v1::PrecisionTrial& trial) { return trial.result().state() == v1::STATE_SUCCEEDED; }
bool MissedGate(const v1::Target& result) { return result.diagnosis().cause() == Cause::kAccuracyBelowGate; }
bool IsUnsupported(const v1::Target& result) { return result.diagnosis().cause() == Cause::kPrecisionUnsupported; }

std::string Choose(const v1::TunedTarget& target) {
  const auto smallest = absl::c_find_if(target.trials(), Holds);
  if (smallest == target.trials().end()) return "";
  // Four-bit weights cost wider activations, which is worth it only if the binary shrinks.
  const bool bytes_do = absl::c_any_of(target.trials(), [&](const v1::PrecisionTrial& trial) {
    return trial.precision() == "8a8w" && Holds(trial) &&
           static_cast<double>(trial.result().report().size_bytes()) <=
               kSizeTolerance * static_cast<double>(smallest->result().report().size_bytes());
  });
  return bytes_do ? "8a8w" : smallest->precision();
}

std::optional<double> WorstSqnr(const v1::Target& result) { return WorstSqnrDb(result.validation()); }

Exit ExitFor(const v1::TunedTarget& target) {
  bool only_wrong_input = true;
  for (const v1::PrecisionTrial& trial : target.trials()) {
    if (trial.precision() == target.precision()) return Exit::kPassed;
    const v1::Fault fault = trial.result().diagnosis().fault();
    if (fault == v1::FAULT_MACHINE) return Exit::kServiceFault;
    only_wrong_input = only_wrong_input && fault == v1::FAULT_INPUT;
  }
  return only_wrong_input ? Exit::kWrongInput : Exit::kFailed;
}

std::string Verdict(const v1::PrecisionTrial& trial, const std::string& chosen) {
  const v1::Target& result = trial.result();
  if (Holds(trial)) return trial.precision() == chosen ? "holds: CHOSEN" : "holds";
  if (MissedGate(result)) return "misses the gate";
  if (IsUnsupported(result)) return result.diagnosis().summary();
  return absl::StrCat(Word(result.state()), result.has_diagnosis() ? ": " : "", result.diagnosis().cause());
}

std::vector<std::string> Row(const v1::PrecisionTrial& trial, const std::string& chosen) {
  const v1::Target& result = trial.result();
  const std::optional<double> sqnr = WorstSqnr(result);
  const bool timed = !result.profiles().empty() && result.profiles(0).has_latency();
  return {trial.precision(),
          result.has_report() ? FormatBytes(result.report().size_bytes()) : "",
          sqnr ? absl::StrFormat("%.1f dB", *sqnr) : "",
          timed ? absl::StrFormat("%.2f ms", result.profiles(0).latency().median_ms()) : "",
          result.has_report() ? absl::StrCat(result.report().fallbacks_size()) : "",
          trial.job_id(),
          Verdict(trial, chosen)};
}

std::string Conclusion(const v1::TunedTarget& target, double gate) {
  if (const v1::PrecisionTrial* chosen = ChosenTrial(target)) {
    return absl::StrFormat("%s is the smallest precision that %s %g dB%s", chosen->precision(),
                           ExitFor(target) == Exit::kPassed ? "holds" : "is known to hold", gate,
                           chosen->result().validation().emulated() ? " (EMULATED: not a real NPU)" : "");
  }
  const auto best = absl::c_max_element(
      target.trials(), [](const auto& a, const auto& b) { return WorstSqnr(a.result()) < WorstSqnr(b.result()); });
  const std::optional<double> sqnr = WorstSqnr(best->result());
  if (!sqnr) return "no precision could be measured";
  if (*sqnr >= gate) return "no precision passes";
  return absl::StrFormat("no precision holds %g dB; the closest is %s, at %.1f dB", gate, best->precision(), *sqnr);
}

// What the table does not tell, each once.
std::string FormatRemarks(const v1::Tuning& tuning) {
  v1::Job remarks;
  std::set<v1::InputSource> sources;
  for (const v1::TunedTarget& target : tuning.targets()) {
    for (const v1::PrecisionTrial& trial : target.trials()) {
      v1::Target& shown = *remarks.add_targets() = trial.result();
      if (MissedGate(shown) || IsUnsupported(shown)) shown.clear_diagnosis();
      if (shown.has_validation()) sources.insert(shown.validation().input_source());
      // fp16 gets the calibration file only so that every precision is judged on the same samples.
      auto& notices = *shown.mutable_notices();
      const auto unused = [](const v1::Notice& notice) { return notice.id() == Notice::kCalibrationUnused; };
      notices.erase(std::remove_if(notices.begin(), notices.end(), unused), notices.end());
    }
  }
  std::string text = FormatFailures(remarks);
  for (const std::string& line : NoticeLines(remarks)) absl::StrAppend(&text, line, "\n");
  sources.erase(v1::INPUT_SOURCE_HELD_OUT);
  for (const v1::InputSource source : sources) {
    absl::StrAppend(&text, "NOTICE: The SQNR is of ", SourceWords(source), ". Give held-out samples with --inputs.\n");
  }
  return text;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> PrecisionsToTry(const std::vector<std::string>& values) {
  std::vector<std::string> precisions(std::begin(kPrecisions), std::end(kPrecisions));
  std::set<std::string> wanted;
  for (const std::string& value : values) {
    for (const absl::string_view part : absl::StrSplit(value, absl::ByAnyChar(", "), absl::SkipWhitespace())) {
      if (absl::c_linear_search(precisions, *wanted.insert(absl::AsciiStrToLower(part)).first)) continue;
      return absl::InvalidArgumentError(absl::StrCat("'", Printable(part, 100), "' is not a precision: choose among ",
                                                     absl::StrJoin(precisions, ", ")));
    }
  }
  if (!wanted.empty()) std::erase_if(precisions, [&](const std::string& name) { return !wanted.contains(name); });
  return precisions;
}

v1::Tuning ChoosePrecisions(const std::vector<v1::Job>& jobs) {
  v1::Tuning tuning;
  for (const v1::Job& job : jobs) {
    tuning.set_min_sqnr_db(job.compile().validation().min_sqnr_db());
    for (int i = 0; i < job.targets_size(); ++i) {
      v1::TunedTarget& target = i < tuning.targets_size() ? *tuning.mutable_targets(i) : *tuning.add_targets();
      target.set_soc(job.targets(i).soc());
      v1::PrecisionTrial& trial = *target.add_trials();
      trial.set_precision(job.compile().options().precision());
      trial.set_job_id(job.id());
      *trial.mutable_result() = job.targets(i);
    }
  }
  for (v1::TunedTarget& target : *tuning.mutable_targets()) target.set_precision(Choose(target));
  return tuning;
}

const v1::PrecisionTrial* ChosenTrial(const v1::TunedTarget& target) {
  const auto chosen = absl::c_find_if(
      target.trials(), [&](const v1::PrecisionTrial& trial) { return trial.precision() == target.precision(); });
  return chosen == target.trials().end() ? nullptr : &*chosen;
}

Exit ExitFor(const v1::Tuning& tuning) {
  Exit worst = Exit::kPassed;
  for (const v1::TunedTarget& target : tuning.targets()) worst = std::max(worst, ExitFor(target));
  return worst;
}

std::string FormatTuning(const v1::Tuning& tuning) {
  std::string text = FormatRemarks(tuning);
  for (const v1::TunedTarget& target : tuning.targets()) {
    Rows rows = {{"PRECISION", "SIZE", "SQNR", "LATENCY", "ON CPU", "JOB", "VERDICT"}};
    for (const v1::PrecisionTrial& trial : target.trials()) rows.push_back(Row(trial, target.precision()));
    absl::StrAppend(&text, Printable(target.soc()), ": ", Conclusion(target, tuning.min_sqnr_db()), "\n",
                    FormatTable(rows, "  "));
  }
  return text;
}

}  // namespace hexforge
