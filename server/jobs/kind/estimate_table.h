// What was predicted for each binary that a project compiled, and what its devices then measured.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/qnn/estimates/latency.h"
#include "server/store/database.h"
#include "server/store/records.pb.h"

namespace hexforge {

// When a job has ended: keeps the estimates of its binaries, and its measurements of any that has one.
void RememberEstimates(Transaction& tx, const records::Job& job);

// Adds to the job's `estimated` the latest measurements on its targets' SoCs. For a run, it first adds its binaries.
absl::Status RecallEstimates(Database& database, records::Job& job);
// Those measurements, for one of the SoCs.
std::vector<MeasuredModel> MeasuredOn(const records::Job& job, const std::string& soc);

// Those that were never measured.
void DeleteEstimates(Transaction& tx, absl::Time made_before);

}  // namespace hexforge
