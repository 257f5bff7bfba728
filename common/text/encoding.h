// Text as people save it: UTF-8, unless a byte order mark says UTF-16.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace hexforge {

// The text without its mark. UTF-16 is converted into `storage`, with U+FFFD for what is no character, and the result
// points there; other bytes are neither copied nor checked.
absl::string_view AsUtf8(absl::string_view bytes, std::string& storage);

// The same, for a file that a user names. Its errors are all INVALID_ARGUMENT, so that none is taken for a server's.
absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& file, int64_t max_bytes);

}  // namespace hexforge
