// The words that stand in for a calibration file, on the command line and in suites.
#pragma once

#include "absl/strings/match.h"
#include "hexforge/v1/model.pb.h"

namespace hexforge {

// Unspecified for anything else, which is a file's path.
inline v1::CalibrationStandIn FindStandIn(absl::string_view typed) {
  if (absl::EqualsIgnoreCase(typed, "example")) return v1::CALIBRATION_STAND_IN_EXAMPLE;
  return absl::EqualsIgnoreCase(typed, "random") ? v1::CALIBRATION_STAND_IN_RANDOM
                                                 : v1::CALIBRATION_STAND_IN_UNSPECIFIED;
}

}  // namespace hexforge
