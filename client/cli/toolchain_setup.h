// Installing the compiler toolchain on a machine that has only the programs.
#pragma once

#include <stop_token>
#include <string>

#include "absl/status/status.h"

namespace hexforge {

// Makes sure of HomeToolchainFolder(), with progress on stderr. It is quick and silent if that is current, and safe to
// cut off or to run twice at once. INVALID_ARGUMENT if the folder cannot be written, and CANCELLED after a stop.
absl::Status SetUpToolchain(std::stop_token stop);

// The same for a toolchain beside it, with a version of QNN or the SDK in a folder. It prints that toolchain's folder.
absl::Status SetUpQnn(const std::string& version_or_sdk, std::stop_token stop);

}  // namespace hexforge
