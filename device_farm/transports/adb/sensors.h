// A phone's battery and temperatures, as Android's `dumpsys` gives them.
#pragma once

#include "absl/strings/string_view.h"
#include "hexforge/v1/profile.pb.h"

namespace hexforge {

// From what `dumpsys battery` and `dumpsys thermalservice` print.
v1::DeviceReadings ParseSensors(absl::string_view dump);

}  // namespace hexforge
