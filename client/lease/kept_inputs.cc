#include "client/lease/kept_inputs.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "client/lease/await.h"
#include "common/os/digest.h"
#include "common/os/file.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

// Small files fill a disk by their number, so each counts as at least a block.
int64_t Cost(int64_t size_bytes) { return std::max<int64_t>(size_bytes, 4096); }

std::string KeyOf(const v1::Lease& lease, const v1::File& file) { return Sha256Hex(lease.project() + file.sha256()); }

absl::Status LinkOrCopy(const fs::path& source, const fs::path& target) {
  std::error_code error;
  fs::create_directories(target.parent_path(), error);
  if (!error) fs::create_hard_link(source, target, error);
  // Not every file system has hard links.
  if (error) fs::copy_file(source, target, error);
  if (!error) return absl::OkStatus();
  const bool full = error == std::errc::no_space_on_device;
  return {full ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kFailedPrecondition,
          absl::StrCat("cannot make ", target.string(), ": ", error.message())};
}

}  // namespace

KeptInputs::KeptInputs(Connection& connection, fs::path folder, int64_t budget_bytes)
    : connection_(connection), folder_(std::move(folder)), budget_bytes_(budget_bytes) {}

absl::Status KeptInputs::Place(const v1::Lease& lease, const v1::File& file, const fs::path& target,
                               std::stop_token stop) {
  if (!IsSha256Hex(file.sha256())) return absl::InvalidArgumentError("its digest is not a SHA-256");
  const std::string key = KeyOf(lease, file);
  while (!TryToReserve(key)) {
    const auto released = [&] { return !reserved_.contains(key); };
    if (!AwaitUnlessStopped(mutex_, released, stop)) return absl::CancelledError("stopped");
  }
  const absl::Cleanup release = [&] { Release(key); };
  if (!IsIntact(key)) {
    // No later run of the program takes over these files.
    const Transfer unsynced{.stop = stop, .lease_id = lease.id(), .sync = false};
    HF_RETURN_IF_ERROR(DownloadFile(connection_, file, folder_ / key, unsynced));
    Add(key, file.size_bytes());
  }
  return LinkOrCopy(folder_ / key, target);
}

void KeptInputs::Keep(const v1::Lease& lease, const LocalFile& output) {
  const std::string key = KeyOf(lease, output.file);
  if (output.file.size_bytes() > budget_bytes_ || !TryToReserve(key)) return;
  const absl::Cleanup release = [&] { Release(key); };
  if (IsIntact(key)) return;
  std::error_code error;
  fs::create_hard_link(output.path, folder_ / key, error);
  if (!error) Add(key, output.file.size_bytes());
}

void KeptInputs::Release(const std::string& key) {
  const absl::MutexLock lock(&mutex_);
  reserved_.erase(key);
  Evict();
}

bool KeptInputs::TryToReserve(const std::string& key) {
  const absl::MutexLock lock(&mutex_);
  return reserved_.insert(key).second;
}

bool KeptInputs::IsIntact(const std::string& key) {
  const absl::MutexLock lock(&mutex_);
  const auto found = entries_.find(key);
  if (found == entries_.end()) return false;
  Entry& entry = found->second;
  entry.last_use = ++uses_;
  const fs::path path = folder_ / key;
  std::error_code error;
  if (std::cmp_equal(fs::file_size(path, error), entry.size_bytes) &&
      fs::last_write_time(path, error) == entry.written) {
    return true;
  }
  kept_bytes_ -= Cost(entry.size_bytes);
  entries_.erase(found);
  RemoveTree(path);
  return false;
}

void KeptInputs::Add(const std::string& key, int64_t size_bytes) {
  const fs::path path = folder_ / key;
  std::error_code error;
  fs::permissions(path, fs::perms::owner_read | fs::perms::group_read | fs::perms::others_read, error);
  // The clock for files is coarse: a write just after the download would leave the time as it is.
  fs::last_write_time(path, fs::file_time_type::clock::now() - std::chrono::minutes(1), error);
  const absl::MutexLock lock(&mutex_);
  entries_[key] = {size_bytes, fs::last_write_time(path, error), ++uses_};
  kept_bytes_ += Cost(size_bytes);
}

void KeptInputs::Evict() {
  while (kept_bytes_ > budget_bytes_) {
    auto oldest = entries_.end();
    for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
      if (reserved_.contains(entry->first)) continue;
      if (oldest == entries_.end() || entry->second.last_use < oldest->second.last_use) oldest = entry;
    }
    if (oldest == entries_.end()) return;
    RemoveTree(folder_ / oldest->first);
    kept_bytes_ -= Cost(oldest->second.size_bytes);
    entries_.erase(oldest);
  }
}

}  // namespace hexforge
