// Steps, their lanes, and the jobs that wait for them. A step exists only once its inputs do, so it can run at once.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "server/store/database.h"
#include "server/store/records.pb.h"

namespace hexforge {

// Notified when a step is queued, or who can run steps changes.
inline constexpr char kQueueTopic[] = "queue";

inline bool IsLive(v1::State state) { return state == v1::STATE_QUEUED || state == v1::STATE_RUNNING; }

// Queued, and not yet saved.
records::Step NewStep(Transaction& tx, const records::Job& job, const records::Work& work);

struct JoinedStep {
  std::string id;
  // It was there already.
  bool shared = false;
};

// Makes the job wait for the live step that has the work's key, or else for a new one. A job with `no_cache` always
// gets a step of its own.
JoinedStep JoinStep(Transaction& tx, const records::Job& job, const records::Work& work);
// Cancels the step if it is live and nobody else waits for it.
void LeaveStep(Transaction& tx, const std::string& step_id, const std::string& job_id);
std::vector<std::string> WaitingJobs(Transaction& tx, const std::string& step_id);
bool IsWaitingFor(Transaction& tx, const std::string& step_id, const std::string& job_id);

std::optional<records::Step> FindStep(Transaction& tx, const std::string& id);
// Fails the transaction if there is no such step.
records::Step LoadStep(Transaction& tx, const std::string& id);
// Also puts it into its lane or takes it out, as its state says.
void SaveStep(Transaction& tx, const records::Step& step);
void EndStep(Transaction& tx, records::Step& step, v1::State state);
void DeleteStep(Transaction& tx, const std::string& id);

// Steps are numbered as they are made. Empty unless it is in a lane.
std::optional<int64_t> SeqOfQueuedStep(Transaction& tx, const std::string& id);
// By id. Each has a queued step.
std::map<std::string, records::Lane> Lanes(Transaction& tx);
// The step that has waited longest in each lane.
std::vector<records::Step> OldestQueuedSteps(Transaction& tx);
// By `seq`, up to `last`.
std::map<int64_t, records::Step> StepsInLane(Transaction& tx, const std::string& lane, int64_t last = INT64_MAX);
// The `seq` of the step that has `ahead` others before it.
std::optional<int64_t> SeqInLane(Transaction& tx, const std::string& lane, int64_t ahead = 0);
int64_t CountInLane(Transaction& tx, const std::string& lane, int64_t before = INT64_MAX);
// The id of the first step from `seq` on that no other contender has locked.
std::optional<std::string> LockStepInLane(Transaction& tx, const std::string& lane, int64_t seq);

// "compile SM8650".
std::string StepTitle(const v1::Step& step);

}  // namespace hexforge
