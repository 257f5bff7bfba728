// What a user needs to know of a job that has ended, in a few lines for each SoC.
#pragma once

#include <optional>
#include <string>

#include "hexforge/v1/job.pb.h"

namespace hexforge {

// What a flag asked for, such as a profile, is given whole. `folder` is where the artifacts were saved.
std::string SummarizeJob(const v1::Job& job, const std::optional<std::string>& folder);

}  // namespace hexforge
