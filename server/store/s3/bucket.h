// The operations of S3 that blobs need.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "server/store/s3/signed_request.h"

namespace hexforge {

// One version of an object.
struct ObjectVersion {
  std::string key;
  // "null" if it was written while the bucket's versioning was off or suspended.
  std::string id;
  bool is_latest = false;
  bool is_delete_marker = false;
};

// Keys are relative to the settings' prefix, and need no escaping. Errors are as SendSigned's. Thread-safe.
class Bucket {
 public:
  Bucket(const S3Settings& settings, int page_size)
      : settings_(settings), prefix_(settings.prefix), page_size_(page_size) {}

  // Whether it exists and may be listed, without which S3 would not tell an absent object from a forbidden one.
  absl::Status Probe();

  absl::StatusOr<int64_t> Size(const std::string& key);
  absl::StatusOr<std::string> Get(const std::string& key);
  absl::StatusOr<std::string> GetRange(const std::string& key, int64_t offset, int64_t length);
  absl::Status Put(const std::string& key, absl::string_view bytes);
  // It may be absent. Where versioning is on or suspended, this may only put a delete marker over it.
  absl::Status Delete(const std::string& key);
  absl::Status List(absl::FunctionRef<absl::Status(const std::string& key)> take);

  // Whether a Delete has left a marker. Asking S3 would need one more permission, even of those who have no versions.
  bool has_versions() const { return has_versions_; }
  // Of the keys that begin with `start`.
  absl::Status ListVersions(const std::string& start, absl::FunctionRef<absl::Status(const ObjectVersion&)> take);
  // Deletes for good all but the current object of each key that begins with `start`. Others may write those keys
  // meanwhile. It sends no request until the bucket has shown that it has versions.
  absl::Status FreeHiddenVersions(const std::string& start);

  // Gives the upload's id.
  absl::StatusOr<std::string> BeginUpload(const std::string& key);
  // Parts count from 1. Gives the part's ETag.
  absl::StatusOr<std::string> PutPart(const std::string& key, const std::string& upload, int number,
                                      absl::string_view bytes);
  absl::Status CompleteUpload(const std::string& key, const std::string& upload, const std::vector<std::string>& etags);
  // It may be gone.
  absl::Status AbortUpload(const std::string& key, const std::string& upload);
  // The unfinished uploads whose keys begin with `start`.
  absl::Status ListUploads(const std::string& start,
                           absl::FunctionRef<absl::Status(const std::string& key, const std::string& upload)> take);

 private:
  const S3Settings settings_;
  const std::string prefix_;
  const int page_size_;
  std::atomic<bool> has_versions_ = false;
};

}  // namespace hexforge
