// Files and folders. An error names the path and the system's reason; a full disk is RESOURCE_EXHAUSTED.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace hexforge {

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// The status for the current errno.
absl::Status ErrnoError(absl::string_view what);

// open(2), always with O_CLOEXEC.
absl::StatusOr<Fd> OpenFile(const std::filesystem::path& path, int flags, mode_t mode = 0644);
absl::Status WriteAll(const Fd& file, absl::string_view bytes);
// Passes the rest of the file to `take` in pieces of at most 1 MiB, and stops at its first error.
absl::Status ReadPieces(const Fd& file, absl::FunctionRef<absl::Status(absl::string_view)> take);

// OUT_OF_RANGE if the file holds more than `max_bytes`.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, int64_t max_bytes = int64_t{1} << 30);
// A reader, even after a power cut, finds the old file or the new one whole.
absl::Status WriteFileAtomically(const std::filesystem::path& path, absl::string_view bytes, mode_t mode = 0644);
// Makes a folder's new and renamed entries survive a power cut.
absl::Status SyncFolder(const std::filesystem::path& folder);
// With its parents. It may exist already.
absl::Status MakeFolder(const std::filesystem::path& folder);
// The same, and what it makes outlasts a power cut. A folder that could not be synced is removed again.
absl::Status MakeSyncedFolder(const std::filesystem::path& folder);

// Locks `path` for as long as the result lives. FAILED_PRECONDITION if someone else holds it.
absl::StatusOr<Fd> LockFile(const std::filesystem::path& path);

// Whether `name`, joined to a folder, stays inside it: relative, with no empty, `.` or `..` part and no control byte.
bool IsSafeRelativePath(absl::string_view name);

// A file's bytes, paged in as they are read. The file must not shrink meanwhile.
class MappedFile {
 public:
  static absl::StatusOr<MappedFile> Open(const std::filesystem::path& path);
  MappedFile(MappedFile&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  ~MappedFile();

  absl::string_view bytes() const { return bytes_; }

 private:
  explicit MappedFile(absl::string_view bytes) : bytes_(bytes) {}
  absl::string_view bytes_;
};

// A new private folder, removed with all that is in it.
class TempFolder {
 public:
  // Under the system's temporary folder if `parent` is empty.
  static absl::StatusOr<TempFolder> Create(const std::filesystem::path& parent = {});
  TempFolder(TempFolder&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  ~TempFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  explicit TempFolder(std::filesystem::path path) : path_(std::move(path)) {}
  std::filesystem::path path_;
};

// Removes all that it can of a file or folder, even of folders that were made unreadable. Follows no link.
void RemoveTree(const std::filesystem::path& path);

}  // namespace hexforge
