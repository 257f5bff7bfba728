#include "common/qnn/accuracy/gates.h"

#include <algorithm>
#include <cmath>

namespace hexforge {

Gates Gates::Of(const v1::ValidationSpec& spec, bool fp16) {
  Gates gates = Default(fp16);
  if (spec.has_min_sqnr_db()) gates.sqnr_db = spec.min_sqnr_db();
  if (spec.has_min_agreement()) gates.agreement = gates.top1_agreement = spec.min_agreement();
  if (spec.has_min_cosine()) gates.cosine = spec.min_cosine();
  if (spec.has_max_accuracy_drop()) gates.accuracy_drop = spec.max_accuracy_drop();
  return gates;
}

double Gates::PartSqnrDb() const { return std::min(sqnr_db, 15.0); }

// Rounded, so that 5 of 500 are 1 point and no more.
double DropOf(const v1::LabelAccuracy& accuracy) {
  return std::round((accuracy.float_percent() - accuracy.percent()) * 1e9) / 1e9;
}

std::optional<double> AgreementOf(const v1::OutputAccuracy& output) {
  if (output.has_agreement()) return output.agreement();
  return output.has_top1_agreement() ? std::optional(output.top1_agreement()) : std::nullopt;
}

Miss FindMiss(const v1::OutputAccuracy& output, const Gates& gates) {
  if (output.float_model_nan()) return Miss::kFloatModelNan;
  if (output.all_zero()) return Miss::kNone;
  if (output.has_agreement()) {
    // Bytes may be pixels, which rounding moves by one.
    const bool close_pixels = output.dtype() == "uint8" && output.sqnr_db() >= gates.sqnr_db;
    if (output.agreement() < gates.agreement && !close_pixels) return Miss::kAgreement;
    if (output.has_weakest_part() && gates.agreement > 0 && !close_pixels) return Miss::kPart;
  } else {
    if (output.sqnr_db() < gates.sqnr_db) return Miss::kSqnr;
    if (output.has_weakest_part() && output.weakest_part().sqnr_db() < gates.PartSqnrDb()) return Miss::kPart;
  }
  if (gates.accuracy_drop && output.has_accuracy() && DropOf(output.accuracy()) > *gates.accuracy_drop) {
    return Miss::kAccuracyDrop;
  }
  if (output.has_top1_agreement() && output.top1_agreement() < gates.top1_agreement) return Miss::kTop1;
  return gates.cosine && output.has_mean_cosine() && output.mean_cosine() < *gates.cosine ? Miss::kCosine : Miss::kNone;
}

std::optional<double> WorstSqnrDb(const v1::Validation& validation) {
  std::optional<double> worst;
  for (const v1::OutputAccuracy& output : validation.outputs()) {
    if (output.all_zero() || output.has_agreement()) continue;
    worst = std::min(worst.value_or(output.sqnr_db()), output.sqnr_db());
  }
  return worst;
}

}  // namespace hexforge
