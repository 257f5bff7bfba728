// Taking a device that keeps failing out of use, and back into it.
//
// A binary that brings devices down proves nothing against them. So a fault counts once for each step, and once for
// each binary that is not known to be good. A model's fault never counts, and any pass clears the count.
#pragma once

#include <optional>
#include <string>

#include "server/scheduler/fleet.h"

namespace hexforge {

// An attempt on a device has ended, as its farm reported. The known-good step's inputs stay pinned.
void NoteDevicePass(Transaction& tx, const Runner& runner, const records::Step& step);
void NoteDeviceFault(Transaction& tx, const Runner& runner, const records::Step& step, const v1::Diagnosis& diagnosis);
bool IsKnownGood(Transaction& tx, const std::string& step_id);

// For a quarantined device, if one is due: a new step that repeats the last to give good outputs on that SoC, in any
// project. It belongs to that project, but no job waits for it, and it is never queued.
std::optional<records::Step> StartTrial(Transaction& tx, const Runner& runner);

}  // namespace hexforge
