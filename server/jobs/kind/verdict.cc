#include "server/jobs/kind/verdict.h"

#include <limits>
#include <tuple>

#include "absl/algorithm/container.h"
#include "absl/strings/str_format.h"
#include "common/ids/ids.h"
#include "common/qnn/accuracy/figures.h"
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
  if (miss == Miss::kAccuracyDrop) {
    return MakeDiagnosis(Cause::kAccuracyDropped,
                         absl::StrFormat("The accuracy of the output %s is %s, above the gate of %g.", name,
                                         AccuracyText(output.accuracy()), gates.accuracy_drop.value_or(0)),
                         GeneralAdvice("accuracy"));
  }
  if (miss == Miss::kCosine) {
    return MakeDiagnosis(Cause::kCosineBelowGate,
                         absl::StrFormat("The output %s has a mean cosine of %s, below the gate of %g.", name,
                                         CosineText(output), gates.cosine.value_or(0)),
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

// For a gate that the user has set, and that the output holds.
bool MayMissOnOthers(const v1::ValidationSpec& spec, const v1::OutputAccuracy& output) {
  return (output.has_agreement_interval() && output.agreement_interval().low() < spec.min_agreement()) ||
         (spec.has_min_cosine() && output.has_mean_cosine() &&
          (!output.has_cosine_interval() || output.cosine_interval().low() < spec.min_cosine())) ||
         (spec.has_max_accuracy_drop() && output.accuracy().drop_interval().high() > spec.max_accuracy_drop());
}

void NoteWeakGates(const v1::ValidationSpec& spec, v1::Validation& validation) {
  const auto none = [&](const auto& is) { return absl::c_none_of(validation.outputs(), is); };
  if (spec.has_min_agreement() && none([](const auto& output) { return AgreementOf(output).has_value(); })) {
    AddNotice(Notice::kGateUnused, "--min-agreement judges nothing: no output has integers or a classifier's scores.",
              validation);
  }
  if (spec.has_min_cosine() && none([](const auto& output) { return output.has_mean_cosine(); })) {
    AddNotice(Notice::kGateUnused, "--min-cosine judges nothing: no output has floats.", validation);
  }
  if (!validation.passed() || none([&](const auto& output) { return MayMissOnOthers(spec, output); })) return;
  AddNotice(Notice::kFewSamples,
            absl::StrFormat("It holds the gates on these %d samples, but an interval reaches past one. More --inputs "
                            "would tell whether it holds on others.",
                            validation.samples()),
            validation);
}

}  // namespace

void KeepTopClassesOfClassifiers(const v1::ValidationSpec& spec, v1::Validation& validation) {
  if (spec.has_min_agreement() && std::ranges::none_of(validation.outputs(), &v1::OutputAccuracy::classifier)) return;
  for (v1::OutputAccuracy& output : *validation.mutable_outputs()) {
    if (output.classifier() || output.has_agreement()) continue;
    output.clear_top1_agreement();
    output.clear_agreement_interval();
  }
}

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
  KeepTopClassesOfClassifiers(spec, validation);
  const Gates gates = Gates::Of(spec, fp16);
  validation.set_min_sqnr_db(gates.sqnr_db);
  validation.set_min_agreement(gates.agreement);
  if (gates.cosine) validation.set_min_cosine(*gates.cosine);
  if (gates.accuracy_drop) validation.set_max_accuracy_drop(*gates.accuracy_drop);

  const auto gravity = [&](const v1::OutputAccuracy& output) {
    return std::tuple(FindMiss(output, gates), -output.sqnr_db());
  };
  const v1::OutputAccuracy& worst = *std::ranges::max_element(validation.outputs(), {}, gravity);
  if (gates.accuracy_drop && absl::c_none_of(validation.outputs(), [](const auto& o) { return o.has_accuracy(); })) {
    *target.mutable_diagnosis() = MakeDiagnosis(
        Cause::kNoLabels, "--max-accuracy-drop needs labels that fit an output, and the samples have none.",
        "Give each sample's class: as an array 'labels', as the pictures' folders, or after a tab on each "
        "line. Or use --min-agreement.");
  } else if (const Miss miss = FindMiss(worst, gates); miss != Miss::kNone) {
    *target.mutable_diagnosis() = Explain(miss, worst, gates, target);
  } else if (absl::c_all_of(validation.outputs(), [](const v1::OutputAccuracy& output) { return output.all_zero(); })) {
    *target.mutable_diagnosis() =
        MakeDiagnosis(Cause::kNothingProven,
                      "The float model and the binary both give only zeros on these inputs, which proves nothing.",
                      "Give --inputs on which the model gives other values.");
  }
  validation.set_passed(!target.has_diagnosis());
  NoteWeakGates(spec, validation);
}

}  // namespace hexforge
