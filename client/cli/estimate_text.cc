#include "client/cli/estimate_text.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/text/units.h"

namespace hexforge {
namespace {

constexpr int kLayersShown = 3;
constexpr int kCpuNodesShown = 3;

std::string Ms(double ms) { return absl::StrFormat("%.*f", ms < 10 ? 2 : ms < 100 ? 1 : 0, ms); }

double Percent(int64_t part, int64_t whole) {
  return 100 * static_cast<double>(part) / static_cast<double>(std::max<int64_t>(whole, 1));
}

std::string Figures(const v1::Estimate& estimate) {
  if (!estimate.has_cycles()) return "none. " + estimate.withheld();
  const std::string cycles = FormatCount(estimate.cycles()) + " cycles";
  if (!estimate.has_latency_ms()) return absl::StrCat(cycles, ", and no time. ", estimate.withheld());
  return absl::StrCat(ShortEstimate(estimate), " (", Ms(estimate.low_ms()), " to ", Ms(estimate.high_ms()), "), from ",
                      cycles, "; not measured");
}

void AddNotCounted(const v1::Estimate& estimate, Rows& rows) {
  const auto& nodes = estimate.not_counted();
  if (nodes.empty() || !estimate.has_cycles()) return;
  const int shown = std::min(nodes.size(), kCpuNodesShown);
  rows.push_back({"not counted", absl::StrCat("on the CPU: ", absl::StrJoin(nodes.begin(), nodes.begin() + shown, ", "),
                                              shown < nodes.size() ? " and more" : "")});
}

void AddCosts(const v1::Estimate& estimate, Rows& rows) {
  if (estimate.layers().empty()) return;
  rows.push_back({"cost", absl::StrCat(FormatCount(estimate.multiply_adds()), " multiply-adds; ",
                                       FormatBytes(estimate.size_bytes()), " of weights and results")});
  for (int i = 0; i < std::min(estimate.layers_size(), kLayersShown); ++i) {
    const v1::LayerCost& layer = estimate.layers(i);
    rows.push_back({"", absl::StrFormat("%s%s: %.0f%% of the multiply-adds, %.0f%% of the bytes", layer.node(),
                                        layer.layer().empty() ? "" : " in " + layer.layer(),
                                        Percent(layer.multiply_adds(), estimate.multiply_adds()),
                                        Percent(layer.size_bytes(), estimate.size_bytes()))});
  }
}

void AddEach(const v1::Target& target, bool with_costs, Rows& rows) {
  for (int i = 0; i < target.estimates_size(); ++i) {
    AddComparedEstimate(target.estimates(i), i == 0 ? nullptr : &target.estimates(0), rows);
  }
  if (!target.report().has_estimate()) return;
  const v1::Estimate& first = target.report().estimate();
  const auto add = [&](const v1::Estimate& estimate) {
    rows.push_back({"estimate", (first.other_graphs().empty() ? "" : estimate.graph() + ": ") + Figures(estimate)});
    AddNotCounted(estimate, rows);
    if (with_costs) AddCosts(estimate, rows);
  };
  add(first);
  std::ranges::for_each(first.other_graphs(), add);
}

}  // namespace

std::string ShortEstimate(const v1::Estimate& estimate) {
  if (estimate.has_latency_ms()) return absl::StrCat("about ", Ms(estimate.latency_ms()), " ms");
  return estimate.has_cycles() ? FormatCount(estimate.cycles()) + " cycles" : "";
}

void AddEstimateSummary(const v1::Target& target, Rows& rows) { AddEach(target, false, rows); }

void AddEstimates(const v1::Target& target, Rows& rows) {
  AddEach(target, true, rows);
  if (const std::string& basis = target.report().estimate().basis(); !basis.empty()) rows.push_back({"basis", basis});
}

void AddComparedEstimate(const v1::Estimate& estimate, const v1::Estimate* other, Rows& rows) {
  std::string text = absl::StrCat(estimate.binary(), ": ", Figures(estimate));
  if (other != nullptr && other->has_cycles() && estimate.has_cycles()) {
    absl::StrAppendFormat(&text, "; %+.1f%% cycles against the first",
                          Percent(estimate.cycles(), other->cycles()) - 100);
  }
  rows.push_back({"estimate", text});
  AddNotCounted(estimate, rows);
  for (v1::Estimate graph : estimate.other_graphs()) {
    graph.set_binary(absl::StrCat(estimate.binary(), ", ", graph.graph()));
    const auto& others = (other == nullptr ? v1::Estimate::default_instance() : *other).other_graphs();
    const auto same = std::ranges::find(others, graph.graph(), &v1::Estimate::graph);
    AddComparedEstimate(graph, same == others.end() ? nullptr : &*same, rows);
  }
}

}  // namespace hexforge
