#include "server/core/reach.h"

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "common/os/status.h"
#include "server/cache/blobs.h"
#include "server/scheduler/inventory.h"
#include "server/scheduler/leases.h"
#include "server/scheduler/steps.h"
#include "server/store/memo.h"

namespace hexforge {
namespace {

// A step's inputs never change. Loading one that has very many for each of its downloads would take minutes.
bool IsInputOf(Transaction& tx, const std::string& step_id, const std::string& sha256) {
  using Digests = absl::flat_hash_set<std::string>;
  constexpr int kMany = 100;
  static auto& by_step = *new Memo<std::shared_ptr<const Digests>>(16);
  if (const auto known = by_step.Find(step_id)) return (*known)->contains(sha256);
  const records::Step step = LoadStep(tx, step_id);
  const auto digests = std::make_shared<Digests>();
  for (const v1::File& file : step.work().task().inputs()) digests->insert(file.sha256());
  if (step.work().task().inputs_size() >= kMany) by_step.Add(step_id, digests);
  return digests->contains(sha256);
}

}  // namespace

absl::StatusOr<UploadScope> ScopeOfUploads(Database& database, const Caller& caller, const std::string& lease_id) {
  if (lease_id.empty()) return UploadScope{.project = caller.role == v1::ROLE_WORKER ? kKitsProject : caller.project};
  return database.ReadFor([&](Transaction& tx) -> absl::StatusOr<UploadScope> {
    HF_ASSIGN_OR_RETURN(const StoredLease lease, HeldLease(tx, lease_id, caller.token_id));
    return UploadScope{lease.record.project(), lease.record.step_id()};
  });
}

absl::StatusOr<std::string> ProjectToRead(Database& database, const Caller& caller, const std::string& lease_id,
                                          const std::string& sha256) {
  if (lease_id.empty() && caller.role != v1::ROLE_WORKER) return caller.project;
  const absl::Status denied = absl::PermissionDeniedError(
      "a worker may read only the inputs of a lease that it holds, and names in the header 'hexforge-lease'");
  if (lease_id.empty()) return denied;
  return database.ReadFor([&](Transaction& tx) -> absl::StatusOr<std::string> {
    HF_ASSIGN_OR_RETURN(const StoredLease lease, HeldLease(tx, lease_id, caller.token_id));
    if (!IsInputOf(tx, lease.record.step_id(), sha256)) return denied;
    return lease.record.project();
  });
}

absl::StatusOr<bool> IsKitFile(Database& database, const std::string& sha256) {
  return database.ReadFor([&](Transaction& tx) {
    const v1::ListKitsResponse listed = ListKits(tx);
    const auto is_it = [&](const v1::File& file) { return file.sha256() == sha256; };
    return absl::c_any_of(listed.kits(), [&](const v1::KitInfo& kit) { return absl::c_any_of(kit.files(), is_it); });
  });
}

void HideOtherProjects(Transaction& tx, const Caller& caller, v1::Device& device) {
  if (caller.role == v1::ROLE_ADMIN) return;
  const auto is_own = [&](const std::string& step_id) {
    const std::optional<records::Step> step = FindStep(tx, step_id);
    return step && step->project() == caller.project;
  };
  if (!is_own(device.step_id())) device.clear_step_id();
  if (!device.has_health()) return;
  v1::DeviceHealth& health = *device.mutable_health();
  health.clear_trial_step_id();
  for (v1::DeviceFault& fault : *health.mutable_faults()) {
    if (is_own(fault.step_id())) continue;
    fault.clear_step_id();
    fault.clear_binaries_sha256();
    // It may quote the step's log.
    fault.set_summary(fault.cause());
  }
}

}  // namespace hexforge
