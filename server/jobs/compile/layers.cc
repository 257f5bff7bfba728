#include "server/jobs/compile/layers.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/ids/ids.h"
#include "common/qnn/accuracy/gates.h"
#include "common/qnn/diagnosis/advice.h"
#include "common/text/shell.h"
#include "server/jobs/compile/options.h"
#include "server/jobs/kind/results.h"

namespace hexforge {
namespace {

constexpr double kLargestFp16 = 65504;
constexpr double kLeastNormalFp16 = 6.1e-5;
// The HTP rounds otherwise than the CPU does, but that costs less than this.
constexpr double kRoundingDb = 10;

constexpr int kSharesNamed = 3;

std::string NameOf(const auto& layer) { return layer.layer().empty() ? layer.node() : layer.layer(); }

void Blame(const auto& layer, v1::Diagnosis& diagnosis) {
  diagnosis.set_operator_(layer.operator_());
  diagnosis.set_source(layer.source());
}

// Whether a value leaves fp16's range, up to and with the layer `last`.
bool ExplainRange(const v1::LayerReport& report, int last, v1::Diagnosis& diagnosis) {
  for (int i = 0; i <= last; ++i) {
    const v1::LayerAccuracy& layer = report.layers(i);
    const bool vanishes = i == last && layer.float_peak() > 0 && layer.float_peak() < kLeastNormalFp16;
    if (layer.float_peak() <= kLargestFp16 && !vanishes) continue;
    Blame(layer, diagnosis);
    absl::StrAppendFormat(diagnosis.mutable_summary(), " The values of %s reach %.3g, %s fp16's range.", NameOf(layer),
                          layer.float_peak(), vanishes ? "too little for" : "which overflows");
    diagnosis.set_fix("Scale the values before that layer, so that they lie between 0.0001 and 65504.");
    return true;
  }
  return false;
}

bool IsMiscompiled(const v1::LayerAccuracy& layer, double gate) {
  return layer.simulated_sqnr_db() >= std::max(gate, layer.sqnr_db() + kRoundingDb);
}

void ExplainShares(const v1::LayerReport& report, v1::Diagnosis& diagnosis) {
  Blame(report.shares(0), diagnosis);
  std::string& summary = *diagnosis.mutable_summary();
  for (int i = 0; i < std::min(report.shares_size(), kSharesNamed); ++i) {
    const v1::LayerShare& share = report.shares(i);
    absl::StrAppendFormat(&summary, "%s%.0f%% %sfrom %s", i == 0 ? " Simulated on the CPU, " : ", ",
                          100 * (share.values_share() + share.weights_share()), i == 0 ? "of the error comes " : "",
                          NameOf(share));
  }
  summary += ".";
  const v1::Remedy& remedy = report.remedy();
  if (remedy.rules().empty()) return;
  std::string fix = "Add";
  for (const v1::LayerPrecision& rule : remedy.rules()) {
    absl::StrAppend(&fix, " --layer-precision ", ShellWord(absl::StrCat(rule.name(), "=", rule.precision())));
  }
  diagnosis.set_fix(absl::StrFormat("%s : simulated on the calibration samples, that goes from %.1f to %.1f dB%s.", fix,
                                    remedy.sqnr_db_before(), remedy.sqnr_db(),
                                    remedy.holds() ? "" : ", which is not enough. --precision auto goes further"));
}

void ExplainLayer(const v1::LayerAccuracy& layer, double gate, v1::Diagnosis& diagnosis) {
  std::string& summary = *diagnosis.mutable_summary();
  if (layer.dtype() == "float64") {
    summary += " It computes in float64, which the toolchain mishandles.";
    diagnosis.set_fix("Keep the model in float32.");
  } else if (!layer.has_simulated_sqnr_db()) {
    summary += " No layer up to it gives values past fp16's range.";
    diagnosis.set_fix(
        "Qualcomm's toolchain computes that operator wrongly, or a cast or a move just before it, unless it magnifies "
        "rounding errors or overflows inside. Write it another way.");
  } else if (IsMiscompiled(layer, gate)) {
    absl::StrAppendFormat(&summary, " Quantizing is not the cause: simulated on the CPU, it reaches %.1f dB.",
                          layer.simulated_sqnr_db());
    diagnosis.set_fix(GeneralAdvice("miscompiled_layer"));
  } else {
    absl::StrAppendFormat(&summary, " Quantizing alone, simulated on the CPU, leaves it %.1f dB.",
                          layer.simulated_sqnr_db());
  }
}

}  // namespace

bool LayersMayExplain(const v1::CompileSpec& spec, const v1::Target& target) {
  constexpr Cause kOnRequest[] = {Cause::kAccuracyDropped, Cause::kAgreementBelowGate, Cause::kCosineBelowGate,
                                  Cause::kOutputPartLost};
  const std::string& cause = target.diagnosis().cause();
  return cause == Cause::kAccuracyBelowGate ||
         (spec.validation().debug_accuracy() && absl::c_linear_search(kOnRequest, cause));
}

void ShowLayers(const records::Node& layers, v1::Target& target) {
  if (layers.result().has_failure()) {
    AddNotice(Notice::kLayersFailed, "The layers could not be compared: " + layers.result().failure().summary(),
              target);
    return;
  }
  v1::LayerReport& report = *target.mutable_layers() = layers.result().layers();
  v1::Diagnosis& diagnosis = *target.mutable_diagnosis();
  const double gate = target.validation().min_sqnr_db();
  const auto bad = std::ranges::find_if(report.layers(), [&](const auto& layer) { return layer.sqnr_db() < gate; });
  const bool found = bad != report.layers().end();
  if (found) report.set_first_bad_node(bad->node());
  if (report.has_remedy() && !report.shares().empty() && !(found && IsMiscompiled(*bad, gate))) {
    return ExplainShares(report, diagnosis);
  }
  if (diagnosis.cause() != Cause::kAccuracyBelowGate) return;
  if (found) {
    Blame(*bad, diagnosis);
    absl::StrAppendFormat(diagnosis.mutable_summary(), " The first layer below it is %s, at %.1f dB.", NameOf(*bad),
                          bad->sqnr_db());
  } else {
    absl::StrAppend(diagnosis.mutable_summary(), " On the emulator, no single layer is below the gate.");
  }
  const int last = found ? static_cast<int>(bad - report.layers().begin()) : report.layers_size() - 1;
  const bool fp16 = target.report().precision() == kFp16;
  if (fp16 && ExplainRange(report, last, diagnosis)) return;
  if (WorstSqnrDb(target.validation()) >= Gates::Default(fp16).sqnr_db) {
    return diagnosis.set_fix(GeneralAdvice("usual_rounding"));
  }
  if (found) return ExplainLayer(*bad, gate, diagnosis);
  diagnosis.set_fix(GeneralAdvice("no_bad_layer"));
}

}  // namespace hexforge
