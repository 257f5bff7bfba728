// Holding an output's figures against a validation's gates.
#pragma once

#include <cstdint>
#include <optional>

#include "hexforge/v1/report.pb.h"

namespace hexforge {

struct Gates {
  static Gates Default(bool fp16) { return fp16 ? Gates{25, 0.95} : Gates{20, 0.9}; }
  // A part has fewer of its range's steps than the whole has, so it need only be of use.
  double PartSqnrDb() const;

  double sqnr_db = 0;
  // For integer and boolean outputs.
  double agreement = 0;
  // For a classifier's scores.
  double top1_agreement = 0;
};

// The gravest comes last.
enum class Miss : uint8_t { kNone, kTop1, kPart, kAgreement, kSqnr, kFloatModelNan };

// An output that is all zeros on both sides misses nothing, and proves nothing.
Miss FindMiss(const v1::OutputAccuracy& output, const Gates& gates);

// Of the outputs that their SQNR judges. Unset if there is none.
std::optional<double> WorstSqnrDb(const v1::Validation& validation);

}  // namespace hexforge
