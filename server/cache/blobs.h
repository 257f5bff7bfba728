// The blob store within a byte budget.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "hexforge/v1/blob_service.pb.h"
#include "server/store/blob_store.h"
#include "server/store/database.h"

namespace hexforge {

using Files = google::protobuf::RepeatedPtrField<v1::File>;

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

  // Whether the file is there, sound, and of its stated size. Any other trouble fails the transaction.
  bool Has(Transaction& tx, const std::string& project, const v1::File& file);
  // Keeps the files until `holder` lets go of all that it pinned. The pin time starts then.
  void Pin(Transaction& tx, const std::string& project, const Files& files, const std::string& holder);
  void Unpin(Transaction& tx, const std::string& holder);

  BlobStore& store() { return store_; }

 private:
  class Writer;

  absl::Status Reserve(const BlobId& id, int64_t size_bytes, const std::string& step_id = "");
  // After the store has taken the bytes.
  absl::Status Confirm(const BlobId& id, int64_t size_bytes);
  // Gives back the room of an upload that was refused.
  void Release(const BlobId& id);

  Database& database_;
  BlobStore& store_;
  const Options options_;
};

}  // namespace hexforge
