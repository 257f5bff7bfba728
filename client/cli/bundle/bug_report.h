// A bug report: a folder with what somebody else needs to look into a target that did not pass.
//
//   README.txt   the diagnosis, the versions, and the command that repeats it
//   job.json     the request and its results
//   logs.txt     of every step
//   artifacts/   of the target, and of its trials
//   inputs/      the user's own files, only if asked for
#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "client/connection/blobs.h"
#include "hexforge/v1/job.pb.h"

namespace hexforge {

// Replaces `folder`, or leaves it as it was. `target` is empty for a job that failed before it had one. A file that the
// server no longer has is named in README.txt. Gives a line on what of the user's it holds.
absl::StatusOr<std::string> WriteBugReport(Connection& connection, const v1::Job& job, const v1::Target& target,
                                           bool with_inputs, const Transfer& transfer,
                                           const std::filesystem::path& folder);

}  // namespace hexforge
