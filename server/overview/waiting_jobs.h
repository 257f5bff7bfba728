// The jobs that wait, and why.
#pragma once

#include "hexforge/v1/dashboard_service.pb.h"
#include "server/access/caller.h"
#include "server/scheduler/waiting_reasons.h"

namespace hexforge {

// Sets `waiting_jobs` and `more_may_wait`.
void ReadWaitingJobs(Transaction& tx, const Caller& caller, WaitingReasons& reasons, v1::GetOverviewResponse& overview);

}  // namespace hexforge
