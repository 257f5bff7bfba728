#include "server/scheduler/steps.h"

#include "absl/strings/str_cat.h"
#include "common/os/digest.h"
#include "common/text/enum_words.h"
#include "common/text/units.h"
#include "server/events/events.h"
#include "server/scheduler/leases.h"

namespace hexforge {
namespace {

// Gives the lane's id.
std::string EnterLane(Transaction& tx, const records::Step& step) {
  records::Lane lane;
  lane.set_project(step.project());
  lane.set_submitter(step.submitter());
  lane.set_priority(step.priority());
  *lane.mutable_needs() = step.work().needs();
  std::string id = Sha256Hex(lane.SerializeAsString()).substr(0, 24);
  tx.Run("INSERT INTO lanes (id, record) VALUES (?, ?) ON CONFLICT DO NOTHING", {id, lane});
  tx.Notify(kQueueTopic);
  return id;
}

void FollowHighestPriority(Transaction& tx, records::Step& step) {
  const int64_t highest = tx.Integer("SELECT MAX(priority) FROM waiters WHERE step_id = ?", {step.view().id()});
  if (highest == step.priority()) return;
  step.set_priority(static_cast<int32_t>(highest));
  SaveStep(tx, step);
}

}  // namespace

records::Step NewStep(Transaction& tx, const records::Job& job, const records::Work& work) {
  records::Step step;
  step.set_project(job.project());
  step.set_submitter(job.view().submitter());
  step.set_priority(job.view().priority());
  step.set_joinable(!work.key().empty() && !job.view().no_cache());
  *step.mutable_work() = work;
  v1::Step& view = *step.mutable_view();
  view.set_id(RandomHex(8));
  view.set_kind(work.kind());
  view.set_pool(work.needs().pool());
  view.set_state(v1::STATE_QUEUED);
  *view.mutable_create_time() = ToProto(tx.Now());
  return step;
}

JoinedStep JoinStep(Transaction& tx, const records::Job& job, const records::Work& work) {
  records::Step step = NewStep(tx, job, work);
  std::optional<records::Step> running;
  if (step.joinable()) {
    running = tx.Record<records::Step>("SELECT record FROM steps WHERE project = ? AND join_key = ?",
                                       {job.project(), work.key()});
  }
  if (running) {
    step = *running;
  } else {
    SaveStep(tx, step);
  }
  tx.Run("INSERT INTO waiters (step_id, job_id, priority) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
         {step.view().id(), job.view().id(), job.view().priority()});
  FollowHighestPriority(tx, step);
  return {step.view().id(), running.has_value()};
}

void LeaveStep(Transaction& tx, const std::string& step_id, const std::string& job_id) {
  tx.Run("DELETE FROM waiters WHERE step_id = ? AND job_id = ?", {step_id, job_id});
  records::Step step = LoadStep(tx, step_id);
  if (!IsLive(step.view().state())) return;
  if (tx.First("SELECT 1 FROM waiters WHERE step_id = ? LIMIT 1", {step_id})) return FollowHighestPriority(tx, step);
  if (std::optional<StoredLease> lease = FindLease(tx, step.lease_id()); lease && lease->expires) {
    EndLease(tx, lease->record);
  }
  EndStep(tx, step, v1::STATE_CANCELLED);
}

std::vector<std::string> WaitingJobs(Transaction& tx, const std::string& step_id) {
  return tx.Texts("SELECT j.id FROM waiters w JOIN jobs j ON j.id = w.job_id WHERE w.step_id = ? ORDER BY j.seq",
                  {step_id});
}

bool IsWaitingFor(Transaction& tx, const std::string& step_id, const std::string& job_id) {
  return tx.First("SELECT 1 FROM waiters WHERE step_id = ? AND job_id = ?", {step_id, job_id}).has_value();
}

std::optional<records::Step> FindStep(Transaction& tx, const std::string& id) {
  return tx.Record<records::Step>("SELECT record FROM steps WHERE id = ?", {id});
}

records::Step LoadStep(Transaction& tx, const std::string& id) {
  return tx.Required<records::Step>("the step " + id, "SELECT record FROM steps WHERE id = ?", {id});
}

void SaveStep(Transaction& tx, const records::Step& step) {
  const v1::Step& view = step.view();
  const std::vector<std::string> old_lane =
      tx.Texts("SELECT lane FROM steps WHERE id = ? AND lane IS NOT NULL", {view.id()});
  const Value lane = view.state() == v1::STATE_QUEUED ? EnterLane(tx, step) : Value();
  tx.Run(
      "INSERT INTO steps (id, project, join_key, lane, record) VALUES (?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE "
      "SET join_key = excluded.join_key, lane = excluded.lane, record = excluded.record",
      {view.id(), step.project(), Value::If(step.joinable() && IsLive(view.state()), step.work().key()), lane, step});
  for (const std::string& id : old_lane) {
    tx.Run("DELETE FROM lanes WHERE id = ? AND NOT EXISTS (SELECT 1 FROM steps WHERE lane = ?)", {id, id});
  }
}

void EndStep(Transaction& tx, records::Step& step, v1::State state) {
  step.mutable_view()->set_state(state);
  step.mutable_view()->clear_stage();
  *step.mutable_view()->mutable_end_time() = ToProto(tx.Now());
  SaveStep(tx, step);
  RecordStepEnded(step.view());
}

void DeleteStep(Transaction& tx, const std::string& id) { tx.Run("DELETE FROM steps WHERE id = ?", {id}); }

std::optional<int64_t> SeqOfQueuedStep(Transaction& tx, const std::string& id) {
  const auto row = tx.First("SELECT seq FROM steps WHERE id = ? AND lane IS NOT NULL", {id});
  return row ? std::optional((*row)[0].integer) : std::nullopt;
}

std::map<std::string, records::Lane> Lanes(Transaction& tx) {
  std::map<std::string, records::Lane> lanes;
  for (const Row& row : tx.Run("SELECT id, record FROM lanes")) lanes[row[0].bytes] = tx.Parse<records::Lane>(row[1]);
  return lanes;
}

std::vector<records::Step> OldestQueuedSteps(Transaction& tx) {
  return tx.Records<records::Step>(
      "SELECT record FROM steps WHERE seq IN "
      "(SELECT (SELECT MIN(q.seq) FROM steps q WHERE q.lane = lanes.id) FROM lanes)");
}

std::map<int64_t, records::Step> StepsInLane(Transaction& tx, const std::string& lane, int64_t last) {
  std::map<int64_t, records::Step> steps;
  for (const Row& row :
       tx.Run("SELECT seq, record FROM steps WHERE lane = ? AND seq <= ? ORDER BY seq", {lane, last})) {
    steps[row[0].integer] = tx.Parse<records::Step>(row[1]);
  }
  return steps;
}

std::optional<int64_t> SeqInLane(Transaction& tx, const std::string& lane, int64_t ahead) {
  const auto row = tx.First("SELECT seq FROM steps WHERE lane = ? ORDER BY seq LIMIT 1 OFFSET ?", {lane, ahead});
  return row ? std::optional((*row)[0].integer) : std::nullopt;
}

int64_t CountInLane(Transaction& tx, const std::string& lane, int64_t before) {
  return tx.Integer("SELECT COUNT(*) FROM steps WHERE lane = ? AND seq < ?", {lane, before});
}

std::optional<std::string> LockStepInLane(Transaction& tx, const std::string& lane, int64_t seq) {
  const auto row = tx.LockFirst("SELECT id FROM steps WHERE lane = ? AND seq >= ? ORDER BY seq LIMIT 1", {lane, seq});
  return row ? std::optional((*row)[0].bytes) : std::nullopt;
}

std::string StepTitle(const v1::Step& step) {
  return absl::StrCat(Word(step.kind()), step.pool().empty() ? "" : " ", step.pool());
}

}  // namespace hexforge
