// The most that the readers take. docs/models.md points users here.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace hexforge {

inline constexpr uint64_t kMaxZipEntries = 100'000;
// Of an archive's compressed entries together. Stored entries are bounded by the file's own size.
inline constexpr uint64_t kMaxModelInflatedBytes = uint64_t{2} << 30;
inline constexpr uint64_t kMaxSamplesInflatedBytes = uint64_t{16} << 30;
inline constexpr uint64_t kMaxJsonBytes = uint64_t{128} << 20;
inline constexpr uint64_t kMaxJsonValues = 10'000'000;
// Protobuf's own limit.
inline constexpr uint64_t kMaxOnnxBytes = (uint64_t{2} << 30) - 1;
inline constexpr uint64_t kMaxOnnxFields = 20'000'000;
// Of an entry in an archive, or a key in its JSON.
inline constexpr uint64_t kMaxNameBytes = 4096;
inline constexpr uint64_t kMaxNesting = 100;
inline constexpr uint64_t kMaxTensors = 500'000;
inline constexpr uint64_t kMaxInputs = 1024;
inline constexpr uint64_t kMaxRank = 32;
inline constexpr uint64_t kMaxExternalFiles = 10'000;
// The inputs and outputs of all validation samples together: the most files that a worker takes from a step.
inline constexpr int64_t kMaxValidationTensors = 20'000;
inline constexpr int64_t kMaxInputElements = int64_t{1} << 32;

// The readers' error for a file that is past a limit. Any other code means that the file is damaged.
template <typename Amount>
absl::Status PastLimit(const Amount& limit, absl::string_view what) {
  return absl::ResourceExhaustedError(absl::StrCat("it has more than ", limit, " ", what));
}

}  // namespace hexforge
