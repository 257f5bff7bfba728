// A folder of pictures goes to the server as one zip.
#pragma once

#include <filesystem>

#include "absl/status/status.h"

namespace hexforge {

// The same pictures under the same names give the same bytes. INVALID_ARGUMENT if there are none, or too many.
absl::Status PackPictures(const std::filesystem::path& folder, const std::filesystem::path& zip);

}  // namespace hexforge
