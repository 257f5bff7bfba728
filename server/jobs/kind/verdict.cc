#include "server/jobs/kind/verdict.h"

#include <limits>
#include <tuple>

#include "absl/algorithm/container.h"
#include "absl/strings/str_format.h"
#include "common/ids/ids.h"
#include "common/qnn/accuracy/gates.h"

namespace hexforge {
namespace {

// It names no setting that the job has already, and none that would be refused.
const char* AccuracyFix(const v1::Target& target) {
  if (!target.has_report())
    return "Check that the binary was compiled from this very model, and at a precision that suits it.";
  const std::string& precision = target.report().precision();
  if (precision == "fp16") {
    return "Either a value passes fp16's range (65504), or the compiler has got an operator wrong. Try --precision "
           "16a8w with --calibration FILE.npz, or write that operator another way.";
  }
  if (precision == "prequantized") return "Quantize the model with more bits, or give the float one and a --precision.";
  if (HasNotice(target, Notice::kNoCalibrationData)) return "Quantize with real samples: --calibration FILE.npz.";
  // Every SoC has 16a8w, but not all have anything wider.
  if (precision == "16a8w" || precision == "16a16w") {
    return "Calibrate on more samples like the real inputs. `hexforge tune` shows whether another of this SoC's "
           "precisions passes.";
  }
  return "Use --precision 16a8w, or give it to some layers with --layer-precision, or calibrate on more samples like "
         "the real inputs.";
}

std::string Named(const v1::OutputAccuracy& output) {
  const bool named_graph = !output.graph().empty() && output.graph() != "forward";
  return absl::StrCat("'", output.name(), "'", named_graph ? " of " + output.graph() : "");
}

v1::Diagnosis ExplainPart(const v1::OutputAccuracy& output, const Gates& gates, const v1::Target& target) {
  const v1::OutputPart& part = output.weakest_part();
  const std::string figures =
      output.has_agreement()
          ? absl::StrCat("most of ", part.place(), " differ")
          : absl::StrFormat("at %s its SQNR is %.1f dB, below %g dB, although the whole reaches %.1f dB", part.place(),
                            part.sqnr_db(), gates.PartSqnrDb(), output.sqnr_db());
  const bool shares_range = !output.has_agreement() && target.has_report() && target.report().precision() != "fp16";
  return MakeDiagnosis(Cause::kOutputPartLost,
                       absl::StrCat("A part of the output ", Named(output), " is lost: ", figures, "."),
                       shares_range ? "All of an output shares one quantized range. Return values of different sizes, "
                                      "such as boxes and scores, as separate outputs, or use a wider precision."
                                    : AccuracyFix(target));
}

v1::Diagnosis Explain(Miss miss, const v1::OutputAccuracy& output, const Gates& gates, const v1::Target& target) {
  const std::string name = Named(output);
  if (miss == Miss::kFloatModelNan) {
    return MakeDiagnosis(Cause::kFloatModelNan,
                         absl::StrCat("The float model itself gives NaN in the output ", name, " on these inputs."),
                         "Give --inputs on which the model works, or correct the model.");
  }
  if (HasNotice(target, Notice::kDrawsRandomNumbers)) {
    return MakeDiagnosis(Cause::kRandomModel,
                         absl::StrCat("The model draws random numbers, so no binary can match its output ", name, "."),
                         "Make the noise an input of the model, or take the binary unchecked with --no-validate.");
  }
  if (miss == Miss::kPart) return ExplainPart(output, gates, target);
  if (miss == Miss::kSqnr) {
    const bool not_finite = output.max_abs_error() == std::numeric_limits<double>::max();
    return MakeDiagnosis(
        Cause::kAccuracyBelowGate,
        not_finite ? absl::StrCat("The output ", name, " has NaN or a wrong infinity, and so misses the gate.")
                   : absl::StrFormat("The output %s has an SQNR of %.1f dB, below the gate of %g dB.", name,
                                     output.sqnr_db(), gates.sqnr_db),
        AccuracyFix(target));
  }
  const bool top1 = miss == Miss::kTop1;
  return MakeDiagnosis(
      Cause::kAgreementBelowGate,
      absl::StrFormat("The output %s agrees with the float model in %.1f%% of its %s, below the gate of %g%%.", name,
                      100 * (top1 ? output.top1_agreement() : output.agreement()), top1 ? "top classes" : "values",
                      100 * gates.agreement),
      top1 ? AccuracyFix(target)
           : "Return the floats that these values are chosen from, to see how exact they are. If near "
             "ties decide them, use a wider precision or a lower --min-agreement.");
}

}  // namespace

void BlameTwin(const std::string& twin, v1::Diagnosis& diagnosis) {
  diagnosis.set_summary(absl::StrCat("The check of its twin, compiled ", twin, ", failed. ", diagnosis.summary()));
  if (diagnosis.fault() != v1::FAULT_MODEL) return;
  absl::StrAppend(diagnosis.mutable_fix(), " The binary itself has not run: only --on hardware checks it.");
}

void Judge(const v1::ValidationSpec& spec, bool fp16, v1::Target& target) {
  v1::Validation& validation = *target.mutable_validation();
  validation.set_passed(true);
  // Without a float model there is nothing to hold against a gate.
  if (validation.outputs().empty()) return;
  Gates gates = Gates::Default(fp16);
  if (spec.has_min_sqnr_db()) gates.sqnr_db = spec.min_sqnr_db();
  if (spec.has_min_agreement()) gates.agreement = gates.top1_agreement = spec.min_agreement();
  validation.set_min_sqnr_db(gates.sqnr_db);
  validation.set_min_agreement(gates.agreement);

  const auto gravity = [&](const v1::OutputAccuracy& output) {
    return std::tuple(FindMiss(output, gates), -output.sqnr_db());
  };
  const v1::OutputAccuracy& worst = *std::ranges::max_element(validation.outputs(), {}, gravity);
  if (const Miss miss = FindMiss(worst, gates); miss != Miss::kNone) {
    v1::Diagnosis& diagnosis = *target.mutable_diagnosis() = Explain(miss, worst, gates, target);
    const bool skips_layers = spec.has_min_sqnr_db() && !spec.debug_accuracy() && !fp16 && target.has_report();
    if (miss == Miss::kSqnr && skips_layers) *diagnosis.mutable_fix() += " --debug-accuracy compares the layers.";
  } else if (absl::c_all_of(validation.outputs(), [](const v1::OutputAccuracy& output) { return output.all_zero(); })) {
    *target.mutable_diagnosis() =
        MakeDiagnosis(Cause::kNothingProven,
                      "The float model and the binary both give only zeros on these inputs, which proves nothing.",
                      "Give --inputs on which the model gives other values.");
  }
  validation.set_passed(!target.has_diagnosis());
}

}  // namespace hexforge
