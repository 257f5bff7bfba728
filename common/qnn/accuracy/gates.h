// Holding an output's figures against a validation's gates.
#pragma once

#include <cstdint>
#include <optional>

#include "hexforge/v1/job.pb.h"

namespace hexforge {

struct Gates {
  static Gates Default(bool fp16) { return fp16 ? Gates{25, 0.95} : Gates{20, 0.9}; }
  // Those that it gives, and the defaults for the rest.
  static Gates Of(const v1::ValidationSpec& spec, bool fp16);
  // A part has fewer of its range's steps than the whole has, so it need only be of use.
  double PartSqnrDb() const;

  double sqnr_db = 0;
  // For integer and boolean outputs.
  double agreement = 0;
  // For a classifier's scores.
  double top1_agreement = 0;
  std::optional<double> cosine = std::nullopt;
  // In percentage points.
  std::optional<double> accuracy_drop = std::nullopt;
};

// The gravest comes last.
enum class Miss : uint8_t { kNone, kCosine, kTop1, kAccuracyDrop, kPart, kAgreement, kSqnr, kFloatModelNan };

// An output that is all zeros on both sides misses nothing, and proves nothing.
Miss FindMiss(const v1::OutputAccuracy& output, const Gates& gates);

// In percentage points.
double DropOf(const v1::LabelAccuracy& accuracy);
// Of its integers or top classes. Unset if it has neither.
std::optional<double> AgreementOf(const v1::OutputAccuracy& output);

// Of the outputs that their SQNR judges. Unset if there is none.
std::optional<double> WorstSqnrDb(const v1::Validation& validation);

}  // namespace hexforge
