// Stored leases. They are kept after they end, so that a late or repeated call gets the right answer.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/store/database.h"
#include "server/store/records.pb.h"

namespace hexforge {

struct StoredLease {
  records::Lease record;
  // The id of the token that claimed it.
  std::string holder;
  // Empty once it has ended.
  std::optional<absl::Time> expires;
};

std::optional<StoredLease> FindLease(Transaction& tx, const std::string& id);
// LeaseOver unless it is live and theirs.
absl::StatusOr<StoredLease> HeldLease(Transaction& tx, const std::string& id, const std::string& holder);
std::vector<records::Lease> LiveLeases(Transaction& tx);
std::optional<records::Lease> AnyExpiredLease(Transaction& tx);
void ExtendLiveLeases(Transaction& tx, absl::Time expires);
// Its holder never changes.
void SaveLiveLease(Transaction& tx, const records::Lease& lease, const std::string& holder, absl::Time expires);
// Also closes its part of the step's log.
void EndLease(Transaction& tx, records::Lease& lease);
void DeleteLease(Transaction& tx, const std::string& id);

// The answer to whoever names a lease that has ended, or is not theirs.
absl::Status LeaseOver();

}  // namespace hexforge
