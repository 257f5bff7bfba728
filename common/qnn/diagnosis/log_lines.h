// The lines of a log, however it was saved.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"

namespace hexforge {

// A longer line comes in overlapping pieces of this size.
inline constexpr size_t kMaxPieceBytes = 1024;

struct LinePiece {
  // Counts as `grep -n` does; by carriage returns in a log without line feeds.
  int64_t number;
  // Without colours, control bytes and HTML's escapes. It need not be valid UTF-8, and lives only during the call.
  absl::string_view text;
  // About how many bytes of the log come after it.
  size_t bytes_left;
};

// Calls `take` for each line that is not empty. `log` is UTF-8, or UTF-16 with a byte order mark.
void ForEachLine(absl::string_view log, absl::FunctionRef<void(const LinePiece&)> take);

}  // namespace hexforge
