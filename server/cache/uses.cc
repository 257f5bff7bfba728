#include "server/cache/uses.h"

#include "absl/algorithm/container.h"
#include "common/os/status.h"

namespace hexforge {

void Touch(Transaction& tx, const BlobId& id, absl::Duration grain) {
  tx.Run("UPDATE blobs SET used = ? WHERE project = ? AND sha256 = ? AND used < ?",
         {tx.Now(), id.project, id.sha256, tx.Now() - grain});
}

absl::Status TouchAll(Database& database, const std::vector<BlobId>& ids, absl::Duration grain) {
  bool due = false;
  HF_RETURN_IF_ERROR(database.Read([&](Transaction& tx) {
    due = absl::c_any_of(ids, [&](const BlobId& id) {
      return tx
          .First("SELECT 1 FROM blobs WHERE project = ? AND sha256 = ? AND used < ?",
                 {id.project, id.sha256, tx.Now() - grain})
          .has_value();
    });
    return absl::OkStatus();
  }));
  if (!due) return absl::OkStatus();
  return database.Write([&](Transaction& tx) {
    for (const BlobId& id : ids) Touch(tx, id, grain);
    return absl::OkStatus();
  });
}

}  // namespace hexforge
