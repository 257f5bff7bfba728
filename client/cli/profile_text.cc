#include "client/cli/profile_text.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/text/units.h"

namespace hexforge {
namespace {

constexpr size_t kOperatorsShown = 5;
// On each side of the first bad layer.
constexpr int kLayersShown = 4;
constexpr int kSharesShown = 8;

std::string Subject(const v1::Job& job, const v1::Target& target, const v1::Profile& profile) {
  std::string subject = profile.graph();
  for (const v1::File& binary : job.run().binaries()) {
    if (binary.sha256() == profile.binary_sha256()) subject = binary.name();
  }
  if (target.profiles().rbegin()->round() > 1) absl::StrAppend(&subject, ", round ", profile.round());
  return subject;
}

void AddLatency(const v1::Latency& latency, Rows& rows) {
  std::string text = absl::StrFormat("median %.3f ms, p90 %.3f ms, spread %.3f ms, over %d runs", latency.median_ms(),
                                     latency.p90_ms(), latency.spread_ms(), latency.samples_ms_size());
  if (latency.has_first_run_ms()) absl::StrAppendFormat(&text, "; first run %.3f ms", latency.first_run_ms());
  if (latency.has_load_ms()) absl::StrAppendFormat(&text, "; load %.1f ms", latency.load_ms());
  rows.push_back({"latency", text});
}

void AddCostliest(const v1::Profile& profile, Rows& rows) {
  std::vector<const v1::OperatorCost*> costs;
  double total = 0;
  for (const v1::OperatorCost& cost : profile.operators()) {
    if (cost.cycles() <= 0) continue;
    costs.push_back(&cost);
    total += static_cast<double>(cost.cycles());
  }
  std::ranges::stable_sort(costs, std::greater(), &v1::OperatorCost::cycles);
  costs.resize(std::min(costs.size(), kOperatorsShown));
  for (const v1::OperatorCost* cost : costs) {
    rows.push_back({"operator", absl::StrFormat("%4.1f%% %s%s: %d cycles",
                                                100 * static_cast<double>(cost->cycles()) / total, cost->node(),
                                                cost->layer().empty() ? "" : " in " + cost->layer(), cost->cycles())});
  }
}

}  // namespace

void AddProfiles(const v1::Job& job, const v1::Target& target, Rows& rows) {
  for (const v1::Profile& profile : target.profiles()) {
    std::string text = absl::StrCat(Subject(job, target, profile), " on ", profile.device());
    if (!profile.runtime().empty()) absl::StrAppend(&text, ", through ", profile.runtime());
    if (profile.emulated()) text += " (emulated: no latency)";
    if (!profile.emulated() && !profile.performance_mode().empty())
      absl::StrAppend(&text, ", ", profile.performance_mode(), " mode");
    if (profile.throttled()) text += " (throttled)";
    rows.push_back({"profile", text});
    if (profile.has_latency()) AddLatency(profile.latency(), rows);
    if (profile.peak_memory_bytes() > 0) rows.push_back({"peak memory", FormatBytes(profile.peak_memory_bytes())});
    AddCostliest(profile, rows);
  }
}

void AddLayers(const v1::LayerReport& report, Rows& rows) {
  for (int i = 0; i < std::min(report.shares_size(), kSharesShown); ++i) {
    const v1::LayerShare& share = report.shares(i);
    const double all = share.values_share() + share.weights_share();
    rows.push_back({"own error", absl::StrFormat("%5.1f%% %s%s, mostly by its %s", 100 * all, share.node(),
                                                 share.layer().empty() ? "" : " in " + share.layer(),
                                                 share.weights_share() > share.values_share() ? "weights" : "values")});
  }
  const auto& layers = report.layers();
  const auto bad =
      static_cast<int>(std::ranges::find(layers, report.first_bad_node(), &v1::LayerAccuracy::node) - layers.begin());
  const int first = std::max(0, bad - kLayersShown);
  const int end = std::min(layers.size(), bad + kLayersShown + 1);
  for (int i = first; i < end; ++i) {
    const v1::LayerAccuracy& layer = layers[i];
    rows.push_back({"layer", absl::StrFormat("%6.1f dB %s%s%s", layer.sqnr_db(), layer.node(),
                                             layer.layer().empty() ? "" : " in " + layer.layer(),
                                             i == bad ? "  <- the first below the gate" : "")});
  }
  if (end - first < layers.size())
    rows.push_back({"layer", absl::StrCat(layers.size() - (end - first), " more: see --json")});
}

}  // namespace hexforge
