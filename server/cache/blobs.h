// The blob store within a byte budget.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "server/cache/blob_table.h"

namespace hexforge {

// Stands in for a project, for the kits that farms publish. No project can have this name.
inline constexpr char kKitsProject[] = "_kits";

// INVALID_ARGUMENT unless the digest and the size are well formed.
absl::Status CheckBlobFields(const std::string& sha256, int64_t size_bytes);

// An upload makes room by evicting the least recently used blobs, but none that is pinned or was used within the pin
// time. eviction.h says whose. Thread-safe.
class Blobs {
 public:
  struct Options {
    int64_t budget_bytes = int64_t{50} << 30;
    absl::Duration pin_time = absl::Minutes(15);
    int64_t max_file_bytes = int64_t{64} << 30;
  };

  Blobs(Database& database, BlobStore& store, Options options)
      : database_(database), store_(store), options_(options) {}

  // These are BlobService's calls, which says what they promise.
  absl::StatusOr<std::vector<v1::MissingBlob>> FindMissing(const std::string& project, const Files& files);
  // Null if the blob is there already. If it is a result of a step, the jobs that wait for that step pin it.
  absl::StatusOr<std::unique_ptr<BlobWriter>> Upload(const BlobId& id, int64_t size_bytes, int64_t offset,
                                                     const std::string& step_id = "");
  absl::Status Download(const BlobId& id, int64_t offset, absl::FunctionRef<absl::Status(absl::string_view)> take);
  absl::StatusOr<std::filesystem::path> Locate(const BlobId& id);
  absl::Status Adopt(const BlobId& id, const std::filesystem::path& file, int64_t size_bytes,
                     const std::string& step_id);

  // Uses the files, asks the store about them, and corrects the database by its answer. Gives the size of each as it is
  // stored, or nothing. Transactions learn of a loss only through this, which the calls above make too.
  absl::StatusOr<std::vector<std::optional<int64_t>>> Verify(const std::string& project, const Files& files);
  // FAILED_PRECONDITION, ending in `if_missing`, unless all the files are there.
  absl::Status Require(const std::string& project, const Files& files, absl::string_view if_missing);

  BlobStore& store() { return store_; }

 private:
  class Writer;

  // Starts their pin time, and gives their rows. One without a row is absent.
  absl::StatusOr<std::vector<BlobRow>> Use(const std::string& project, const Files& files);
  // Whether the blob is missing, or an error if it could never be stored.
  absl::StatusOr<bool> Wants(const BlobId& id, int64_t size_bytes, const std::string& step_id);
  // Waits while the blob, or the room that it needs, is being removed.
  absl::Status Reserve(const BlobId& id, int64_t size_bytes, const std::string& step_id = "");
  // After the store has taken the bytes.
  absl::Status Confirm(const BlobId& id, int64_t size_bytes);
  // Gives back the room of an upload that was refused, unless another has stored the blob.
  void Release(const BlobId& id);
  // For rows from BeginRemoval. Each keeps its room until its bytes are gone, so none is ever outside the budget.
  absl::Status FinishRemoval(const std::vector<BlobRow>& blobs, bool evicts);

  Database& database_;
  BlobStore& store_;
  const Options options_;
};

}  // namespace hexforge
