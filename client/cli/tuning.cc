#include "client/cli/tuning.h"

#include <optional>

#include "absl/strings/str_format.h"
#include "common/qnn/accuracy/gates.h"
#include "common/text/enum_words.h"
#include "common/text/table.h"
#include "common/text/units.h"

namespace hexforge {
namespace {

std::string Verdict(const v1::Target& trial, const std::string& chosen) {
  if (trial.state() == v1::STATE_SUCCEEDED) return trial.candidate() == chosen ? "holds: CHOSEN" : "holds";
  if (trial.diagnosis().fault() == v1::FAULT_INPUT) return trial.diagnosis().summary();
  return absl::StrCat(Word(trial.state()), trial.has_diagnosis() ? ": " : "", trial.diagnosis().cause());
}

}  // namespace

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
  Rows rows = {{"PRECISION", "SIZE", "SQNR", "LATENCY", "ON CPU", "VERDICT"}};
  for (const v1::Target& trial : target.trials()) {
    const std::optional<double> sqnr = WorstSqnrDb(trial.validation());
    const bool timed = !trial.profiles().empty() && trial.profiles(0).has_latency();
    rows.push_back({trial.candidate(), trial.has_report() ? FormatBytes(trial.report().size_bytes()) : "",
                    sqnr ? absl::StrFormat("%.1f dB", *sqnr) : "",
                    timed ? absl::StrFormat("%.2f ms", trial.profiles(0).latency().median_ms()) : "",
                    trial.has_report() ? absl::StrCat(trial.report().fallbacks_size()) : "",
                    Verdict(trial, target.candidate())});
  }
  return FormatTable(rows, "  ");
}

}  // namespace hexforge
