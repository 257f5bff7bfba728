// Moving a step that passed one runner's memory limit to a runner with a higher one.
//
// While such a step is queued, its needs exceed that limit, and its result holds the failure that it ends with if no
// such runner is left.
#pragma once

#include <vector>

#include "server/scheduler/fleet.h"

namespace hexforge {

// For an attempt that has failed. If it passed its memory limit, and a runner of `fleet` has a higher one, this raises
// the step's needs and gives true.
bool AskForMoreMemory(const Fleet& fleet, const records::Lease& lease, const v1::Diagnosis& failure,
                      records::Step& step);

// For a live step.
inline bool AwaitsMoreMemory(const records::Step& step) { return step.result().has_failure(); }

// The queued steps whose larger runners have all left, and were last heard before `heard_since`. Each has the failure
// to end it with.
std::vector<records::Step> StepsLeftWithoutMemory(Transaction& tx, absl::Time heard_since);

}  // namespace hexforge
