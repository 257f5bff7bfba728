// A project at a glance.
#pragma once

#include "hexforge/v1/dashboard_service.pb.h"
#include "server/access/caller.h"
#include "server/store/database.h"
#include "server/store/records.pb.h"

namespace hexforge {

// Since it was created: a step that is tried again has kept its jobs waiting all along.
absl::Duration WaitOf(Transaction& tx, const records::Step& step);

absl::StatusOr<v1::GetOverviewResponse> GetOverview(Database& database, const Caller& caller,
                                                    const v1::GetOverviewRequest& request);

}  // namespace hexforge
