#include "server/jobs/compile/outcome.h"

#include <filesystem>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "server/jobs/compile/options.h"
#include "server/jobs/kind/results.h"
#include "server/scheduler/failure.h"

namespace hexforge {
namespace {

// Steps call every model "model", so that its name is no part of a key.
std::string NameAfterModel(const v1::CompileSpec& spec, const std::string& binary) {
  const std::string stem = std::filesystem::path(spec.graphs(0).model().name()).stem();
  const std::string name = absl::StrCat(stem, absl::StripPrefix(binary, "model"));
  return name.size() <= 255 ? name : binary;
}

v1::Diagnosis FallbackDiagnosis(const v1::CompileReport& report) {
  std::set<std::string> operators;
  for (const v1::Fallback& fallback : report.fallbacks()) operators.insert(fallback.operator_());
  v1::Diagnosis diagnosis =
      MakeDiagnosis(v1::FAULT_MODEL, "cpu_fallback",
                    absl::StrCat("These operators fell back to the CPU: ", absl::StrJoin(operators, ", "), "."),
                    "Replace them in the model, or drop --require-npu. The report gives the reason for each.");
  diagnosis.set_operator_(report.fallbacks(0).operator_());
  diagnosis.set_source(report.fallbacks(0).source());
  return diagnosis;
}

std::string LayerName(const v1::LayerAccuracy& layer) { return layer.layer().empty() ? layer.node() : layer.layer(); }

void Blame(const v1::LayerAccuracy& layer, v1::Diagnosis& diagnosis) {
  diagnosis.set_operator_(layer.operator_());
  diagnosis.set_source(layer.source());
}

// Tells fp16's own limits from the compiler's mistakes. `last` is the first layer below the gate, or the last of all.
void ExplainFp16(const v1::LayerReport& report, int last, v1::Diagnosis& diagnosis) {
  constexpr double kLargest = 65504;
  constexpr double kLeastNormal = 6.1e-5;
  for (int i = 0; i <= last; ++i) {
    const v1::LayerAccuracy& layer = report.layers(i);
    const bool vanishes = i == last && layer.float_peak() > 0 && layer.float_peak() < kLeastNormal;
    if (layer.float_peak() <= kLargest && !vanishes) continue;
    Blame(layer, diagnosis);
    absl::StrAppendFormat(diagnosis.mutable_summary(), " The values of %s reach %.3g, %s fp16's range.",
                          LayerName(layer), layer.float_peak(), vanishes ? "too little for" : "which overflows");
    diagnosis.set_fix("Scale the values before that layer, so that they lie between 0.0001 and 65504.");
    return;
  }
  if (report.first_bad_node().empty()) {
    diagnosis.set_fix("The compiler goes wrong only where it fuses or rearranges layers. Try --precision 16a8w.");
    return;
  }
  absl::StrAppend(diagnosis.mutable_summary(), " No layer up to it gives values past fp16's range.");
  diagnosis.set_fix(
      "Qualcomm's toolchain computes that operator wrongly, unless it magnifies rounding errors or overflows inside. "
      "Write it another way.");
}

}  // namespace

void ShowCompiled(const v1::CompileSpec& spec, const records::Node& compile, v1::Target& target) {
  const std::string binary = BinaryName(compile.work().task().compile().graphs(0).format());
  target.set_cache_hit(compile.cache_hit());
  v1::CompileReport& report = *target.mutable_report() = compile.result().compile();
  report.set_binary(NameAfterModel(spec, binary));
  target.clear_artifacts();
  // The binary to deploy comes first.
  v1::File& first = *target.add_artifacts();
  for (const v1::File& file : compile.result().files())
    (file.name() == binary ? first : *target.add_artifacts()) = file;
  first.set_name(report.binary());
  report.set_size_bytes(first.size_bytes());
  AddNotices(compile.result(), target);
  if (const std::optional<v1::Diagnosis> useless = CheckDeployable(report)) {
    *target.mutable_diagnosis() = *useless;
  } else if (spec.require_npu() && !report.fallbacks().empty()) {
    *target.mutable_diagnosis() = FallbackDiagnosis(report);
  }
}

void ShowValidated(const v1::CompileSpec& spec, const records::Node& run, v1::Target& target) {
  ShowRun(spec.validation(), target.report().precision() == kFp16, run.result(), target);
  target.mutable_validation()->set_twin(run.twin());
}

void ShowLayers(const records::Node& layers, v1::Target& target) {
  if (layers.result().has_failure()) {
    AddNotice("layers_failed", "The layers could not be compared: " + layers.result().failure().summary(), target);
    return;
  }
  v1::LayerReport& report = *target.mutable_layers() = layers.result().layers();
  const auto bad = absl::c_find_if(report.layers(), [&](const v1::LayerAccuracy& layer) {
    return layer.sqnr_db() < target.validation().min_sqnr_db();
  });
  v1::Diagnosis& diagnosis = *target.mutable_diagnosis();
  if (bad == report.layers().end()) {
    absl::StrAppend(diagnosis.mutable_summary(), " On the emulator, no single layer is below the gate.");
  } else {
    report.set_first_bad_node(bad->node());
    Blame(*bad, diagnosis);
    absl::StrAppendFormat(diagnosis.mutable_summary(), " The first layer below it is %s, at %.1f dB.", LayerName(*bad),
                          bad->sqnr_db());
  }
  const int last = std::min(static_cast<int>(bad - report.layers().begin()), report.layers_size() - 1);
  if (target.report().precision() == kFp16) ExplainFp16(report, last, diagnosis);
}

}  // namespace hexforge
