#include "server/scheduler/waiting_reasons.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "server/scheduler/queue.h"
#include "server/scheduler/step_memory.h"

namespace hexforge {
namespace {

// Counting stops at this, so that watching a job costs little however long the queue is.
constexpr int64_t kMostCounted = 1000;

}  // namespace

std::string WaitingReasons::Of(const records::Step& step) {
  const records::Needs& needs = step.work().needs();
  const std::vector<Runner> able = fleet_.Able(needs);
  if (able.empty() && AwaitsMoreMemory(step)) return "the worker or farm with enough memory has just left";
  if (able.empty()) return fleet_.WhyNobodyCan(needs);
  const auto is_free = [&](const Runner& runner) { return runner.WhyNotNow(needs, step.submitter()).empty(); };
  if (absl::c_none_of(able, is_free)) return able[0].WhyNotNow(needs, step.submitter());
  const int64_t ahead = StepsAhead(step);
  std::string reason = ahead == 0              ? "next"
                       : ahead >= kMostCounted ? absl::StrCat(kMostCounted, " or more ahead")
                                               : absl::StrCat(ahead, " ahead");
  absl::StrAppend(&reason, needs.has_device() ? " for a device" : "", " in pool ", PoolName(needs.pool()));
  if (step.faults() > 0) {
    absl::StrAppend(&reason, ", to try again after a fault on ", step.view().worker());
  } else if (AwaitsMoreMemory(step)) {
    absl::StrAppend(&reason, ", to try again with more memory than on ", *needs.failed_on().rbegin());
  }
  return reason;
}

int64_t WaitingReasons::StepsAhead(const records::Step& step) {
  if (lanes_.empty()) lanes_ = Lanes(tx_);
  const records::Needs& needs = step.work().needs();
  const int64_t seq = SeqOfQueuedStep(tx_, step.view().id()).value_or(0);
  int64_t ahead = 0;
  std::map<std::string, int64_t> older_by_submitter;
  std::map<std::string, int64_t> by_other_project;
  for (const auto& [lane, other] : lanes_) {
    if (other.needs().pool() != needs.pool() || other.needs().runner_case() != needs.runner_case()) continue;
    if (other.project() != step.project()) {
      by_other_project[other.project()] += CountBefore(lane, seq);
    } else if (other.priority() > step.priority()) {
      ahead += CountBefore(lane, INT64_MAX);
    } else if (other.priority() == step.priority()) {
      older_by_submitter[other.submitter()] += CountBefore(lane, seq);
    }
  }
  // Submitters and projects take turns, so another's long backlog is not all ahead.
  const int64_t turns = older_by_submitter[step.submitter()] + 1;
  for (const auto& [submitter, older] : older_by_submitter) ahead += std::min(older, turns);
  const int64_t project_turns = ahead + 1;
  for (const auto& [project, older] : by_other_project) ahead += std::min(older, project_turns);
  return ahead;
}

int64_t WaitingReasons::CountBefore(const std::string& lane, int64_t seq) {
  const auto [last, is_new] = last_counted_.try_emplace(lane);
  if (is_new) last->second = SeqInLane(tx_, lane, kMostCounted - 1).value_or(INT64_MAX);
  return seq > last->second ? kMostCounted : CountInLane(tx_, lane, seq);
}

}  // namespace hexforge
