#include "client/cli/tuning.h"

#include <optional>

#include "absl/algorithm/container.h"
#include "absl/strings/str_format.h"
#include "client/cli/estimate_text.h"
#include "common/qnn/accuracy/gates.h"
#include "common/text/enum_words.h"
#include "common/text/table.h"
#include "common/text/units.h"

namespace hexforge {
namespace {

std::string Verdict(const v1::Target& trial, const std::string& chosen) {
  if (trial.state() == v1::STATE_SUCCEEDED) return trial.candidate() == chosen ? "holds: chosen" : "holds";
  if (trial.diagnosis().fault() == v1::FAULT_INPUT) return trial.diagnosis().summary();
  return absl::StrCat(Word(trial.state()), trial.has_diagnosis() ? ": " : "", trial.diagnosis().cause());
}

std::string WorstSqnr(const v1::Validation& validation) {
  const std::optional<double> sqnr = WorstSqnrDb(validation);
  return sqnr ? absl::StrFormat("%.1f dB", *sqnr) : "";
}

}  // namespace

std::string ShareAt(const v1::CompileReport& report, const std::string& precision) {
  double all = 0;
  double own = 0;
  for (const auto& [name, count] : report.multiply_adds()) {
    all += static_cast<double>(count);
    if (name == precision) own = static_cast<double>(count);
  }
  return all > 0 ? absl::StrFormat("%.0f%%", 100 * own / all) : "";
}

v1::Tuning TuningOf(const v1::Job& job) {
  v1::Tuning tuning;
  tuning.set_min_sqnr_db(job.compile().validation().min_sqnr_db());
  for (const v1::Target& target : job.targets()) {
    v1::TunedTarget& tuned = *tuning.add_targets();
    tuned.set_soc(target.soc());
    tuned.set_precision(target.candidate());
    for (const v1::Target& result : target.trials()) {
      v1::PrecisionTrial& trial = *tuned.add_trials();
      trial.set_precision(result.candidate());
      trial.set_job_id(job.id());
      *trial.mutable_result() = result;
    }
  }
  return tuning;
}

std::string FormatTrials(const v1::Target& target) {
  if (target.trials().empty()) return "";
  Rows rows = {{"PRECISION", "SIZE", "SQNR", "ESTIMATE", "LATENCY", "ON CPU", "VERDICT"}};
  const bool simulated =
      absl::c_any_of(target.trials(), [](const v1::Target& trial) { return trial.has_simulation(); });
  if (simulated) rows[0].insert(rows[0].begin() + 2, {"AT 8A8W", "SIMULATED"});
  for (const v1::Target& trial : target.trials()) {
    const bool timed = !trial.profiles().empty() && trial.profiles(0).has_latency();
    rows.push_back({trial.candidate(), trial.has_report() ? FormatBytes(trial.report().size_bytes()) : "",
                    WorstSqnr(trial.validation()), ShortEstimate(trial.report().estimate()),
                    timed ? absl::StrFormat("%.2f ms", trial.profiles(0).latency().median_ms()) : "",
                    trial.has_report() ? absl::StrCat(trial.report().fallbacks_size()) : "",
                    Verdict(trial, target.candidate())});
    if (simulated)
      rows.back().insert(rows.back().begin() + 2, {ShareAt(trial.report(), "8a8w"), WorstSqnr(trial.simulation())});
  }
  return FormatTable(rows, "  ");
}

}  // namespace hexforge
