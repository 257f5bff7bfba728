#include "server/scheduler/leases.h"

#include "server/scheduler/step_log.h"

namespace hexforge {

std::optional<StoredLease> FindLease(Transaction& tx, const std::string& id) {
  const std::optional<Row> row = tx.First("SELECT record, expires, holder FROM leases WHERE id = ?", {id});
  if (!row) return std::nullopt;
  StoredLease lease{tx.Parse<records::Lease>((*row)[0]), (*row)[2].bytes};
  if (!(*row)[1].is_null()) lease.expires = (*row)[1].time();
  return lease;
}

absl::StatusOr<StoredLease> HeldLease(Transaction& tx, const std::string& id, const std::string& holder) {
  std::optional<StoredLease> lease = FindLease(tx, id);
  if (!lease || !lease->expires || lease->holder != holder) return LeaseOver();
  return *std::move(lease);
}

std::vector<records::Lease> LiveLeases(Transaction& tx) {
  return tx.Records<records::Lease>("SELECT record FROM leases WHERE expires IS NOT NULL");
}

std::optional<records::Lease> AnyExpiredLease(Transaction& tx) {
  return tx.Record<records::Lease>("SELECT record FROM leases WHERE expires < ? LIMIT 1", {tx.Now()});
}

void ExtendLiveLeases(Transaction& tx, absl::Time expires) {
  tx.Run("UPDATE leases SET expires = ? WHERE expires IS NOT NULL", {expires});
}

void SaveLiveLease(Transaction& tx, const records::Lease& lease, const std::string& holder, absl::Time expires) {
  tx.Run(
      "INSERT INTO leases (id, holder, expires, record) VALUES (?, ?, ?, ?) "
      "ON CONFLICT (id) DO UPDATE SET expires = excluded.expires, record = excluded.record",
      {lease.id(), holder, expires, lease});
}

void EndLease(Transaction& tx, records::Lease& lease) {
  CloseLeaseLog(tx, lease);
  tx.Run("UPDATE leases SET expires = NULL, record = ? WHERE id = ?", {lease, lease.id()});
}

void DeleteLease(Transaction& tx, const std::string& id) { tx.Run("DELETE FROM leases WHERE id = ?", {id}); }

absl::Status LeaseOver() { return absl::AbortedError("the lease has expired, or its step was cancelled"); }

}  // namespace hexforge
