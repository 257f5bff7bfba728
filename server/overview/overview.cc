#include "server/overview/overview.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "common/text/units.h"
#include "server/jobs/tally.h"
#include "server/overview/waiting_jobs.h"
#include "server/scheduler/inventory.h"
#include "server/scheduler/queue.h"
#include "server/scheduler/waiting_reasons.h"

namespace hexforge {
namespace {

constexpr int kDefaultDays = 7;

void ReadQueues(Transaction& tx, const Caller& caller, WaitingReasons& reasons, v1::GetOverviewResponse& overview) {
  std::map<std::string, records::Step> oldest;
  for (const records::Step& step : OldestQueuedSteps(tx)) {
    records::Step& known = oldest.try_emplace(PoolName(step.view().pool()), step).first->second;
    if (WaitOf(tx, step) > WaitOf(tx, known)) known = step;
  }
  const v1::ListPoolsResponse listed = ListPools(tx);
  for (const v1::Pool& pool : listed.pools()) {
    v1::PoolQueue& queue = *overview.add_pools();
    *queue.mutable_pool() = pool;
    const auto found = oldest.find(pool.name());
    if (found == oldest.end()) continue;
    const records::Step& step = found->second;
    *queue.mutable_oldest_wait() = ToProto(WaitOf(tx, step));
    // A reason can quote what the job asked for.
    const bool may_know = step.project() == caller.project || caller.role == v1::ROLE_ADMIN;
    queue.set_waiting_reason(may_know ? reasons.Of(step) : "it is another project's");
  }
}

}  // namespace

absl::Duration WaitOf(Transaction& tx, const records::Step& step) {
  return std::max(tx.Now() - FromProto(step.view().create_time()), absl::ZeroDuration());
}

absl::StatusOr<v1::GetOverviewResponse> GetOverview(Database& database, const Caller& caller,
                                                    const v1::GetOverviewRequest& request) {
  if (request.days() < 0 || request.days() > kMaxTallyDays) {
    return absl::InvalidArgumentError(
        absl::StrCat("an overview covers 1 to ", kMaxTallyDays, " days, not ", request.days()));
  }
  return database.ReadFor([&](Transaction& tx) {
    v1::GetOverviewResponse overview;
    const Fleet fleet(tx);
    WaitingReasons reasons(tx, fleet);
    ReadQueues(tx, caller, reasons, overview);
    ReadWaitingJobs(tx, caller, reasons, overview);
    ReadTallies(tx, caller.project, request.days() == 0 ? kDefaultDays : request.days(), overview);
    return overview;
  });
}

}  // namespace hexforge
