// Remembering what is slow to work out.
#pragma once

#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"

namespace hexforge {

// It forgets everything when it is full. Thread-safe.
template <typename Known>
class Memo {
 public:
  explicit Memo(size_t capacity) : capacity_(capacity) {}

  std::optional<Known> Find(const std::string& key) {
    const absl::MutexLock lock(&mutex_);
    const auto found = known_.find(key);
    return found == known_.end() ? std::nullopt : std::optional(found->second);
  }

  void Add(const std::string& key, Known known) {
    const absl::MutexLock lock(&mutex_);
    if (known_.size() >= capacity_) known_.clear();
    known_[key] = std::move(known);
  }

 private:
  const size_t capacity_;
  absl::Mutex mutex_;
  absl::flat_hash_map<std::string, Known> known_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace hexforge
