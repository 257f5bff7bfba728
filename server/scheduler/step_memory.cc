#include "server/scheduler/step_memory.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "common/ids/ids.h"
#include "server/scheduler/steps.h"

namespace hexforge {
namespace {

// 0 if it is not known, or is a phone's RAM, which no flag of the farm limits.
int64_t MemoryLimit(const Runner& runner) {
  if (runner.device == nullptr) return runner.worker->step_memory_bytes();
  return runner.device->emulated() ? runner.device->memory_bytes() : 0;
}

}  // namespace

bool AskForMoreMemory(const Fleet& fleet, const records::Lease& lease, const v1::Diagnosis& failure,
                      records::Step& step) {
  if (failure.cause() != Cause::kMemoryLimitExceeded) return false;
  const std::optional<Runner> runner = fleet.Find(lease.worker_id(), lease.device());
  const int64_t limit = runner ? MemoryLimit(*runner) : 0;
  records::Needs& needs = *step.mutable_work()->mutable_needs();
  const auto is_larger = [&](const Runner& other) { return MemoryLimit(other) > limit; };
  if (limit == 0 || absl::c_none_of(fleet.Able(needs), is_larger)) return false;
  if (needs.has_device()) {
    needs.mutable_device()->set_memory_bytes(limit + 1);
  } else {
    needs.mutable_worker()->set_memory_bytes(limit + 1);
  }
  if (!absl::c_linear_search(needs.failed_on(), runner->Name())) needs.add_failed_on(runner->Name());
  *step.mutable_result()->mutable_failure() = failure;
  return true;
}

std::vector<records::Step> StepsLeftWithoutMemory(Transaction& tx, absl::Time heard_since) {
  std::vector<records::Step> left;
  std::optional<Fleet> fleet;
  for (const auto& [id, lane] : Lanes(tx)) {
    if (lane.needs().failed_on().empty()) continue;
    if (!fleet) fleet.emplace(tx, heard_since);
    if (!fleet->Able(lane.needs()).empty()) continue;
    for (auto& [seq, step] : StepsInLane(tx, id)) {
      if (!AwaitsMoreMemory(step)) continue;
      absl::StrAppend(step.mutable_result()->mutable_failure()->mutable_summary(), " The ",
                      lane.needs().has_device() ? "farm" : "worker", " with a higher limit has left.");
      left.push_back(std::move(step));
    }
  }
  return left;
}

}  // namespace hexforge
