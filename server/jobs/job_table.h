// Stored jobs.
#pragma once

#include <string>
#include <vector>

#include "hexforge/v1/job_service.pb.h"
#include "server/store/database.h"
#include "server/store/records.pb.h"

namespace hexforge {

// What a live job waits for, when that is not a step.
enum class Blocker { kToolchain = 1, kInput = 2 };

// Notified when the job changes.
std::string JobTopic(const std::string& id);

void InsertJob(Transaction& tx, const records::Job& job, const std::string& request_id);
// Also raises its version.
void SaveJob(Transaction& tx, records::Job& job);

// For an id that a client gave: NOT_FOUND unless the project has it.
absl::StatusOr<records::Job> FindJob(Transaction& tx, const std::string& project, const std::string& id);
// For an id that the database gave.
records::Job LoadJob(Transaction& tx, const std::string& id);
std::optional<records::Job> FindJobByRequest(Transaction& tx, const std::string& project,
                                             const std::string& request_id);
void FreeRequestId(Transaction& tx, const std::string& job_id);
void DeleteJob(Transaction& tx, const std::string& id);

int64_t NewestJobSeq(Transaction& tx);
int64_t CountLiveJobs(Transaction& tx, const std::string& project);

// These give ids of live jobs.
std::vector<std::string> BlockedJobs(Transaction& tx, Blocker blocker);
std::vector<std::string> OverdueJobs(Transaction& tx);
std::vector<std::string> OldestJobs(Transaction& tx, const std::string& project, v1::State state, int most);

// Newest first. The request's SoC is spelled as the catalogue spells it. `response` gets the token of the next page.
absl::StatusOr<std::vector<records::Job>> ListJobPage(Transaction& tx, const std::string& project,
                                                      const v1::ListJobsRequest& request,
                                                      v1::ListJobsResponse& response);

}  // namespace hexforge
