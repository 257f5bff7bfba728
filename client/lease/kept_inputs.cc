#include "client/lease/kept_inputs.h"

#include <unistd.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "client/connection/same_machine.h"
#include "common/os/digest.h"
#include "common/os/file.h"
#include "common/os/log.h"
#include "common/os/stop.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

// Small files fill a disk by their number, so each counts as at least a block.
int64_t Cost(int64_t size_bytes) { return std::max<int64_t>(size_bytes, 4096); }

std::string KeyOf(const v1::Lease& lease, const std::string& name) { return Sha256Hex(lease.project() + "/" + name); }

// A disk that flips a bit changes neither a file's size nor its times, so only its bytes can tell.
absl::Status CheckDigest(const fs::path& path, const std::string& sha256, const std::stop_token& stop) {
  HF_ASSIGN_OR_RETURN(const FileDigest digest, DigestFile(path, stop));
  return digest.sha256 == sha256 ? absl::OkStatus() : absl::DataLossError("its bytes have changed");
}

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
  const std::string key = KeyOf(lease, file.sha256());
  HF_RETURN_IF_ERROR(Reserve(key, stop));
  const absl::Cleanup release = [&] { Release(key); };
  if (!IsSound(key, stop)) {
    if (stop.stop_requested()) return absl::CancelledError("stopped");
    // No later run of the program takes over these files.
    const Transfer unsynced{.stop = stop, .lease_id = lease.id(), .sync = false};
    if (!LinkToServers(file, folder_ / key, unsynced)) {
      HF_RETURN_IF_ERROR(DownloadFile(connection_, file, folder_ / key, unsynced));
    }
    Add(key, file);
  }
  return LinkOrCopy(folder_ / key, target);
}

bool KeptInputs::Recall(const v1::Lease& lease, const std::string& name, const fs::path& target, std::stop_token stop) {
  const std::string key = KeyOf(lease, name);
  if (!Reserve(key, stop).ok()) return false;
  const absl::Cleanup release = [&] { Release(key); };
  return IsSound(key, stop) && LinkOrCopy(folder_ / key, target).ok();
}

void KeptInputs::Keep(const v1::Lease& lease, const std::string& name, const LocalFile& output) {
  const std::string key = KeyOf(lease, name);
  if (output.file.size_bytes() > budget_bytes_ || !TryToReserve(key)) return;
  const absl::Cleanup release = [&] { Release(key); };
  if (const std::optional<std::string> older = Use(key)) {
    if (older == output.file.sha256()) return;
    const absl::MutexLock lock(&mutex_);
    Drop(key);
  }
  std::error_code error;
  fs::create_hard_link(output.path, folder_ / key, error);
  if (!error) Add(key, output.file);
}

bool KeptInputs::LinkToServers(const v1::File& file, const fs::path& path, const Transfer& transfer) {
  const std::optional<fs::path> stored = LocateOnServer(connection_, file, transfer);
  if (!stored || link(stored->c_str(), path.c_str()) != 0) return false;
  if (CheckDigest(path, file.sha256(), transfer.stop).ok()) return true;
  unlink(path.c_str());
  return false;
}

bool KeptInputs::IsSound(const std::string& key, const std::stop_token& stop) {
  const std::optional<std::string> sha256 = Use(key);
  if (!sha256) return false;
  const absl::Status sound = CheckDigest(folder_ / key, *sha256, stop);
  if (sound.ok() || absl::IsCancelled(sound)) return sound.ok();
  LogWarning("dropping the kept input ", *sha256, ": ", sound.message());
  const absl::MutexLock lock(&mutex_);
  Drop(key);
  return false;
}

absl::Status KeptInputs::Reserve(const std::string& key, const std::stop_token& stop) {
  while (!TryToReserve(key)) {
    const auto released = [&] { return !reserved_.contains(key); };
    if (!AwaitUnlessStopped(mutex_, released, stop)) return absl::CancelledError("stopped");
  }
  return absl::OkStatus();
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

std::optional<std::string> KeptInputs::Use(const std::string& key) {
  const absl::MutexLock lock(&mutex_);
  const auto found = entries_.find(key);
  if (found == entries_.end()) return std::nullopt;
  found->second.last_use = ++uses_;
  return found->second.sha256;
}

void KeptInputs::Add(const std::string& key, const v1::File& file) {
  std::error_code error;
  fs::permissions(folder_ / key, fs::perms::owner_read, error);
  const absl::MutexLock lock(&mutex_);
  entries_[key] = {file.sha256(), file.size_bytes(), ++uses_};
  kept_bytes_ += Cost(file.size_bytes());
}

void KeptInputs::Drop(const std::string& key) {
  RemoveTree(folder_ / key);
  kept_bytes_ -= Cost(entries_.extract(key).mapped().size_bytes);
}

void KeptInputs::Evict() {
  while (kept_bytes_ > budget_bytes_) {
    auto oldest = entries_.end();
    for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
      if (reserved_.contains(entry->first)) continue;
      if (oldest == entries_.end() || entry->second.last_use < oldest->second.last_use) oldest = entry;
    }
    if (oldest == entries_.end()) return;
    Drop(oldest->first);
  }
}

}  // namespace hexforge
