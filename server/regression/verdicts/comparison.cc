#include "server/regression/verdicts/comparison.h"

#include <cmath>
#include <map>
#include <tuple>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/ids/ids.h"
#include "server/regression/verdicts/gates.h"
#include "server/regression/verdicts/latency.h"
#include "server/regression/verdicts/metrics.h"

namespace hexforge {
namespace {

double Tolerance(const records::Entry& entry, const Metric& metric) {
  const auto found = entry.tolerances().find(metric.name);
  return found == entry.tolerances().end() ? metric.default_tolerance : found->second;
}

// "SQNR fell from 31.2 dB to 22.0 dB".
std::string Describe(const Metric& metric, double before, double after) {
  if (before == after) return absl::StrCat(metric.title, " is still ", metric.Format(after));
  std::string text = absl::StrCat(metric.title, after > before ? " rose" : " fell", " from ", metric.Format(before),
                                  " to ", metric.Format(after));
  if (metric.is_relative() && before > 0) absl::StrAppendFormat(&text, " (%+.1f%%)", 100 * (after / before - 1));
  return text;
}

void NoteWhatDiffers(const v1::Cell& before, v1::Cell& cell) {
  if (!cell.toolchain().empty() && before.toolchain() != cell.toolchain()) {
    AddNotice(Notice::kOtherToolchain,
              absl::StrCat("The baseline used ", before.toolchain(), ", not ", cell.toolchain(), "."), cell);
  }
  const v1::Measurements& old = before.measurements();
  const v1::Measurements& now = cell.measurements();
  if (now.has_estimated_cycles() && old.has_size_bytes() && !old.has_estimated_cycles()) {
    AddNotice(Notice::kBaselineWithoutEstimate, "The baseline has no estimate to compare with: save a new one.", cell);
  }
  if (old.device().empty() || now.device().empty()) return;
  if (old.device() != now.device()) {
    AddNotice(Notice::kOtherDevice, absl::StrCat("The baseline ran on ", old.device(), ", not ", now.device(), "."),
              cell);
  } else if (old.os_build() != now.os_build()) {
    AddNotice(Notice::kOsUpdate,
              absl::StrCat("The OS of ", now.device(), " went from ", old.os_build(), " to ", now.os_build(), "."),
              cell);
  }
}

void SetVerdict(v1::Verdict verdict, const std::string& reason, v1::Change& change) {
  change.set_verdict(verdict);
  if (!reason.empty()) absl::StrAppend(change.mutable_text(), ", ", reason);
}

void CompareLatency(const v1::Cell& before, const v1::Cell& cell, double tolerance, int timed_cells,
                    v1::Change& change) {
  if (before.binary().sha256() == cell.binary().sha256()) {
    return SetVerdict(v1::VERDICT_SAME, "with the very same binary", change);
  }
  const auto& old_runs = before.measurements().run_latencies_ms();
  const auto& new_runs = cell.measurements().run_latencies_ms();
  const v1::Verdict verdict = JudgeLatency(old_runs, new_runs, tolerance, std::max(timed_cells, 1));
  const std::string too_few =
      absl::StrCat("but ", old_runs.size(), " and ", new_runs.size(), " runs are too few to tell that from noise");
  SetVerdict(verdict, verdict == v1::VERDICT_TOO_LITTLE_DATA ? too_few : "", change);
}

void CompareMetric(const records::Entry& entry, const Metric& metric, int timed_cells, const v1::Cell& before,
                   v1::Cell& cell) {
  const std::optional<double> old_value = metric.Of(before.measurements());
  const std::optional<double> new_value = metric.Of(cell.measurements());
  if (!old_value || !new_value) return;
  v1::Change& change = *cell.add_changes();
  change.set_metric(metric.name);
  change.set_before(*old_value);
  change.set_after(*new_value);
  change.set_text(Describe(metric, *old_value, *new_value));
  const double tolerance = Tolerance(entry, metric);
  if (change.metric() == kLatency) return CompareLatency(before, cell, tolerance, timed_cells, change);
  const double gain = (*new_value - *old_value) * (metric.higher_is_better() ? 1 : -1);
  if (std::abs(gain) <= (metric.is_relative() ? *old_value * tolerance / 100 : tolerance)) {
    change.set_verdict(v1::VERDICT_SAME);
  } else if (metric.needs_a_run() && before.measurements().emulated() != cell.measurements().emulated()) {
    SetVerdict(v1::VERDICT_TOO_LITTLE_DATA, "but only one of the two ran on hardware", change);
  } else {
    change.set_verdict(gain > 0 ? v1::VERDICT_BETTER : v1::VERDICT_WORSE);
  }
}

bool AnyChange(const v1::Cell& cell, v1::Verdict verdict) {
  return absl::c_any_of(cell.changes(), [&](const v1::Change& change) { return change.verdict() == verdict; });
}

v1::Verdict Weigh(const records::Entry& entry, const v1::Cell& before, v1::Cell& cell) {
  const bool failed = cell.outcome() == v1::OUTCOME_FAILED;
  const bool had_failed = before.outcome() == v1::OUTCOME_FAILED;
  if (failed && !had_failed) return v1::VERDICT_NEWLY_FAILING;
  if (failed && before.has_binary() && !cell.has_binary()) {
    AddToSummary("In the baseline it compiled.", cell);
    return v1::VERDICT_WORSE;
  }
  if (AnyChange(cell, v1::VERDICT_WORSE)) return v1::VERDICT_WORSE;
  if (had_failed && cell.outcome() == v1::OUTCOME_PASSED) return v1::VERDICT_FIXED;
  if (cell.outcome() == v1::OUTCOME_UNMEASURED || AnyChange(cell, v1::VERDICT_TOO_LITTLE_DATA)) {
    return v1::VERDICT_TOO_LITTLE_DATA;
  }
  if (!failed && entry.job().compile().validation().has_profile() && before.measurements().has_latency_ms() &&
      !cell.measurements().has_latency_ms()) {
    AddToSummary(cell.measurements().emulated() ? "The baseline has a latency, and the emulator gives none."
                                                : "The baseline has a latency, and no run of this binary gave one.",
                 cell);
    return v1::VERDICT_TOO_LITTLE_DATA;
  }
  if (!failed && !entry.job().compile().no_estimate() && before.measurements().has_estimated_cycles() &&
      !cell.measurements().has_estimated_cycles()) {
    AddToSummary("The baseline has an estimate, and this binary has none: its job says why.", cell);
    return v1::VERDICT_TOO_LITTLE_DATA;
  }
  return AnyChange(cell, v1::VERDICT_BETTER) ? v1::VERDICT_BETTER : v1::VERDICT_SAME;
}

void Conclude(const records::Entry& entry, records::Cell& cell) {
  v1::Cell& view = *cell.mutable_view();
  view.set_verdict(Weigh(entry, cell.before(), view));
  for (const v1::Change& change : view.changes()) {
    if (change.verdict() != v1::VERDICT_SAME) AddToSummary(change.text() + ".", view);
  }
}

// Null if there is none.
v1::Change* Slowdown(v1::Cell& cell) {
  for (v1::Change& change : *cell.mutable_changes()) {
    if (change.metric() == kLatency && change.verdict() == v1::VERDICT_WORSE) return &change;
  }
  return nullptr;
}

std::string WhyItFailed(const v1::Job& job) {
  if (!job.problems().empty()) return job.problems(0).summary();
  return job.state() == v1::STATE_FAILED ? job.targets(0).diagnosis().summary() : "Its job was cancelled.";
}

}  // namespace

bool CompareWithBaseline(const records::Entry& entry, int timed_cells, records::Cell& cell) {
  v1::Cell& view = *cell.mutable_view();
  if (!cell.has_before()) {
    view.set_verdict(view.outcome() == v1::OUTCOME_UNMEASURED ? v1::VERDICT_TOO_LITTLE_DATA : v1::VERDICT_NEW);
    return false;
  }
  NoteWhatDiffers(cell.before(), view);
  for (const Metric& metric : CellMetrics()) {
    if (metric.tolerance != nullptr) CompareMetric(entry, metric, timed_cells, cell.before(), view);
  }
  if (Slowdown(view) != nullptr) return true;
  Conclude(entry, cell);
  return false;
}

std::vector<v1::Cell> CompareToolchains(const std::vector<records::Entry>& entries,
                                        const std::vector<records::Cell>& cells) {
  std::map<std::tuple<int, std::string, std::string>, const v1::Cell*> firsts;
  std::vector<v1::Cell> compared;
  const auto has_ended = [](const v1::Cell& cell) {
    return cell.outcome() == v1::OUTCOME_PASSED || cell.outcome() == v1::OUTCOME_FAILED;
  };
  for (const records::Cell& cell : cells) {
    const auto [first, is_first] =
        firsts.try_emplace({cell.entry(), cell.view().soc(), cell.view().precision()}, &cell.view());
    if (is_first || !has_ended(*first->second) || !has_ended(cell.view())) continue;
    records::Cell pair;
    const v1::Cell& before = *pair.mutable_before() = *first->second;
    v1::Cell& view = *pair.mutable_view() = cell.view();
    view.clear_changes();
    view.clear_notices();
    view.set_summary(absl::StrCat("Against ", before.toolchain(), ":"));
    if (view.has_diagnosis()) AddToSummary(view.diagnosis().summary(), view);
    const records::Entry& entry = entries.at(cell.entry());
    for (const Metric& metric : CellMetrics()) {
      if (metric.tolerance != nullptr) CompareMetric(entry, metric, /*timed_cells=*/1, before, view);
    }
    view.set_verdict(Weigh(entry, before, view));
    for (const v1::Change& change : view.changes()) {
      if (change.before() != change.after()) AddToSummary(change.text() + ".", view);
    }
    compared.push_back(std::move(view));
  }
  return compared;
}

void ConfirmSlowdown(const records::Entry& entry, const v1::Job& job, records::Cell& cell) {
  v1::Cell& view = *cell.mutable_view();
  v1::Change& change = *Slowdown(view);
  const v1::Target& target = job.state() == v1::STATE_SUCCEEDED ? job.targets(0) : v1::Target::default_instance();
  const std::vector<double> old_runs = RunLatencies(target, cell.before().binary().sha256());
  const std::vector<double> new_runs = RunLatencies(target, view.binary().sha256());
  if (old_runs.empty() || new_runs.empty()) {
    SetVerdict(v1::VERDICT_TOO_LITTLE_DATA, "which could not be confirmed", change);
    Conclude(entry, cell);
    return AddToSummary(job.state() == v1::STATE_SUCCEEDED ? "The device gave no latency." : WhyItFailed(job), view);
  }
  const Metric& latency = MetricNamed(kLatency);
  const v1::Verdict verdict = JudgeLatency(old_runs, new_runs, Tolerance(entry, latency), /*cells=*/1);
  const std::string in_turn = absl::StrCat("in turn on ", target.validation().device(), ", ",
                                           Describe(latency, Median(old_runs), Median(new_runs)));
  SetVerdict(verdict, (verdict == v1::VERDICT_WORSE ? "and " : "but ") + in_turn, change);
  if (verdict == v1::VERDICT_SAME)
    AddNotice(Notice::kSlowdownNotConfirmed, "It seemed slower: " + change.text() + ".", view);
  Conclude(entry, cell);
}

}  // namespace hexforge
