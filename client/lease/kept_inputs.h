// The inputs of earlier steps, kept for later ones.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"
#include "client/connection/blobs.h"
#include "hexforge/v1/lease_service.pb.h"

namespace hexforge {

// Read-only files by project and digest, so that no project can tell what another has sent. Past the budget, the least
// recently used go. Thread-safe.
class KeptInputs {
 public:
  // `folder` is empty.
  KeptInputs(Connection& connection, std::filesystem::path folder, int64_t budget_bytes);

  // Makes `target`, on the same file system, a hard link to the file, so that it outlives any eviction. Callers that
  // want the same file share one download. A kept file is hashed each time, and downloaded again if it has changed.
  // A server on the same file system shares its own file instead. The errors are DownloadFile's.
  absl::Status Place(const v1::Lease& lease, const v1::File& file, const std::filesystem::path& target,
                     std::stop_token stop);
  // Keeps a file that a step has written, on the same file system. `name` is its digest for Place, or any other for
  // Recall, whose older file it replaces. Failing only costs later steps some time.
  void Keep(const v1::Lease& lease, const std::string& name, const LocalFile& output);
  // As Place, but false if nothing sound is kept under the name.
  bool Recall(const v1::Lease& lease, const std::string& name, const std::filesystem::path& target,
              std::stop_token stop);

 private:
  struct Entry {
    std::string sha256;
    int64_t size_bytes = 0;
    int64_t last_use = 0;
  };

  bool TryToReserve(const std::string& key);
  absl::Status Reserve(const std::string& key, const std::stop_token& stop);
  // The digest of the key's file, if it has one, which then counts as used.
  std::optional<std::string> Use(const std::string& key);
  // Whether the key has a file that is as it was. One that has changed is dropped.
  bool IsSound(const std::string& key, const std::stop_token& stop);
  // Makes `path` a hard link to the server's own file, if that is on the same file system and sound.
  bool LinkToServers(const v1::File& file, const std::filesystem::path& path, const Transfer& transfer);
  void Drop(const std::string& key) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Release(const std::string& key);
  // For a file that has just come to be under its key.
  void Add(const std::string& key, const v1::File& file);
  void Evict() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Connection& connection_;
  const std::filesystem::path folder_;
  const int64_t budget_bytes_;
  absl::Mutex mutex_;
  absl::flat_hash_map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);
  // The keys that some caller is placing now.
  absl::flat_hash_set<std::string> reserved_ ABSL_GUARDED_BY(mutex_);
  int64_t kept_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t uses_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace hexforge
