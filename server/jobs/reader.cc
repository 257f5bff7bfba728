#include "server/jobs/reader.h"

#include <map>

#include "common/os/status.h"
#include "google/protobuf/util/message_differencer.h"
#include "server/jobs/job_table.h"
#include "server/scheduler/step_log.h"
#include "server/scheduler/steps.h"
#include "server/scheduler/waiting_reasons.h"

namespace hexforge {
namespace {

// A change to the job wakes its streams at once. Stages, waiting reasons and logs are looked at this often.
constexpr absl::Duration kRefresh = absl::Milliseconds(250);
constexpr int64_t kLogPieceBytes = 256 << 10;

absl::Status StreamCut() { return absl::UnavailableError("the stream was cut"); }

}  // namespace

v1::Job Snapshot(Transaction& tx, WaitingReasons& reasons, records::Job job) {
  v1::Job view = std::move(*job.mutable_view());
  if (!IsLive(view.state())) return view;
  bool running = false;
  std::string reason;
  for (v1::Step& shown : *view.mutable_steps()) {
    if (!IsLive(shown.state())) continue;
    const records::Step step = LoadStep(tx, shown.id());
    running = running || shown.state() == v1::STATE_RUNNING;
    shown.set_stage(step.view().stage());
    if (shown.state() == v1::STATE_QUEUED) shown.set_waiting_reason(reasons.Of(step));
    if (reason.empty()) reason = shown.waiting_reason();
  }
  if (!job.has_plan()) {
    reason =
        view.toolchain().empty() ? "no worker has connected yet" : "no worker has the toolchain " + view.toolchain();
  } else if (!view.missing_inputs().empty()) {
    reason = absl::StrCat("the server has lost ", view.missing_inputs(0).name(), "; upload it again");
  }
  if (!running) view.set_waiting_reason(reason);
  return view;
}

v1::Job Snapshot(Transaction& tx, const records::Job& job) {
  if (!IsLive(job.view().state())) return job.view();
  const Fleet fleet(tx);
  WaitingReasons reasons(tx, fleet);
  return Snapshot(tx, reasons, job);
}

absl::StatusOr<v1::Job> JobReader::Get(const std::string& project, const std::string& id) {
  return database_.ReadFor([&](Transaction& tx) -> absl::StatusOr<v1::Job> {
    HF_ASSIGN_OR_RETURN(const records::Job job, FindJob(tx, project, id));
    return Snapshot(tx, job);
  });
}

absl::StatusOr<v1::ListJobsResponse> JobReader::List(const std::string& project, v1::ListJobsRequest request) {
  if (!request.soc().empty()) {
    HF_ASSIGN_OR_RETURN(const v1::Soc soc, socs_.Find(request.soc()));
    request.set_soc(soc.name());
  }
  return database_.ReadFor([&](Transaction& tx) -> absl::StatusOr<v1::ListJobsResponse> {
    v1::ListJobsResponse response;
    HF_ASSIGN_OR_RETURN(std::vector<records::Job> jobs, ListJobPage(tx, project, request, response));
    const Fleet fleet(tx);
    WaitingReasons reasons(tx, fleet);
    for (records::Job& job : jobs) {
      v1::Job& listed = *response.add_jobs() = Snapshot(tx, reasons, std::move(job));
      if (request.brief()) listed.clear_steps();
    }
    return response;
  });
}

absl::Status JobReader::Watch(const std::string& project, const std::string& id,
                              absl::FunctionRef<bool(const v1::Job&)> send, absl::FunctionRef<bool()> abandoned) {
  Subscription changes = database_.Subscribe(JobTopic(id));
  for (v1::Job sent; !abandoned(); changes.Wait(kRefresh)) {
    HF_ASSIGN_OR_RETURN(v1::Job job, Get(project, id));
    if (google::protobuf::util::MessageDifferencer::Equals(job, sent)) continue;
    if (!send(job)) break;
    if (!IsLive(job.state())) return absl::OkStatus();
    sent = std::move(job);
  }
  return StreamCut();
}

absl::Status JobReader::StreamLogs(const std::string& project, const v1::StreamLogsRequest& request,
                                   absl::FunctionRef<bool(const v1::StreamLogsResponse&)> send,
                                   absl::FunctionRef<bool()> abandoned) {
  std::map<std::string, int64_t> offsets(request.offsets().begin(), request.offsets().end());
  for (const auto& [step_id, offset] : offsets) {
    if (offset < 0) return absl::InvalidArgumentError("a log offset cannot be negative");
  }
  Subscription changes = database_.Subscribe(JobTopic(request.id()));
  for (; !abandoned(); changes.Wait(kRefresh)) {
    HF_ASSIGN_OR_RETURN(const v1::Job job, Get(project, request.id()));
    for (const v1::Step& step : job.steps()) {
      v1::StreamLogsResponse piece;
      piece.set_step_id(step.id());
      piece.set_step_title(StepTitle(step));
      for (int64_t& offset = offsets[step.id()];; offset += std::ssize(piece.data())) {
        piece.set_offset(offset);
        HF_ASSIGN_OR_RETURN(*piece.mutable_data(), database_.ReadFor([&](Transaction& tx) {
          return ReadLog(tx, step.id(), offset, kLogPieceBytes);
        }));
        if (piece.data().empty()) break;
        if (!send(piece)) return StreamCut();
      }
    }
    if (!request.follow() || !IsLive(job.state())) return absl::OkStatus();
  }
  return StreamCut();
}

}  // namespace hexforge
