// Working on several files at once, so that one's round trips and syncs overlap another's hashing.
#pragma once

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace hexforge {

// Calls `work` with each index below `count`, on at most `threads` threads, of which the caller's is one. After an
// error no more are begun. Gives the error of the lowest index.
absl::Status RunAtOnce(size_t count, size_t threads, absl::FunctionRef<absl::Status(size_t)> work);

}  // namespace hexforge
