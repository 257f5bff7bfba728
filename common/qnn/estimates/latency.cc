#include "common/qnn/estimates/latency.h"

#include <toml++/toml.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace hexforge {

const char* BuiltInFits();

namespace {

// In a lab's correction, the published fit counts as much as this many of the lab's models.
constexpr double kWeightOfPublished = 2;
// With this many, a lab's own errors give the interval, and its SoC needs no published fit.
constexpr size_t kEnoughModels = 10;
constexpr double kTail = 0.05;

struct Fit {
  double Ms(const v1::Estimate& estimate) const {
    return ms + (ms_per_megacycle * static_cast<double>(estimate.cycles()) +
                 ms_per_megabyte * static_cast<double>(estimate.traffic_bytes())) /
                    1e6;
  }

  std::string device;
  int models = 0;
  double ms = 0;
  double ms_per_megacycle = 0;
  double ms_per_megabyte = 0;
  // A measurement over its estimate.
  double low = 1;
  double high = 1;
  int64_t most_cycles = 0;
};

std::optional<Fit> FindFit(const std::string& soc, bool quantized) {
  static const auto& table = *new toml::table(toml::parse(std::string_view(BuiltInFits())));
  for (const toml::node& entry : *table["fit"].as_array()) {
    const toml::node_view<const toml::node> fit(entry);
    if (fit["soc"].value_or(std::string()) != soc || fit["quantized"].value_or(false) != quantized) continue;
    return Fit{.device = fit["device"].value_or(""),
               .models = fit["models"].value_or(0),
               .ms = fit["ms"].value_or(0.0),
               .ms_per_megacycle = fit["ms_per_megacycle"].value_or(0.0),
               .ms_per_megabyte = fit["ms_per_megabyte"].value_or(0.0),
               .low = fit["low"].value_or(1.0),
               .high = fit["high"].value_or(1.0),
               .most_cycles = fit["most_cycles"].value_or(int64_t{0})};
  }
  return std::nullopt;
}

// Each model's measurement over what the fit gives it, in ascending order.
std::vector<double> Ratios(const Fit& fit, const std::vector<MeasuredModel>& lab, bool quantized) {
  std::set<int64_t> seen;
  std::vector<double> ratios;
  for (const auto& [estimate, ms] : lab) {
    if (estimate.quantized() == quantized && seen.insert(estimate.cycles()).second) {
      ratios.push_back(ms / fit.Ms(estimate));
    }
  }
  std::ranges::sort(ratios);
  return ratios;
}

void AddForGraph(const std::string& soc, const std::vector<MeasuredModel>& lab, v1::Estimate& estimate) {
  if (!estimate.has_cycles()) return;
  estimate.set_basis(absl::StrCat("The cycles are what Qualcomm's compiler predicts for ", kPredictedSoc, "."));
  const char* kind = estimate.quantized() ? "quantized" : "fp16";
  const std::optional<Fit> published = FindFit(soc, estimate.quantized());
  const std::optional<Fit> fit = published ? published : FindFit(kPredictedSoc, estimate.quantized());
  const std::vector<double> ratios = fit ? Ratios(*fit, lab, estimate.quantized()) : std::vector<double>();
  const size_t count = ratios.size();
  if (!published && count < kEnoughModels) {
    return estimate.set_withheld(
        absl::StrFormat("Qualcomm publishes no %s times for %s to fit on. It takes %d such models profiled on your own "
                        "devices, and there are %d.",
                        kind, soc, kEnoughModels, count));
  }
  const double median = count == 0 ? 1 : std::sqrt(ratios[count / 2] * ratios[(count - 1) / 2]);
  const double weight = static_cast<double>(count) / (static_cast<double>(count) + kWeightOfPublished);
  const double scale = published ? std::pow(median, weight) : median;
  const double ms = fit->Ms(estimate);
  estimate.set_latency_ms(ms * scale);
  if (count >= kEnoughModels) {
    const auto outside = static_cast<size_t>(kTail * static_cast<double>(count));
    estimate.set_low_ms(ms * std::min(scale, ratios[outside]));
    estimate.set_high_ms(ms * std::max(scale, ratios[count - 1 - outside]));
  } else {
    estimate.set_low_ms(ms * scale * fit->low);
    estimate.set_high_ms(ms * scale * fit->high);
  }
  std::string& basis = *estimate.mutable_basis();
  absl::StrAppendFormat(&basis, " They are fitted to its published times of %d %s models on the %s", fit->models, kind,
                        fit->device);
  if (count > 0) absl::StrAppendFormat(&basis, ", and scaled by %.2f to the %d measured on your devices", scale, count);
  basis += estimate.cycles() > fit->most_cycles ? ". This model is larger than any of those." : ".";
}

}  // namespace

void AddMilliseconds(const std::string& soc, const std::vector<MeasuredModel>& lab, v1::Estimate& estimate) {
  AddForGraph(soc, lab, estimate);
  for (v1::Estimate& other : *estimate.mutable_other_graphs()) AddForGraph(soc, lab, other);
}

std::optional<int64_t> TotalCycles(const v1::Estimate& estimate) {
  if (!estimate.has_cycles()) return std::nullopt;
  int64_t total = estimate.cycles();
  for (const v1::Estimate& other : estimate.other_graphs()) {
    if (!other.has_cycles()) return std::nullopt;
    total += other.cycles();
  }
  return total;
}

}  // namespace hexforge
