// The cache: the results of steps that succeeded, by key.
#pragma once

#include <optional>
#include <string>

#include "hexforge/v1/task.pb.h"
#include "server/cache/blob_table.h"

namespace hexforge {

struct CachedResult {
  // The step that made it.
  std::string step_id;
  v1::TaskResult result;
};

void StoreResult(Transaction& tx, const std::string& project, const std::string& key, const CachedResult& cached);

// A result is a miss if a file of it has been evicted, or found missing or corrupt.
std::optional<CachedResult> FindResult(Transaction& tx, const std::string& project, const std::string& key);
void DeleteResult(Transaction& tx, const std::string& step_id);

}  // namespace hexforge
