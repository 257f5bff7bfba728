#include "server/jobs/compile/quantizing.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "common/qnn/accuracy/gates.h"
#include "server/jobs/compile/options.h"

namespace hexforge {
namespace {

constexpr int kFirstHtpWithAllWideOperators = 73;

int OlderHtpVersion(const v1::CompileOptions& options, const std::vector<v1::Soc>& socs) {
  const int oldest = std::ranges::min(socs, {}, &v1::Soc::htp_version).htp_version();
  const bool matters = !options.no_repair() && options.backend() == v1::BACKEND_HTP;
  return matters && oldest < kFirstHtpWithAllWideOperators ? oldest : 0;
}

}  // namespace

int NarrowHtpVersion(const v1::CompileOptions& options, const std::vector<v1::Soc>& socs) {
  const auto is_wide = [](const auto& choice) { return absl::StartsWith(choice.precision(), "16a"); };
  return is_wide(options) || absl::c_any_of(options.layer_precisions(), is_wide) ? OlderHtpVersion(options, socs) : 0;
}

v1::QuantizeTask DraftQuantizing(DraftStep& step, const UserGraph& graph, const v1::CompileOptions& options,
                                 const std::vector<v1::Soc>& socs, const std::string& prefix) {
  v1::QuantizeTask task;
  if (graph.given.has_encodings()) {
    *task.mutable_graph() = step.AddModel(graph, "graph");
    task.mutable_graph()->set_encodings("encodings.json");
    AddInput(step.node(), graph.given.encodings(), task.graph().encodings());
  } else {
    *task.mutable_graph() = step.AddModelToCalibrate(graph, prefix);
  }
  task.set_precision(options.precision());
  *task.mutable_layer_precisions() = options.layer_precisions();
  task.set_backend(options.backend());
  task.set_no_repair(options.no_repair());
  task.set_htp_version(NarrowHtpVersion(options, socs));
  return task;
}

v1::SearchTask DraftSearch(DraftStep& step, const UserGraph& graph, const v1::CompileOptions& options,
                           const std::vector<v1::Soc>& socs, const v1::ValidationSpec& validation, int64_t seconds) {
  v1::SearchTask task;
  *task.mutable_start() = DraftQuantizing(step, graph, options, socs, "search/");
  task.mutable_start()->set_htp_version(OlderHtpVersion(options, socs));
  for (const char* precision : {"16a8w", "16a16w", kFp16}) {
    const auto has = [&](const v1::Soc& soc) { return HasPrecision(soc, precision); };
    if (absl::c_all_of(socs, has)) task.add_precisions(precision);
  }
  const Gates gates = Gates::Of(validation, /*fp16=*/false);
  task.set_min_sqnr_db(gates.sqnr_db);
  task.set_min_agreement(gates.agreement);
  task.set_min_top1_agreement(gates.top1_agreement);
  // Accuracy cannot drop by more than the share of choices that change.
  if (gates.accuracy_drop) task.set_min_top1_agreement(std::max(gates.top1_agreement, 1 - *gates.accuracy_drop / 100));
  if (gates.cosine) task.set_min_cosine(*gates.cosine);
  task.set_seconds(seconds);
  return task;
}

}  // namespace hexforge
