// Remembering the checks of files that found nothing. A check reads its whole file, which a cache hit must not pay for.
#pragma once

#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"

namespace hexforge {

// A key covers all that its check depends on. Thread-safe.
class PassedChecks {
 public:
  bool Has(const std::string& key) {
    const absl::MutexLock lock(&mutex_);
    return keys_.contains(key);
  }

  void Add(const std::string& key) {
    constexpr size_t kMostKeys = 10'000;
    const absl::MutexLock lock(&mutex_);
    if (keys_.size() >= kMostKeys) keys_.clear();
    keys_.insert(key);
  }

 private:
  absl::Mutex mutex_;
  absl::flat_hash_set<std::string> keys_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace hexforge
