#include "common/os/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_split.h"
#include "common/os/digest.h"
#include "common/os/status.h"

namespace hexforge {

namespace fs = std::filesystem;

Fd::~Fd() {
  if (valid()) close(fd_);
}

absl::Status ErrnoError(absl::string_view what) { return absl::ErrnoToStatus(errno, what); }

absl::StatusOr<Fd> OpenFile(const fs::path& path, int flags, mode_t mode) {
  Fd file(TEMP_FAILURE_RETRY(open(path.c_str(), flags | O_CLOEXEC, mode)));
  if (!file.valid()) return ErrnoError(absl::StrCat("cannot open ", path.string()));
  return file;
}

absl::Status WriteAll(const Fd& file, absl::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(file.get(), bytes.data(), bytes.size()));
    if (written < 0) return ErrnoError("cannot write");
    bytes.remove_prefix(written);
  }
  return absl::OkStatus();
}

absl::Status ReadPieces(const Fd& file, absl::FunctionRef<absl::Status(absl::string_view)> take) {
  constexpr size_t kPieceBytes = 1 << 20;
  const auto buffer = std::make_unique_for_overwrite<char[]>(kPieceBytes);
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(file.get(), buffer.get(), kPieceBytes));
    if (count < 0) return ErrnoError("cannot read");
    if (count == 0) return absl::OkStatus();
    HF_RETURN_IF_ERROR(take({buffer.get(), static_cast<size_t>(count)}));
  }
}

absl::StatusOr<std::string> ReadFile(const fs::path& path, int64_t max_bytes) {
  HF_ASSIGN_OR_RETURN(const Fd file, OpenFile(path, O_RDONLY));
  std::string bytes;
  const absl::Status read = ReadPieces(file, [&](absl::string_view piece) {
    if (std::ssize(bytes) + std::ssize(piece) > max_bytes) {
      return absl::OutOfRangeError(absl::StrCat("larger than the limit of ", max_bytes, " bytes"));
    }
    bytes.append(piece.data(), piece.size());
    return absl::OkStatus();
  });
  HF_RETURN_IF_ERROR(Annotate(read, path.string()));
  return bytes;
}

absl::Status WriteFileAtomically(const fs::path& path, absl::string_view bytes, mode_t mode) {
  const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
  const fs::path draft = folder / absl::StrCat(".", RandomHex(8), ".tmp");
  HF_ASSIGN_OR_RETURN(const Fd file, OpenFile(draft, O_WRONLY | O_CREAT | O_EXCL, mode));
  const absl::Cleanup remove_draft = [&] { unlink(draft.c_str()); };
  HF_RETURN_IF_ERROR(Annotate(WriteAll(file, bytes), path.string()));
  if (fsync(file.get()) != 0 || rename(draft.c_str(), path.c_str()) != 0) {
    return ErrnoError(absl::StrCat("cannot write ", path.string()));
  }
  return SyncFolder(folder);
}

absl::Status SyncFolder(const fs::path& folder) {
  HF_ASSIGN_OR_RETURN(const Fd file, OpenFile(folder, O_RDONLY | O_DIRECTORY));
  if (fsync(file.get()) != 0) return ErrnoError(absl::StrCat("cannot sync ", folder.string()));
  return absl::OkStatus();
}

absl::Status MakeFolder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot make the folder ", folder.string()));
}

absl::Status MakeSyncedFolder(const fs::path& folder) {
  std::error_code error;
  if (fs::is_directory(folder, error)) return absl::OkStatus();
  fs::path made;
  for (const fs::path& part : folder) {
    made /= part;
    if (made != folder && fs::exists(made, error)) continue;
    HF_RETURN_IF_ERROR(MakeFolder(made));
    if (absl::Status synced = SyncFolder(made / ".."); !synced.ok()) {
      fs::remove(made, error);
      return synced;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Fd> LockFile(const fs::path& path) {
  HF_ASSIGN_OR_RETURN(Fd file, OpenFile(path, O_RDWR | O_CREAT, 0600));
  if (flock(file.get(), LOCK_EX | LOCK_NB) == 0) return file;
  if (errno == EWOULDBLOCK) return absl::FailedPreconditionError(absl::StrCat("another process holds ", path.string()));
  return ErrnoError(absl::StrCat("cannot lock ", path.string()));
}

bool IsSafeRelativePath(absl::string_view name) {
  if (name.size() > 1024 || std::any_of(name.begin(), name.end(), [](unsigned char c) { return c < 32 || c == 127; })) {
    return false;
  }
  for (const absl::string_view part : absl::StrSplit(name, '/')) {
    if (part.empty() || part == "." || part == ".." || part.size() > 255) return false;
  }
  return true;
}

absl::StatusOr<MappedFile> MappedFile::Open(const fs::path& path) {
  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  HF_ASSIGN_OR_RETURN(const Fd file, OpenFile(path, O_RDONLY | O_NONBLOCK));
  struct stat info{};
  if (fstat(file.get(), &info) != 0) return ErrnoError(path.string());
  if (!S_ISREG(info.st_mode)) return absl::InvalidArgumentError(absl::StrCat(path.string(), " is not a regular file"));
  if (info.st_size == 0) return MappedFile(absl::string_view());
  const void* start = mmap(nullptr, info.st_size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) return ErrnoError(absl::StrCat("cannot map ", path.string()));
  return MappedFile({static_cast<const char*>(start), static_cast<size_t>(info.st_size)});
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

absl::StatusOr<TempFolder> TempFolder::Create(const fs::path& parent) {
  std::error_code error;
  const fs::path base = parent.empty() ? fs::temp_directory_path(error) : parent;
  if (error) return absl::ErrnoToStatus(error.value(), "no temporary folder");
  HF_RETURN_IF_ERROR(MakeFolder(base));
  std::string path = (base / "hexforge-XXXXXX").string();
  if (mkdtemp(path.data()) == nullptr) return ErrnoError(absl::StrCat("cannot make a folder in ", base.string()));
  return TempFolder(path);
}

TempFolder::~TempFolder() {
  if (!path_.empty()) RemoveTree(path_);
}

void RemoveTree(const fs::path& path) {
  std::error_code error;
  if (fs::is_directory(fs::symlink_status(path, error))) {
    fs::permissions(path, fs::perms::owner_all, error);
    for (fs::directory_iterator entry(path, error), end; !error && entry != end; entry.increment(error)) {
      RemoveTree(entry->path());
    }
  }
  fs::remove(path, error);
}

}  // namespace hexforge
