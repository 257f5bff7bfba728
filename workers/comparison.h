// Comparing what a step's emulator gave with the float model's outputs. It happens outside the sandbox, with the meter
// that a farm uses.
#pragma once

#include "absl/status/statusor.h"
#include "client/lease/lease_loop.h"

namespace hexforge {

// For an attempt at a RunTask whose step has written `output_<run>_<sample>_<index>.raw`.
absl::StatusOr<v1::Validation> CompareOutputs(const Attempt& attempt);

}  // namespace hexforge
