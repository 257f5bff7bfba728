// How far a caller reaches into what projects share: the blob store and the fleet.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "hexforge/v1/device.pb.h"
#include "server/access/caller.h"
#include "server/store/database.h"

namespace hexforge {

struct UploadScope {
  std::string project;
  // The lease's, or empty.
  std::string step_id;
};

// In these two, `lease_id` is the lease that the caller names, or empty. They give ABORTED unless the caller holds it.

// The project that the caller's uploads go into: the lease's, or else its own. A worker with no lease uploads kits.
absl::StatusOr<UploadScope> ScopeOfUploads(Database& database, const Caller& caller, const std::string& lease_id);
// The project in which to look for a blob. PERMISSION_DENIED for a worker, unless the blob is an input of its lease.
absl::StatusOr<std::string> ProjectToRead(Database& database, const Caller& caller, const std::string& lease_id,
                                          const std::string& sha256);

// Whether the blob is part of a kit that a live farm offers.
absl::StatusOr<bool> IsKitFile(Database& database, const std::string& sha256);

// Takes out what a device would tell of other projects' steps. An admin sees all.
void HideOtherProjects(Transaction& tx, const Caller& caller, v1::Device& device);

}  // namespace hexforge
