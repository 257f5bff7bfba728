#include "server/scheduler/queue.h"

#include <tuple>

#include "absl/algorithm/container.h"
#include "server/scheduler/leases.h"
#include "server/scheduler/locality.h"

namespace hexforge {
namespace {

bool FailedOn(const records::Needs& needs, const Runner& runner) {
  return absl::c_linear_search(needs.failed_on(), runner.Name());
}

bool MayTake(const Fleet& fleet, const Runner& runner, const records::Lane& lane, absl::Time now) {
  const records::Needs& needs = lane.needs();
  if (!runner.CanRun(needs) || !runner.WhyNotNow(needs, lane.submitter()).empty()) return false;
  if (!FailedOn(needs, runner)) return true;
  return now >= absl::FromUnixMicros(needs.retry_micros()) && !HasUntriedRunner(fleet, needs, lane.submitter());
}

struct Candidate {
  std::pair<int, int64_t> project_rank;
  std::tuple<int, int, int64_t> rank;
  // The `seq` of the lane's first step.
  int64_t oldest = 0;
  std::string lane_id;
  records::Lane lane;
};

struct Running {
  std::map<std::string, int> by_worker;
  std::map<std::string, int> by_project;
  std::map<std::pair<std::string, std::string>, int> by_submitter;
};

// Workers and devices are shared out apart.
Running CountRunning(Transaction& tx, bool on_devices) {
  Running running;
  for (const records::Lease& lease : LiveLeases(tx)) {
    if (lease.device().empty() == on_devices) continue;
    ++running.by_worker[lease.worker_id()];
    ++running.by_project[lease.project()];
    ++running.by_submitter[{lease.project(), lease.submitter()}];
  }
  return running;
}

// Empty if the step that `runner` would take from the lane is left for another worker.
std::optional<int64_t> ChooseStep(Transaction& tx, const Fleet& fleet, const Runner& runner, const Candidate& candidate,
                                  const Running& running, bool patient) {
  if (runner.device != nullptr) return candidate.oldest;
  bool alone = true;
  std::vector<std::string> free_workers;
  for (const Runner& other : fleet.Able(candidate.lane.needs())) {
    if (other.worker == runner.worker || other.worker->draining() || FailedOn(candidate.lane.needs(), other)) continue;
    alone = false;
    const auto busy = running.by_worker.find(other.worker->id());
    const int busy_slots = busy == running.by_worker.end() ? 0 : busy->second;
    if (patient && busy_slots < other.worker->slots()) free_workers.push_back(other.worker->id());
  }
  if (alone) return candidate.oldest;
  return ChooseLocalStep(tx, candidate.lane_id, candidate.oldest, runner.worker->id(), free_workers);
}

}  // namespace

bool HasUntriedRunner(const Fleet& fleet, const records::Needs& needs, const std::string& submitter) {
  return absl::c_any_of(fleet.Able(needs), [&](const Runner& runner) {
    return !FailedOn(needs, runner) && runner.WhyNotNow(needs, submitter).empty();
  });
}

std::optional<records::Step> TakeTurn(Transaction& tx, const Fleet& fleet, const Runner& runner, bool patient,
                                      bool& left_for_another) {
  std::vector<Candidate> candidates;
  std::optional<Running> running;
  std::map<std::string, int64_t> project_turns;
  for (const auto& [lane_id, lane] : Lanes(tx)) {
    if (!MayTake(fleet, runner, lane, tx.Now())) continue;
    const std::optional<int64_t> oldest = SeqInLane(tx, lane_id);
    if (!oldest) continue;
    if (!running) running = CountRunning(tx, runner.device != nullptr);
    const std::string& project = lane.project();
    if (!project_turns.contains(project)) {
      project_turns[project] = tx.Integer("SELECT MAX(turn) FROM shares WHERE project = ?", {project});
    }
    const int64_t turn =
        tx.Integer("SELECT turn FROM shares WHERE project = ? AND submitter = ?", {project, lane.submitter()});
    candidates.push_back({{running->by_project[project], project_turns[project]},
                          {-lane.priority(), running->by_submitter[{project, lane.submitter()}], turn},
                          *oldest,
                          lane_id,
                          lane});
  }
  absl::c_sort(candidates, [](const Candidate& a, const Candidate& b) {
    return std::tie(a.project_rank, a.rank, a.oldest) < std::tie(b.project_rank, b.rank, b.oldest);
  });
  for (const Candidate& candidate : candidates) {
    const std::optional<int64_t> chosen = ChooseStep(tx, fleet, runner, candidate, *running, patient);
    // A later lane's step would fill the slot that this one needs, should the other worker not come.
    left_for_another = !chosen;
    if (!chosen) break;
    std::optional<std::string> step = LockStepInLane(tx, candidate.lane_id, *chosen);
    if (!step && *chosen != candidate.oldest) step = LockStepInLane(tx, candidate.lane_id, candidate.oldest);
    if (!step) continue;
    tx.BecomeWriter();
    tx.Run(
        "INSERT INTO shares (project, submitter, turn) VALUES (?, ?, ?) "
        "ON CONFLICT (project, submitter) DO UPDATE SET turn = excluded.turn",
        {candidate.lane.project(), candidate.lane.submitter(), tx.Integer("SELECT MAX(turn) FROM shares") + 1});
    return LoadStep(tx, *step);
  }
  return std::nullopt;
}

}  // namespace hexforge
