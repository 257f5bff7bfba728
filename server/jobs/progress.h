// Taking a job as far as its steps allow.
#pragma once

#include "server/cache/blob_table.h"
#include "server/store/records.pb.h"

namespace hexforge {

// For a live job with a plan. Takes in what its steps have done, finds or starts those that it needs next, leaves those
// that it no longer needs, and sets its targets' states. Calling it again changes nothing.
// Gives the files of the results that it has taken, which the caller must pin.
Files AdvanceJob(Transaction& tx, records::Job& job);

// Makes the job wait for no step.
void LeaveSteps(Transaction& tx, records::Job& job);

}  // namespace hexforge
