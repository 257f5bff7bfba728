#include "server/regression/verdicts/gates.h"

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/ids/ids.h"
#include "common/qnn/accuracy/gates.h"
#include "common/qnn/estimates/latency.h"
#include "common/text/printable.h"
#include "common/text/units.h"
#include "server/regression/verdicts/metrics.h"

namespace hexforge {
namespace {

// The farm lacks what the cell needs, which says nothing of the model.
constexpr Cause kFarmCauses[] = {Cause::kEmulatorUnsupported, Cause::kContextBinarySdkMismatch,
                                 Cause::kContextBinaryWrongSoc};

// The job applies these itself, and its diagnosis says more.
constexpr const char* kGatesOfTheJob[] = {kSqnr,         kAgreement,      kCosine,
                                          kAccuracyDrop, kTokenAgreement, kPerplexityIncrease};

void MeasureBinary(const v1::CompileReport& report, v1::Measurements& measured) {
  measured.set_size_bytes(static_cast<double>(report.size_bytes()));
  measured.set_partitions(report.partitions());
  const int nodes = report.delegated_nodes() + report.fallbacks_size();
  measured.set_delegated_percent(nodes == 0 ? 0 : 100.0 * report.delegated_nodes() / nodes);
  if (const auto cycles = TotalCycles(report.estimate())) measured.set_estimated_cycles(static_cast<double>(*cycles));
}

void MeasureRun(const v1::Target& target, const std::string& binary_sha256, v1::Measurements& measured) {
  const v1::Validation& validation = target.validation();
  measured.set_device(validation.device());
  measured.set_emulated(validation.emulated());
  measured.set_os_build(validation.os_build());
  if (const std::optional<double> worst = WorstSqnrDb(validation)) measured.set_sqnr_db(*worst);
  const std::vector<double> runs = RunLatencies(target, binary_sha256);
  measured.mutable_run_latencies_ms()->Add(runs.begin(), runs.end());
  if (!runs.empty()) measured.set_latency_ms(Median(runs));
  std::vector<double> peaks;
  for (const v1::Profile& profile : target.profiles()) {
    if (!profile.emulated() && profile.peak_memory_bytes() > 0) {
      peaks.push_back(static_cast<double>(profile.peak_memory_bytes()));
    }
  }
  if (!peaks.empty()) measured.set_peak_memory_bytes(Median(peaks));
}

// A few stand-ins would make agreement jump from batch to batch, so it counts only where the suite asks.
void MeasureTask(const records::Entry& entry, const v1::Validation& validation, v1::Measurements& measured) {
  const auto asks = [&](const char* name) { return entry.gates().count(name) + entry.tolerances().count(name) > 0; };
  auto& intervals = *measured.mutable_intervals();
  for (const v1::OutputAccuracy& output : validation.outputs()) {
    const std::optional<double> agreement = AgreementOf(output);
    if (asks(kAgreement) && agreement && (!measured.has_agreement() || *agreement < measured.agreement())) {
      measured.set_agreement(*agreement);
      intervals[kAgreement] = output.agreement_interval();
    }
    if (asks(kCosine) && output.has_mean_cosine() &&
        (!measured.has_cosine() || output.mean_cosine() < measured.cosine())) {
      measured.set_cosine(output.mean_cosine());
      if (output.has_cosine_interval()) intervals[kCosine] = output.cosine_interval();
    }
    if (output.has_accuracy() &&
        (!measured.has_accuracy_drop() || DropOf(output.accuracy()) > measured.accuracy_drop())) {
      measured.set_accuracy_percent(output.accuracy().percent());
      measured.set_accuracy_drop(DropOf(output.accuracy()));
      intervals[kAccuracyDrop] = output.accuracy().drop_interval();
    }
  }
}

void MeasurePerplexity(const v1::Perplexity& perplexity, v1::Measurements& measured) {
  measured.set_perplexity_increase(perplexity.increase_percent());
  (*measured.mutable_intervals())[std::string(kPerplexityIncrease)] = perplexity.interval();
}

void MeasureGeneration(const v1::Generation& generation, v1::Measurements& measured) {
  measured.set_device(generation.device());
  measured.set_emulated(generation.emulated());
  if (generation.compared_tokens() > 0) measured.set_token_agreement(generation.agreement());
  if (generation.emulated()) return;
  if (generation.has_tokens_per_second()) measured.set_tokens_per_second(generation.tokens_per_second());
  if (generation.has_time_to_first_token()) {
    measured.set_time_to_first_token_ms(absl::ToDoubleMilliseconds(FromProto(generation.time_to_first_token())));
  }
}

v1::Outcome OutcomeOfJob(const v1::Job& job, const v1::Diagnosis& diagnosis) {
  if (job.state() == v1::STATE_SUCCEEDED) return v1::OUTCOME_PASSED;
  const bool of_model = job.state() == v1::STATE_FAILED && diagnosis.fault() != v1::FAULT_MACHINE &&
                        !absl::c_linear_search(kFarmCauses, diagnosis.cause());
  return of_model ? v1::OUTCOME_FAILED : v1::OUTCOME_UNMEASURED;
}

void ApplyGate(const Metric& metric, double limit, const v1::Job& job, v1::Cell& cell) {
  v1::GateResult& gate = *cell.add_gates();
  gate.set_gate(metric.gate);
  gate.set_metric(metric.name);
  gate.set_limit(limit);
  const std::optional<double> value = metric.Of(cell.measurements());
  if (!value) {
    gate.set_outcome(v1::OUTCOME_UNMEASURED);
    // Otherwise the job's failure is the reason.
    if (job.state() != v1::STATE_SUCCEEDED) return;
    const bool emulated = cell.measurements().emulated() && metric.needs_hardware();
    AddToSummary(absl::StrCat("The gate ", metric.gate, " could not be measured",
                              emulated ? ": it needs hardware, and the cell ran on the emulator." : "."),
                 cell);
    const std::string& withheld = job.targets(0).report().estimate().withheld();
    if (metric.source == Metric::Source::kEstimate && !withheld.empty()) AddToSummary(withheld, cell);
    if (cell.outcome() == v1::OUTCOME_PASSED) cell.set_outcome(v1::OUTCOME_UNMEASURED);
    return;
  }
  gate.set_value(*value);
  if (metric.source == Metric::Source::kEstimate && !job.targets(0).report().fallbacks().empty()) {
    AddToSummary("Its estimate leaves out the nodes on the CPU.", cell);
  }
  const bool holds = metric.higher_is_better() ? *value >= limit : *value <= limit;
  gate.set_outcome(holds ? v1::OUTCOME_PASSED : v1::OUTCOME_FAILED);
  if (holds) return;
  cell.set_outcome(v1::OUTCOME_FAILED);
  if (cell.has_diagnosis() && absl::c_linear_search(kGatesOfTheJob, gate.metric())) return;
  AddToSummary(
      absl::StrCat(metric.title, " ", metric.Format(*value), metric.higher_is_better() ? " is below" : " is above",
                   " the gate of ", metric.Format(limit), "."),
      cell);
}

}  // namespace

void TakeResult(const records::Entry& entry, const v1::Job& job, records::Cell& cell) {
  const v1::Target& target = job.targets().empty() ? v1::Target::default_instance() : job.targets(0);
  v1::Cell& view = *cell.mutable_view();
  view.set_toolchain(job.toolchain());
  view.set_cache_hit(target.cache_hit());
  if (target.has_report()) MeasureBinary(target.report(), *view.mutable_measurements());
  *cell.mutable_artifacts() = target.artifacts();
  for (const v1::File& file : target.artifacts()) {
    if (file.name() == target.report().binary()) *view.mutable_binary() = file;
  }
  if (target.has_validation()) MeasureRun(target, view.binary().sha256(), *view.mutable_measurements());
  if (target.has_validation()) MeasureTask(entry, target.validation(), *view.mutable_measurements());
  if (target.has_perplexity()) MeasurePerplexity(target.perplexity(), *view.mutable_measurements());
  if (target.has_generation()) MeasureGeneration(target.generation(), *view.mutable_measurements());

  if (!target.candidate().empty()) AddToSummary(absl::StrCat("Tuning chose ", target.candidate(), "."), view);
  if (target.has_diagnosis() || !job.problems().empty()) {
    v1::Diagnosis& diagnosis = *view.mutable_diagnosis() =
        target.has_diagnosis() ? target.diagnosis() : job.problems(0);
    diagnosis.clear_evidence();
    diagnosis.clear_noise();
    diagnosis.clear_echoes();
    AddToSummary(diagnosis.summary(), view);
  }
  view.set_outcome(OutcomeOfJob(job, view.diagnosis()));
  for (const Metric& metric : CellMetrics()) {
    const auto gate = entry.gates().find(metric.name);
    // Integer outputs have no SQNR: the job has judged them by agreement.
    const bool moot = metric.name == absl::string_view(kSqnr) && !view.measurements().has_sqnr_db() &&
                      target.validation().outputs_size() > 0;
    if (gate != entry.gates().end() && !moot) ApplyGate(metric, gate->second, job, view);
  }
}

std::vector<double> RunLatencies(const v1::Target& target, const std::string& binary_sha256) {
  std::vector<double> runs;
  for (const v1::Profile& profile : target.profiles()) {
    const double median = profile.latency().median_ms();
    if (profile.binary_sha256() == binary_sha256 && !profile.emulated() && !profile.throttled() && median > 0) {
      runs.push_back(median);
    }
  }
  return runs;
}

double Median(std::vector<double> values) {
  absl::c_sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

void AddToSummary(const std::string& sentence, v1::Cell& cell) {
  std::string text = Printable(sentence);
  // A sentence may start with a metric's title, but also with a file's name.
  const auto starts = [&](const Metric& metric) { return text.starts_with(absl::StrCat(metric.title, " ")); };
  if (absl::c_any_of(CellMetrics(), starts)) text[0] = absl::ascii_toupper(text[0]);
  absl::StrAppend(cell.mutable_summary(), cell.summary().empty() ? "" : " ", text);
}

}  // namespace hexforge
