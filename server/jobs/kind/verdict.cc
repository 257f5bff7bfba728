#include "server/jobs/kind/verdict.h"

#include <limits>
#include <tuple>

#include "absl/algorithm/container.h"
#include "absl/strings/str_format.h"
#include "common/ids/ids.h"
#include "common/qnn/accuracy/gates.h"
#include "common/qnn/diagnosis/advice.h"

namespace hexforge {
namespace {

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
                       GeneralAdvice(shares_range ? "shared_range" : "accuracy"));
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
                         "Make the noise an input of the model.");
  }
  if (miss == Miss::kPart) return ExplainPart(output, gates, target);
  if (miss == Miss::kSqnr) {
    const bool not_finite = output.max_abs_error() == std::numeric_limits<double>::max();
    return MakeDiagnosis(
        Cause::kAccuracyBelowGate,
        not_finite ? absl::StrCat("The output ", name, " has NaN or a wrong infinity, and so misses the gate.")
                   : absl::StrFormat("The output %s has an SQNR of %.1f dB, below the gate of %g dB.", name,
                                     output.sqnr_db(), gates.sqnr_db),
        GeneralAdvice("accuracy"));
  }
  const bool top1 = miss == Miss::kTop1;
  return MakeDiagnosis(
      Cause::kAgreementBelowGate,
      absl::StrFormat("The output %s agrees with the float model in %.1f%% of its %s, below the gate of %g%%.", name,
                      100 * (top1 ? output.top1_agreement() : output.agreement()), top1 ? "top classes" : "values",
                      100 * gates.agreement),
      GeneralAdvice(top1 ? "accuracy" : "near_ties"));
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
    *target.mutable_diagnosis() = Explain(miss, worst, gates, target);
  } else if (absl::c_all_of(validation.outputs(), [](const v1::OutputAccuracy& output) { return output.all_zero(); })) {
    *target.mutable_diagnosis() =
        MakeDiagnosis(Cause::kNothingProven,
                      "The float model and the binary both give only zeros on these inputs, which proves nothing.",
                      "Give --inputs on which the model gives other values.");
  }
  validation.set_passed(!target.has_diagnosis());
}

}  // namespace hexforge
