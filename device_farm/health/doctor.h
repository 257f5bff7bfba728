// `hexforge-farm doctor`: what stands between each device and a run, and the fix.
#pragma once

#include <map>
#include <optional>
#include <ostream>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "device_farm/kits/kits.h"
#include "device_farm/transports/transport.h"

namespace hexforge {

// Prints a line for each check, and gives whether all passed. It changes nothing on a device, so a farm may be running.
// `on_server` has the farm's devices by serial, if the server answers.
absl::StatusOr<bool> ExamineDevices(const Transports& transports, const SocCatalogue& socs, Kits& kits,
                                    const std::optional<std::map<std::string, v1::Device>>& on_server,
                                    std::ostream& out, std::stop_token stop);

}  // namespace hexforge
