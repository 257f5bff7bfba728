// Moving part of a job to another build of its toolchain, when the workers of its own are gone.
//
// A key covers the fingerprint, so a target that moves starts over. Only those move that could not end otherwise.
#pragma once

#include <string>
#include <vector>

#include "server/store/records.pb.h"

namespace hexforge {

// The live targets that wait for this queued step. One for which a worker still runs another step is left out, since a
// drain is there to let that end.
std::vector<int> TargetsHeldUpBy(const records::Job& job, const std::string& step_id);

}  // namespace hexforge
