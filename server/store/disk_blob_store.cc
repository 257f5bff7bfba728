#include "server/store/disk_blob_store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <tuple>

#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"
#include "common/os/digest.h"
#include "common/os/status.h"
#include "server/store/blob_errors.h"
#include "server/store/memo.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

fs::path PartOf(const fs::path& blob) { return blob.string() + ".part"; }

// Whether `file` is still what `path` names. Its lock may have been won just after it was renamed or removed.
bool IsAt(const Fd& file, const fs::path& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(file.get(), &opened) == 0 && stat(path.c_str(), &named) == 0 && opened.st_ino == named.st_ino;
}

// Unless a writer has it.
void RemovePart(const fs::path& blob) {
  if (access(PartOf(blob).c_str(), F_OK) != 0) return;
  if (const absl::StatusOr<Fd> part = LockFile(PartOf(blob)); part.ok() && IsAt(*part, PartOf(blob))) {
    unlink(PartOf(blob).c_str());
  }
}

// Such as a mounted backup, where a sync may be refused and has nothing to do.
bool IsReadOnly(const Fd& file) {
  struct statvfs disk{};
  return fstatvfs(file.get(), &disk) == 0 && (disk.f_flag & ST_RDONLY) != 0;
}

absl::Status Discard(absl::string_view) { return absl::OkStatus(); }

// Changes when something writes to the file, but not when a worker links to it.
using Stamp = std::tuple<ino_t, off_t, time_t, int64_t>;
Stamp StampOf(const struct stat& info) {
  return {info.st_ino, info.st_size, info.st_mtim.tv_sec, info.st_mtim.tv_nsec};
}

// By path, the files whose digest has been checked, here or by the worker that offered them, and whose name is synced.
using SoundFiles = Memo<Stamp>;

// For a blob that has just got its name.
absl::Status SyncName(const fs::path& path, const struct stat& info, SoundFiles& sound) {
  absl::Status status = SyncFolder(path.parent_path());
  if (status.ok()) sound.Add(path, StampOf(info));
  // The client's next try must not find it stored, unless a reader has synced it meanwhile and relies on it.
  if (!status.ok() && sound.Find(path) != StampOf(info)) unlink(path.c_str());
  return status;
}

class DiskBlobWriter : public BlobWriter {
 public:
  DiskBlobWriter(fs::path path, Fd part, Sha256 hash, SoundFiles& sound)
      : path_(std::move(path)), part_(std::move(part)), hash_(std::move(hash)), sound_(sound) {}

  absl::Status Append(absl::string_view bytes) override {
    HF_RETURN_IF_ERROR(WriteAndHash(part_, bytes, hash_));
    // The disk works while the rest arrives, so that Commit has little left to wait for.
    sync_file_range(part_.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
    return absl::OkStatus();
  }

  absl::Status Commit() override {
    const std::string digest = hash_.Finish();
    absl::Status status;
    struct stat info{};
    if (digest != path_.filename()) {
      status = WrongDigest(path_.filename(), digest);
    } else if (fsync(part_.get()) != 0 || rename(PartOf(path_).c_str(), path_.c_str()) != 0) {
      status = ErrnoError("cannot store a blob");
    }
    if (!status.ok()) {
      // After a failed sync, what the page cache shows may never reach the disk: it must not be resumed.
      unlink(PartOf(path_).c_str());
      return status;
    }
    return fstat(part_.get(), &info) == 0 ? SyncName(path_, info, sound_) : ErrnoError("cannot store a blob");
  }

 private:
  const fs::path path_;
  const Fd part_;
  Sha256 hash_;
  SoundFiles& sound_;
};

class DiskBlobStore : public BlobStore {
 public:
  explicit DiskBlobStore(fs::path folder) : folder_(std::move(folder)) {}

  absl::StatusOr<std::unique_ptr<BlobWriter>> Write(const BlobId& id, int64_t offset) override {
    const fs::path path = PathOf(id);
    HF_RETURN_IF_ERROR(MakeFolderOf(path));
    absl::StatusOr<Fd> part = LockFile(PartOf(path));
    if (absl::IsFailedPrecondition(part.status()) || (part.ok() && !IsAt(*part, PartOf(path)))) {
      return absl::AbortedError(absl::StrCat("another stream is sending the blob ", id.sha256));
    }
    HF_RETURN_IF_ERROR(part.status());
    HF_RETURN_IF_ERROR(CheckResumeOffset(offset, Received(id)));
    if (ftruncate(part->get(), offset) != 0) return ErrnoError("cannot resume an upload");
    Sha256 hash;
    HF_RETURN_IF_ERROR(ReadPieces(*part, [&](absl::string_view piece) {
      hash.Update(piece);
      return absl::OkStatus();
    }));
    return std::make_unique<DiskBlobWriter>(path, *std::move(part), std::move(hash), sound_);
  }

  int64_t Received(const BlobId& id) override {
    struct stat info{};
    return stat(PartOf(PathOf(id)).c_str(), &info) == 0 ? info.st_size : 0;
  }

  absl::StatusOr<int64_t> Check(const BlobId& id) override {
    struct stat info{};
    HF_ASSIGN_OR_RETURN(const Fd file, Open(id, info));
    if (sound_.Find(PathOf(id)) != StampOf(info)) HF_RETURN_IF_ERROR(VerifyAndSync(id, file, info));
    return info.st_size;
  }

  absl::Status Read(const BlobId& id, int64_t offset,
                    absl::FunctionRef<absl::Status(absl::string_view)> take) override {
    HF_ASSIGN_OR_RETURN(const int64_t size, Check(id));
    HF_RETURN_IF_ERROR(CheckOffset(offset, size));
    struct stat info{};
    HF_ASSIGN_OR_RETURN(const Fd file, Open(id, info));
    return Verify(id, file, info, offset, take);
  }

  absl::StatusOr<MappedFile> Map(const BlobId& id) override {
    struct stat info{};
    HF_ASSIGN_OR_RETURN(const Fd file, Open(id, info));
    // Always: a bit can flip without a change of the stamp, and what preflight reads goes into keys for good.
    HF_RETURN_IF_ERROR(Verify(id, file, info, info.st_size, Discard));
    return MappedFile::Open(PathOf(id));
  }

  absl::StatusOr<fs::path> Locate(const BlobId& id) override {
    std::error_code error;
    return fs::absolute(PathOf(id), error);
  }

  absl::Status Adopt(const BlobId& id, const fs::path& offered, int64_t size_bytes) override {
    const fs::path path = PathOf(id);
    HF_RETURN_IF_ERROR(MakeFolderOf(path));
    const absl::StatusOr<Fd> file = OpenFile(offered, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    struct stat info{};
    if (!file.ok() || fstat(file->get(), &info) != 0 || !S_ISREG(info.st_mode) || info.st_uid != geteuid() ||
        info.st_size != size_bytes || fchmod(file->get(), S_IRUSR) != 0 || fsync(file->get()) != 0 ||
        rename(offered.c_str(), path.c_str()) != 0) {
      return absl::FailedPreconditionError("the server cannot take that file");
    }
    RemovePart(path);
    return SyncName(path, info, sound_);
  }

  absl::Status Remove(const BlobId& id) override {
    const fs::path path = PathOf(id);
    RemovePart(path);
    return unlink(path.c_str()) == 0 || errno == ENOENT ? absl::OkStatus() : ErrnoError("cannot remove a blob");
  }

  absl::Status List(absl::FunctionRef<absl::Status(const BlobId&)> take) override {
    std::error_code error;
    const auto options = fs::directory_options::skip_permission_denied;
    for (fs::recursive_directory_iterator entry(folder_, options, error), end; !error && entry != end;
         entry.increment(error)) {
      const fs::path& path = entry->path();
      const BlobId id{path.parent_path().parent_path().filename(), path.stem()};
      if (IsSha256Hex(id.sha256) && (path == PathOf(id) || path == PartOf(PathOf(id)))) HF_RETURN_IF_ERROR(take(id));
    }
    if (error) return absl::UnavailableError(absl::StrCat("cannot list ", folder_.string(), ": ", error.message()));
    return absl::OkStatus();
  }

 private:
  fs::path PathOf(const BlobId& id) const { return folder_ / id.project / id.sha256.substr(0, 2) / id.sha256; }

  // A folder that is there may be another thread's or server's, who has not synced it yet or was killed before that.
  absl::Status MakeFolderOf(const fs::path& blob) {
    const fs::path folder = blob.parent_path();
    const absl::MutexLock lock(&making_folders_);
    HF_RETURN_IF_ERROR(MakeSyncedFolder(folder));
    if (synced_folders_.contains(folder.string())) return absl::OkStatus();
    HF_RETURN_IF_ERROR(SyncFolder(folder.parent_path()));
    HF_RETURN_IF_ERROR(SyncFolder(folder_));
    synced_folders_.insert(folder.string());
    return absl::OkStatus();
  }

  // A blob has its name before its writer has synced that, and no job may rest on it until someone has.
  absl::Status VerifyAndSync(const BlobId& id, const Fd& file, const struct stat& info) {
    HF_RETURN_IF_ERROR(Verify(id, file, info, info.st_size, Discard));
    if (!IsReadOnly(file)) HF_RETURN_IF_ERROR(SyncFolder(PathOf(id).parent_path()));
    sound_.Add(PathOf(id), StampOf(info));
    return absl::OkStatus();
  }

  absl::StatusOr<Fd> Open(const BlobId& id, struct stat& info) const {
    absl::StatusOr<Fd> file = OpenFile(PathOf(id), O_RDONLY);
    if (absl::IsNotFound(file.status())) return BlobIsAbsent(id);
    if (file.ok() && fstat(file->get(), &info) != 0) return ErrnoError("cannot read a blob");
    return file;
  }

  // Hashes all of the file, and passes on what lies past `offset`.
  absl::Status Verify(const BlobId& id, const Fd& file, const struct stat& info, int64_t offset,
                      absl::FunctionRef<absl::Status(absl::string_view)> take) {
    Sha256 hash;
    int64_t position = 0;
    std::string last;
    HF_RETURN_IF_ERROR(ReadPieces(file, [&](absl::string_view piece) {
      const absl::string_view wanted = absl::ClippedSubstr(piece, std::max<int64_t>(0, offset - position));
      position += std::ssize(piece);
      if (position < info.st_size && !wanted.empty()) return HashDuring(piece, hash, [&] { return take(wanted); });
      hash.Update(piece);
      last = std::string(wanted);
      return absl::OkStatus();
    }));
    if (hash.Finish() != id.sha256) {
      if (IsAt(file, PathOf(id))) unlink(PathOf(id).c_str());
      return BlobWasCorrupt(id);
    }
    return last.empty() ? absl::OkStatus() : take(last);
  }

  const fs::path folder_;
  absl::Mutex making_folders_;
  absl::flat_hash_set<std::string> synced_folders_ ABSL_GUARDED_BY(making_folders_);
  SoundFiles sound_{100'000};
};

}  // namespace

absl::StatusOr<std::unique_ptr<BlobStore>> OpenDiskBlobStore(const fs::path& folder) {
  HF_RETURN_IF_ERROR(MakeSyncedFolder(folder));
  return std::make_unique<DiskBlobStore>(folder);
}

}  // namespace hexforge
