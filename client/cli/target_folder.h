// The folder of one target's artifacts, `DIR/<SOC>`, where a usual name only ever stands for a binary that passed.
//
//   net.pte            passed
//   net.pte.failed     did not
//   net.pte.previous   was there before a job that gave no such file
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hexforge/v1/job.pb.h"

namespace hexforge {

inline constexpr char kFailedSuffix[] = ".failed";
inline constexpr char kPreviousSuffix[] = ".previous";

// Whether the target was to make a binary, and did not pass. A run makes none.
bool HasFailedBinary(const v1::Job& job, const v1::Target& target);

// The job as one of which nothing is to be saved: no target has passed, and none has artifacts.
v1::Job WithoutResults(v1::Job job);

// Sets aside what would be taken for the target's result and is not, and gives those names. It leaves the job's inputs,
// and other binaries with their contexts. The artifacts' names must be safe.
absl::StatusOr<std::vector<std::string>> SetAsideOlder(const v1::Job& job, const v1::Target& target,
                                                       const std::filesystem::path& folder);

// Renames a file or a folder to its `.previous`, which it replaces.
absl::Status SetAside(const std::filesystem::path& path);

}  // namespace hexforge
