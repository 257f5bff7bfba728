#include "server/cache/results.h"

namespace hexforge {

void StoreResult(Transaction& tx, const std::string& project, const std::string& key, const CachedResult& cached) {
  tx.Run(
      "INSERT INTO results (project, key, step_id, record) VALUES (?, ?, ?, ?) "
      "ON CONFLICT (project, key) DO UPDATE SET step_id = excluded.step_id, record = excluded.record",
      {project, key, cached.step_id, cached.result});
}

std::optional<CachedResult> FindResult(Transaction& tx, const std::string& project, const std::string& key) {
  const auto row = tx.First("SELECT step_id, record FROM results WHERE project = ? AND key = ?", {project, key});
  if (!row) return std::nullopt;
  CachedResult cached{(*row)[0].bytes, tx.Parse<v1::TaskResult>((*row)[1])};
  for (const v1::File& file : cached.result.files()) {
    if (!IsStored(tx, project, file)) return std::nullopt;
  }
  return cached;
}

void DeleteResult(Transaction& tx, const std::string& step_id) {
  tx.Run("DELETE FROM results WHERE step_id = ?", {step_id});
}

}  // namespace hexforge
