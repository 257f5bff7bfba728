// The files that hold a model's weights, if it does not hold them itself.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace hexforge {

// The names of those that exist in the model's folder; preflight reports the others. A model names its own files, so
// one that a link takes out of that folder is an error: it could be any file of the user's.
absl::StatusOr<std::vector<std::string>> FindExternalData(const std::filesystem::path& model);

}  // namespace hexforge
