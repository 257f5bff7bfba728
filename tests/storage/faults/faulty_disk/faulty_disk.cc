// Preloaded into a server, this stands between it and the folder $FAULTY_DISK/live. It is below SQLite, so the database
// and the blobs share one disk. tests/storage/faults/disk.py is its other half.
//
// $FAULTY_DISK/plan says which writes and syncs fail. $FAULTY_DISK/synced/INODE has what the last sync of a file or a
// folder made safe: the file's bytes, or a line for each of the folder's entries.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <string>

namespace {

namespace fs = std::filesystem;

// The calls that are numbered from `first` to `last` fail.
struct Countdown {
  std::atomic<int64_t> calls;
  std::atomic<int64_t> first;
  std::atomic<int64_t> last;

  bool Fails() {
    const int64_t number = ++calls;
    return first <= number && number <= last;
  }
};

struct Plan {
  Countdown writes;
  Countdown syncs;
  // As on a full disk, a write that makes a file longer fails.
  std::atomic<int64_t> full;
};

const fs::path& Home() {
  static const auto& home = *new fs::path(std::getenv("FAULTY_DISK"));
  return home;
}

Plan& ThePlan() {
  static void* const plan =
      mmap(nullptr, sizeof(Plan), PROT_READ | PROT_WRITE, MAP_SHARED, open((Home() / "plan").c_str(), O_RDWR), 0);
  return *static_cast<Plan*>(plan);
}

fs::path PathOf(int fd) { return "/proc/self/fd/" + std::to_string(fd); }

bool IsOnTheDisk(int fd) {
  std::error_code error;
  return (fs::read_symlink(PathOf(fd), error).string() + "/").starts_with((Home() / "live/").string());
}

int Fail(int error) {
  errno = error;
  return -1;
}

// A write that fails leaves half of its bytes.
ssize_t Write(int fd, const void* bytes, size_t count, off_t offset, bool advance) {
  const auto pass = [&](size_t part) { return syscall(advance ? SYS_write : SYS_pwrite64, fd, bytes, part, offset); };
  struct stat info{};
  if (fstat(fd, &info) != 0 || !S_ISREG(info.st_mode) || !IsOnTheDisk(fd)) return pass(count);
  const off_t end = (advance ? lseek(fd, 0, SEEK_CUR) : offset) + static_cast<off_t>(count);
  if (ThePlan().full != 0 && end > info.st_size) return Fail(ENOSPC);
  if (!ThePlan().writes.Fails()) return pass(count);
  pass(count / 2);
  return Fail(EIO);
}

// Never closed: the inode's number must not be used again, and closing any descriptor of a file drops SQLite's locks.
int KeepOpen(const fs::path& path, ino_t inode) {
  static auto& kept = *new std::map<ino_t, int>;
  if (!kept.contains(inode)) {
    const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (fd < 0) return fd;
    kept[inode] = fd;
  }
  return kept[inode];
}

void CopyEntries(const fs::path& folder, std::ostream& copy) {
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    struct stat info{};
    if (stat(entry.path().c_str(), &info) != 0 || KeepOpen(entry.path(), info.st_ino) < 0) continue;
    copy << info.st_ino << (S_ISDIR(info.st_mode) ? " folder " : " file ") << entry.path().filename().string() << '\n';
  }
}

void CopyBytes(int fd, std::ostream& copy) {
  std::array<char, 1 << 16> piece{};
  for (off_t offset = 0, count = 0; (count = pread(fd, piece.data(), piece.size(), offset)) > 0; offset += count) {
    copy.write(piece.data(), count);
  }
}

int Sync(int fd) {
  if (!IsOnTheDisk(fd)) return static_cast<int>(syscall(SYS_fsync, fd));
  if (ThePlan().syncs.Fails()) return Fail(EIO);
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  struct stat info{};
  fstat(fd, &info);
  const int kept = KeepOpen(PathOf(fd), info.st_ino);
  std::ofstream copy(Home() / "draft", std::ios::binary);
  if (S_ISDIR(info.st_mode)) {
    CopyEntries(PathOf(kept), copy);
  } else {
    CopyBytes(kept, copy);
  }
  copy.close();
  fs::rename(Home() / "draft", Home() / "synced" / std::to_string(info.st_ino));
  return 0;
}

}  // namespace

extern "C" {
ssize_t write(int fd, const void* bytes, size_t count) { return Write(fd, bytes, count, 0, true); }
ssize_t pwrite64(int fd, const void* bytes, size_t count, off_t offset) {
  return Write(fd, bytes, count, offset, false);
}
int fsync(int fd) { return Sync(fd); }
int fdatasync(int fd) { return Sync(fd); }
}
