// Hashing a file that may take minutes.
#pragma once

#include <stop_token>

#include "common/os/digest.h"

namespace hexforge {

// As DigestFile, but CANCELLED soon after a stop.
absl::StatusOr<FileDigest> DigestFileUnlessStopped(const std::filesystem::path& path, std::stop_token stop);

}  // namespace hexforge
