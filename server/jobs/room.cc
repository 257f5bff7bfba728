#include "server/jobs/room.h"

#include "absl/strings/str_cat.h"
#include "common/os/status.h"
#include "server/jobs/job_table.h"

namespace hexforge {

absl::Status QueueRoom::Check(Transaction& tx, const std::string& project, int64_t count) {
  const int64_t seq = NewestJobSeq(tx);
  if (const absl::MutexLock lock(&mutex_); counts_.contains(project)) {
    // No job comes back to life. SQLite numbers anew after the newest jobs are deleted.
    const Count& last = counts_[project];
    if (seq >= last.seq && last.live + (seq - last.seq) + count <= max_live_) return absl::OkStatus();
  }
  const int64_t live = CountLiveJobs(tx, project);
  HF_RETURN_IF_ERROR(tx.status());
  const absl::MutexLock lock(&mutex_);
  counts_[project] = {live, seq};
  if (live + count <= max_live_) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("the queue is full: the project has ", live,
                                                   " jobs queued or running, and may have ", max_live_,
                                                   "; wait, cancel some, or raise the server's --max-live-jobs"));
}

}  // namespace hexforge
