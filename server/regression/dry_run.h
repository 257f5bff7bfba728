// What a batch would do.
#pragma once

#include <vector>

#include "server/jobs/jobs.h"
#include "server/regression/draft.h"

namespace hexforge {

// Preflights and plans every cell, and looks its keys up. It stops with CANCELLED once `abandoned`.
absl::StatusOr<std::vector<v1::PlannedCell>> PlanCells(Database& database, Jobs& jobs, const SocCatalogue& socs,
                                                       const DraftBatch& draft, absl::FunctionRef<bool()> abandoned);

}  // namespace hexforge
