#include "common/qnn/accuracy/gates.h"

#include <algorithm>

namespace hexforge {

double Gates::PartSqnrDb() const { return std::min(sqnr_db, 15.0); }

Miss FindMiss(const v1::OutputAccuracy& output, const Gates& gates) {
  if (output.float_model_nan()) return Miss::kFloatModelNan;
  if (output.all_zero()) return Miss::kNone;
  if (output.has_agreement()) {
    // Bytes may be pixels, which rounding moves by one.
    const bool close_pixels = output.dtype() == "uint8" && output.sqnr_db() >= gates.sqnr_db;
    if (output.agreement() < gates.agreement && !close_pixels) return Miss::kAgreement;
    return output.has_weakest_part() && gates.agreement > 0 && !close_pixels ? Miss::kPart : Miss::kNone;
  }
  if (output.sqnr_db() < gates.sqnr_db) return Miss::kSqnr;
  if (output.has_weakest_part() && output.weakest_part().sqnr_db() < gates.PartSqnrDb()) return Miss::kPart;
  return output.has_top1_agreement() && output.top1_agreement() < gates.top1_agreement ? Miss::kTop1 : Miss::kNone;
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
