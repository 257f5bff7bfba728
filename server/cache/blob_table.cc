#include "server/cache/blob_table.h"

#include "absl/strings/str_cat.h"

namespace hexforge {
namespace {

// As an expression, the project does not tempt the database to sort all its blobs rather than follow `used`.
constexpr char kOfTwoProjects[] = "project || '' IN (?, ?) AND ";

std::vector<BlobRow> SelectBlobs(Transaction& tx, const std::string& condition, const std::vector<Value>& arguments) {
  std::vector<BlobRow> blobs;
  for (const Row& row : tx.Run(
           "SELECT project, sha256, size, used, stored, removing_until FROM blobs b WHERE " + condition, arguments)) {
    blobs.push_back({{row[0].bytes, row[1].bytes}, row[2].integer, row[3].time(), BlobState(row[4].integer)});
    if (row[5].time() > tx.Now()) blobs.back().removing_until = row[5].time();
  }
  return blobs;
}

}  // namespace

std::optional<BlobRow> FindBlob(Transaction& tx, const BlobId& id) {
  const std::vector<BlobRow> found = SelectBlobs(tx, "project = ? AND sha256 = ?", {id.project, id.sha256});
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

bool IsStored(Transaction& tx, const std::string& project, const v1::File& file) {
  const std::optional<BlobRow> blob = FindBlob(tx, {project, file.sha256()});
  return blob && blob->state == BlobState::kStored && blob->size == file.size_bytes();
}

void SaveBlob(Transaction& tx, const BlobRow& blob) {
  tx.Run(
      "UPDATE blob_total SET size = size + ? - COALESCE((SELECT size FROM blobs WHERE project = ? AND sha256 = ?), 0)",
      {blob.size, blob.id.project, blob.id.sha256});
  tx.Run(
      "INSERT INTO blobs (project, sha256, size, used, stored, removing_until) VALUES (?, ?, ?, ?, ?, ?) "
      "ON CONFLICT (project, sha256) DO UPDATE SET size = excluded.size, used = excluded.used, "
      "stored = excluded.stored, removing_until = excluded.removing_until",
      {blob.id.project, blob.id.sha256, blob.size, blob.used, blob.state,
       blob.removing_until.value_or(absl::UnixEpoch())});
}

void ForgetBlob(Transaction& tx, const BlobId& id) {
  tx.Run("UPDATE blob_total SET size = size - ?",
         {tx.Integer("DELETE FROM blobs WHERE project = ? AND sha256 = ? RETURNING size", {id.project, id.sha256})});
}

void TouchBlob(Transaction& tx, const BlobId& id) {
  tx.Run("UPDATE blobs SET used = ? WHERE project = ? AND sha256 = ? AND used < ?",
         {tx.Now(), id.project, id.sha256, tx.Now()});
}

int64_t TotalBlobBytes(Transaction& tx) { return tx.Integer("SELECT size FROM blob_total"); }

void SetTotalBlobBytes(Transaction& tx, int64_t bytes) { tx.Run("UPDATE blob_total SET size = ?", {bytes}); }

std::map<std::string, int64_t> BlobBytesByProject(Transaction& tx) {
  std::map<std::string, int64_t> bytes;
  for (const Row& row : tx.Run("SELECT project, CAST(SUM(size) AS BIGINT) FROM blobs GROUP BY project")) {
    bytes[row[0].bytes] = row[1].integer;
  }
  return bytes;
}

bool IsRemovingAnyBlob(Transaction& tx) { return !SelectBlobs(tx, "removing_until > ? LIMIT 1", {tx.Now()}).empty(); }

std::vector<BlobRow> IdleBlobs(Transaction& tx, const std::string& project, const std::string& other, int64_t limit,
                               absl::Time used_before) {
  return SelectBlobs(
      tx,
      absl::StrCat(kOfTwoProjects,
                   "used < ? AND removing_until <= ? AND NOT EXISTS "
                   "(SELECT 1 FROM pins p WHERE p.project = b.project AND p.sha256 = b.sha256) ORDER BY used LIMIT ?"),
      {project, other, used_before, tx.Now(), limit});
}

std::vector<BlobRow> BlobsOfOtherWork(Transaction& tx, const std::string& project, const std::string& other,
                                      int64_t limit, const std::string& step_id) {
  return SelectBlobs(
      tx,
      absl::StrCat(kOfTwoProjects,
                   "NOT EXISTS (SELECT 1 FROM pins p WHERE p.project = b.project AND p.sha256 = b.sha256 AND "
                   "((p.holder NOT LIKE 'batch %' AND NOT EXISTS (SELECT 1 FROM jobs j WHERE j.id = p.holder)) OR "
                   "EXISTS (SELECT 1 FROM waiters w LEFT JOIN cells c ON c.job_id = w.job_id AND c.stage IS NOT NULL "
                   "WHERE w.step_id = ? AND p.holder IN (w.job_id, 'batch ' || c.batch_id)))) ORDER BY used LIMIT ?"),
      {project, other, step_id, limit});
}

void Pin(Transaction& tx, const std::string& project, const Files& files, const std::string& holder) {
  for (const v1::File& file : files) {
    tx.Run("INSERT INTO pins (project, sha256, holder) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
           {project, file.sha256(), holder});
  }
}

void PinForWaitingJobs(Transaction& tx, const BlobId& id, const std::string& step_id) {
  tx.Run(
      "INSERT INTO pins (project, sha256, holder) SELECT ?, ?, job_id FROM waiters WHERE step_id = ? ON CONFLICT DO "
      "NOTHING",
      {id.project, id.sha256, step_id});
}

void Unpin(Transaction& tx, const std::string& holder) {
  for (const Row& pin : tx.Run("DELETE FROM pins WHERE holder = ? RETURNING project, sha256", {holder})) {
    TouchBlob(tx, {pin[0].bytes, pin[1].bytes});
  }
}

std::optional<std::string> AnyPinHolder(Transaction& tx, const BlobId& id) {
  const auto pin =
      tx.First("SELECT holder FROM pins WHERE project = ? AND sha256 = ? LIMIT 1", {id.project, id.sha256});
  return pin ? std::optional((*pin)[0].bytes) : std::nullopt;
}

}  // namespace hexforge
