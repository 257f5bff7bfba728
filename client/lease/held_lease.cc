#include "client/lease/held_lease.h"

#include <algorithm>
#include <optional>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "client/connection/at_once.h"
#include "client/connection/same_machine.h"
#include "client/lease/announcer.h"
#include "client/lease/holder_metrics.h"
#include "common/os/file.h"
#include "common/os/log.h"
#include "common/os/stop.h"
#include "common/text/no_room.h"
#include "common/text/printable.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

// How often a result is offered, when the server loses its files or will not take it.
constexpr int kFinishTries = 3;
constexpr size_t kOutputsAtOnce = 3;
// Several times the default pin time. Not for ever: the room may be held by jobs that are queued for this very slot.
constexpr absl::Duration kLongestWaitForRoom = absl::Hours(1);

bool IsRegularWithoutLinks(fs::path path, const std::string& name) {
  std::error_code error;
  for (const fs::path& part : fs::path(name)) {
    if (!fs::is_directory(fs::symlink_status(path, error))) return false;
    path /= part;
  }
  return fs::is_regular_file(fs::symlink_status(path, error));
}

// Whether its outputs are the inputs of other workers' steps. The scheduler counts on these being kept.
bool FeedsWorkers(const v1::Task& task) { return task.has_quantize() || task.has_llm_calibrate(); }

std::string Outcome(const v1::FinishStepRequest& finish) {
  if (!finish.lost_inputs().empty()) return "waits for inputs that the server has lost";
  if (!finish.result().has_failure()) return "succeeded";
  const std::string& summary = finish.result().failure().summary();
  return summary.empty() ? "failed" : absl::StrCat("failed: ", Printable(summary));
}

}  // namespace

void ReleaseLease(Connection& connection, const std::string& lease_id) {
  v1::FinishStepRequest request;
  request.set_lease_id(lease_id);
  request.set_released(true);
  v1::FinishStepResponse response;
  connection.Run({.request = request, .response = response, .timeout = kPartingTimeout}).IgnoreError();
}

HeldLease::HeldLease(Connection& connection, KeptInputs& inputs, v1::Lease lease)
    : connection_(connection), inputs_(inputs), lease_(std::move(lease)), heartbeat_(connection, lease_, over_) {
  finish_.set_lease_id(lease_.id());
}

void HeldLease::Run(const fs::path& parent, const Executor& execute, std::stop_token stop) {
  const std::stop_callback on_stop(stop, [&] { over_.request_stop(); });
  const std::string step = absl::StrCat("step ", Printable(lease_.step_id()));
  const LogSubject subject({lease_.job_ids().begin(), lease_.job_ids().end()}, lease_.step_id());
  const absl::Time start = absl::Now();
  const auto record = [&](const char* outcome) { RecordAttemptEnded(lease_.task(), outcome, absl::Now() - start); };
  RecordAttemptStarted();
  LogInfo(step, " starts, attempt ", lease_.attempt());
  const absl::StatusOr<TempFolder> folder = TempFolder::Create(parent);
  const absl::Status worked = folder.ok() ? Work(folder->path(), execute) : folder.status();
  if (!worked.ok() && !over_.stop_requested()) FailToWork(worked);

  const absl::Status published = Publish(stop);
  if (published.ok()) {
    LogInfo(step, " ", Outcome(finish_));
    record(!finish_.lost_inputs().empty() ? "inputs_lost" : finish_.result().has_failure() ? "failed" : "succeeded");
    if (folder.ok() && !finish_.result().has_failure()) KeepShared(folder->path() / "outputs", stop);
  } else if (stop.stop_requested()) {
    ReleaseLease(connection_, lease_.id());
    LogInfo(step, " is handed back");
    record("handed_back");
  } else if (absl::IsAborted(published) || absl::IsCancelled(published)) {
    LogInfo(step, " is dropped: it was cancelled, or its lease expired");
    record("dropped");
  } else {
    LogError(step, " cannot be finished: ", Printable(published.message()));
    record("unfinished");
  }
}

absl::Status HeldLease::Work(const fs::path& folder, const Executor& execute) {
  const auto share = [&](const std::string& key, const std::string& name) {
    shared_.push_back({key, name});
    return inputs_.Recall(lease_, key, folder / "inputs" / name, over_.get_token());
  };
  const Attempt attempt{.lease = lease_,
                        .inputs = folder / "inputs",
                        .outputs = folder / "outputs",
                        .log = [this](absl::string_view text) { heartbeat_.Log(text); },
                        .set_stage = [this](absl::string_view stage) { heartbeat_.SetStage(stage); },
                        .share = share,
                        .stop = over_.get_token()};
  HF_RETURN_IF_ERROR(MakeFolder(attempt.inputs));
  HF_RETURN_IF_ERROR(MakeFolder(attempt.outputs));
  heartbeat_.SetStage("fetching inputs");
  HF_RETURN_IF_ERROR(PlaceInputs(attempt.inputs));
  if (!finish_.lost_inputs().empty() || over_.stop_requested()) return absl::OkStatus();
  heartbeat_.SetStage("");
  *finish_.mutable_result() = execute(attempt);
  return over_.stop_requested() ? absl::OkStatus() : DescribeOutputs(attempt.outputs);
}

absl::Status HeldLease::PlaceInputs(const fs::path& folder) {
  absl::flat_hash_set<std::pair<std::string, std::string>> placed;
  absl::flat_hash_set<std::string> lost;
  for (const v1::File& file : lease_.task().inputs()) {
    const std::string input = absl::StrCat("the input '", file.name(), "'");
    if (!IsSafeRelativePath(file.name())) return absl::InvalidArgumentError(absl::StrCat(input, " has an unsafe name"));
    if (!placed.emplace(file.name(), file.sha256()).second) continue;
    const absl::Status status = inputs_.Place(lease_, file, folder / file.name(), over_.get_token());
    if (absl::IsNotFound(status) || absl::IsDataLoss(status)) {
      lost.insert(file.sha256());
    } else if (!status.ok()) {
      return Annotate(status, input);
    }
  }
  finish_.mutable_lost_inputs()->Add(lost.begin(), lost.end());
  return absl::OkStatus();
}

absl::Status HeldLease::DescribeOutputs(const fs::path& folder) {
  auto& files = *finish_.mutable_result()->mutable_files();
  outputs_.resize(files.size());
  absl::Status described = RunAtOnce(outputs_.size(), kOutputsAtOnce, [&](size_t index) {
    v1::File& file = files[static_cast<int>(index)];
    if (!IsSafeRelativePath(file.name()) || !IsRegularWithoutLinks(folder, file.name())) {
      return absl::InvalidArgumentError(
          absl::StrCat("the output '", file.name(), "' is not a regular file in the step's folder"));
    }
    HF_ASSIGN_OR_RETURN(outputs_[index], DescribeFile(folder / file.name(), file.name()));
    file = outputs_[index].file;
    HandToServer(connection_, outputs_[index], folder.parent_path(),
                 {.stop = over_.get_token(), .lease_id = lease_.id()});
    return absl::OkStatus();
  });
  if (!described.ok()) outputs_.clear();
  if (FeedsWorkers(lease_.task())) {
    for (const LocalFile& output : outputs_) inputs_.Keep(lease_, output.file.sha256(), output);
  }
  return described;
}

void HeldLease::KeepShared(const fs::path& folder, const std::stop_token& stop) {
  for (const auto& [key, name] : shared_) {
    if (!IsRegularWithoutLinks(folder, name)) continue;
    const absl::StatusOr<LocalFile> file = DescribeFile(folder / name, name, stop);
    if (file.ok()) inputs_.Keep(lease_, key, *file);
  }
}

absl::Status HeldLease::UploadOutputs() {
  if (!outputs_.empty()) heartbeat_.SetStage("uploading results");
  const Transfer transfer{.stop = over_.get_token(), .lease_id = lease_.id(), .streams = kOutputsAtOnce};
  std::optional<absl::Time> deadline;
  for (absl::Duration pause = absl::Milliseconds(250);; pause = std::min(2 * pause, absl::Seconds(10))) {
    absl::Status status = UploadFiles(connection_, outputs_, transfer);
    const bool may_pass =
        absl::IsResourceExhausted(status) && !absl::StrContains(status.message(), kWaitingWillNotHelp);
    if (!may_pass || finish_.result().has_failure()) return status;
    if (!deadline) {
      deadline = absl::Now() + kLongestWaitForRoom;
      const std::string news = absl::StrCat("The result waits for room: ", Printable(status.message(), 600));
      LogWarning(news);
      heartbeat_.Log(news + "\n");
      heartbeat_.SetStage("waiting for room on the server");
    }
    if (absl::Now() > *deadline || !SleepUnlessStopped(transfer.stop, pause)) return status;
  }
}

absl::Status HeldLease::Publish(std::stop_token stop) {
  for (int tries = 1;; ++tries) {
    const absl::Status uploaded = UploadOutputs();
    if (!uploaded.ok() && !over_.stop_requested()) {
      const bool full = absl::IsResourceExhausted(uploaded);
      Fail(full ? Cause::kServerStorageFull : Cause::kUploadFailed, uploaded,
           full ? "Free space on the server's disk, or raise its --blob-budget." : "See the server's log.");
    }
    if (!heartbeat_.Flush()) return absl::CancelledError("stopped");
    // Not `over_`: once the server has the result, it tells a late renewal that the lease is gone.
    absl::Status finished = connection_.Ask<v1::FinishStepResponse>(finish_, stop).status();
    if (finished.ok() || absl::IsAborted(finished) || absl::IsCancelled(finished) || tries == kFinishTries) {
      return finished;
    }
    if (tries == kFinishTries - 1) {
      finish_.clear_result();
      Fail(Cause::kResultRefused, Annotate(finished, "the server refused the step's result"), "See the server's log.");
    }
  }
}

void HeldLease::Fail(Cause cause, const absl::Status& trouble, const std::string& fix) {
  const std::string summary = Printable(trouble.message());
  heartbeat_.Log(absl::StrCat(summary, "\n"));
  outputs_.clear();
  finish_.mutable_result()->clear_files();
  if (finish_.result().has_failure()) return;
  finish_.clear_result();
  *finish_.mutable_result()->mutable_failure() = MakeDiagnosis(cause, summary, fix);
}

void HeldLease::FailToWork(const absl::Status& trouble) {
  if (absl::IsResourceExhausted(trouble)) {
    Fail(Cause::kDiskFull, trouble, "Free space in the work folder of the machine that ran the step.");
  } else if (absl::IsInvalidArgument(trouble)) {
    Fail(Cause::kBadStepFile, trouble, "Run the same version of Hexforge on the server and on all workers and farms.");
  } else if (absl::IsInternal(trouble) || absl::IsUnknown(trouble)) {
    Fail(Cause::kInputUnreadable, trouble, "See the logs of the server and of the machine that ran the step.");
  } else {
    Fail(Cause::kWorkFolderFailed, trouble, "Check the work folder of the machine that ran the step.");
  }
}

}  // namespace hexforge
