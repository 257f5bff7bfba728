// Counts of ended jobs for each day, kept as jobs end, so that an overview reads no job.
#pragma once

#include <string>

#include "hexforge/v1/dashboard_service.pb.h"
#include "server/store/database.h"
#include "server/store/records.pb.h"

namespace hexforge {

inline constexpr int kMaxTallyDays = 90;

// Once for each job, when it has ended.
void TallyJob(Transaction& tx, const records::Job& job);

// Fills in all but the pools, for the last `days` days.
void ReadTallies(Transaction& tx, const std::string& project, int days, v1::GetOverviewResponse& overview);

}  // namespace hexforge
