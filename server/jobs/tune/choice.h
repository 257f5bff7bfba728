// Which precisions a tuning tries next, and which one it takes.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "hexforge/v1/job.pb.h"

namespace hexforge {

// Lists its precisions, or else all, each once and the smallest first.
absl::Status CleanTune(v1::TuneSpec& spec);

// For a target whose trials have all ended. Empty once the search is over.
std::vector<std::string> NextPrecisions(const v1::TuneSpec& spec, const v1::Target& target);

// Ends the target with the results of the best trial, or with the reason why there is none.
void ChoosePrecision(v1::Target& target);

}  // namespace hexforge
