#include "server/jobs/compile/estimate.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "server/jobs/kind/estimate_table.h"

namespace hexforge {

v1::CompileOptions OptionsToEstimate(v1::CompileOptions options, int whole_vtcm_mb) {
  options.clear_online_prepare();
  options.clear_direct();
  v1::HtpOptions& htp = *options.mutable_htp();
  htp.clear_performance_mode();
  htp.set_weight_sharing(false);
  htp.clear_shared_spill_fill();
  if (htp.vtcm_mb() >= whole_vtcm_mb) htp.clear_vtcm_mb();
  return options;
}

void ShowEstimate(const records::Job& job, const records::Node& node, v1::Target& target) {
  v1::Estimate& estimate = *target.mutable_report()->mutable_estimate() = node.result().estimate();
  if (node.state() == v1::STATE_FAILED) {
    return estimate.set_withheld(
        absl::StrCat("The compile for ", kPredictedSoc, " that it needs failed: ", node.result().failure().summary()));
  }
  if (node.state() != v1::STATE_SUCCEEDED) return estimate.set_withheld("Its step has not ended.");
  AddMilliseconds(target.soc(), MeasuredOn(job, target.soc()), estimate);
  const std::string name = target.report().binary() + kCostsEnding;
  const auto is_it = [&](const v1::File& file) { return file.name() == name; };
  if (node.result().files().empty() || name.size() > 240 || absl::c_any_of(target.artifacts(), is_it)) return;
  v1::File& costs = *target.add_artifacts() = node.result().files(0);
  costs.set_name(name);
}

}  // namespace hexforge
