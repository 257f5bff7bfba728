// Several sizes of one model in one binary.
#pragma once

#include "absl/status/status.h"
#include "hexforge/v1/job.pb.h"

namespace hexforge {

// Puts a graph for each size in the place of one that has several, as `Graph.shapes` says. Its graphs are clean.
absl::Status SplitSizes(v1::CompileSpec& spec, size_t most_graphs);

}  // namespace hexforge
