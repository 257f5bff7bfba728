// What a search tries: whole precisions for `tune`, and before those the mixes that a simulation has found for `auto`.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "hexforge/v1/job.pb.h"
#include "hexforge/v1/soc.pb.h"
#include "hexforge/v1/task.pb.h"

namespace hexforge {

struct Candidate {
  std::string name;
  v1::CompileOptions options;
};

// Lists its precisions, or else all, each once and the smallest first.
absl::Status CleanTune(v1::TuneSpec& spec);

// For a target whose trials have all ended. Empty once the search is over.
std::vector<Candidate> NextCandidates(const v1::CompileSpec& spec, const v1::Soc& soc, const v1::SearchReport& found,
                                      const v1::Target& target);

}  // namespace hexforge
