// The limit on a project's queued and running jobs.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/synchronization/mutex.h"
#include "server/store/database.h"

namespace hexforge {

// Counts a project's live jobs only when all the jobs made since the last count, on any server, could have filled its
// queue. Thread-safe.
class QueueRoom {
 public:
  explicit QueueRoom(int64_t max_live) : max_live_(max_live) {}

  // RESOURCE_EXHAUSTED unless the project may have `count` more live jobs.
  absl::Status Check(Transaction& tx, const std::string& project, int64_t count);

 private:
  struct Count {
    int64_t live = 0;
    // Of the newest job of any project, at the time.
    int64_t seq = 0;
  };

  const int64_t max_live_;
  absl::Mutex mutex_;
  std::map<std::string, Count> counts_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace hexforge
