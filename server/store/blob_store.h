// The seam in front of stored bytes.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/os/file.h"

namespace hexforge {

// Both parts have been checked: they are safe in a path.
struct BlobId {
  std::string project;
  std::string sha256;
};

// Most of what a writer that is dropped had taken stays, for a later one to go on from. Not thread-safe.
class BlobWriter {
 public:
  virtual ~BlobWriter() = default;

  virtual absl::Status Append(absl::string_view bytes) = 0;
  // Makes the blob durable and visible. INVALID_ARGUMENT if the bytes have another digest; they are then dropped.
  virtual absl::Status Commit() = 0;
};

// Thread-safe. A blob that is absent gives NOT_FOUND. One that is found corrupt gives DATA_LOSS, and is then absent.
class BlobStore {
 public:
  virtual ~BlobStore() = default;

  // Keeps the first `offset` bytes of an earlier upload. OUT_OF_RANGE if there are fewer. Of two writers of one blob,
  // one may get ABORTED, here or later.
  virtual absl::StatusOr<std::unique_ptr<BlobWriter>> Write(const BlobId& id, int64_t offset) = 0;
  // How much an unfinished upload left.
  virtual int64_t Received(const BlobId& id) = 0;

  // The size of a blob that outlasts a power cut and is not known to be corrupt. A store may hash and sync it the first
  // time, and is quick afterwards.
  virtual absl::StatusOr<int64_t> Check(const BlobId& id) = 0;
  // Passes the bytes from `offset` on, in pieces of at most 1 MiB. The last piece of a corrupt blob is never passed.
  virtual absl::Status Read(const BlobId& id, int64_t offset,
                            absl::FunctionRef<absl::Status(absl::string_view)> take) = 0;
  // For readers that must seek. It is hashed first.
  virtual absl::StatusOr<MappedFile> Map(const BlobId& id) = 0;

  // Removes the blob and an unfinished upload of it, whose writer goes on or gets ABORTED. There may be neither.
  virtual absl::Status Remove(const BlobId& id) = 0;
  // Passes each blob and each unfinished upload, in no order. One that is both may come twice.
  virtual absl::Status List(absl::FunctionRef<absl::Status(const BlobId&)> take) = 0;

  // These two are for a store on this machine's disk. Another gives FAILED_PRECONDITION.
  //
  // Where the blob is, if it is there at all.
  virtual absl::StatusOr<std::filesystem::path> Locate(const BlobId&) { return NotOnDisk(); }
  // Renames a regular file of this user's to be the blob, durably and without reading it.
  virtual absl::Status Adopt(const BlobId&, const std::filesystem::path&, int64_t /*size_bytes*/) {
    return NotOnDisk();
  }

  // The rest is for a store in which a removal only hides the bytes: a bucket with versions.
  //
  // Frees what removals of the blob have hidden, and never what Check sees, so it needs no lock.
  virtual absl::Status FreeHidden(const BlobId&) { return absl::OkStatus(); }
  // Passes each blob that has hidden bytes, once or more.
  virtual absl::Status ListHidden(absl::FunctionRef<absl::Status(const BlobId&)>) { return absl::OkStatus(); }
  // Tries whether it may remove and free blobs. The error names the permissions.
  virtual absl::Status TryFreeing() { return absl::OkStatus(); }

 private:
  static absl::Status NotOnDisk() { return absl::FailedPreconditionError("the blobs are not on this machine's disk"); }
};

// Whether a store's error means that the blob is not there, rather than that the store is unwell.
inline bool IsLost(const absl::Status& status) { return absl::IsNotFound(status) || absl::IsDataLoss(status); }

}  // namespace hexforge
