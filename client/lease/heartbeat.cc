#include "client/lease/heartbeat.h"

#include <algorithm>

#include "common/os/log.h"
#include "common/os/stop.h"
#include "common/text/printable.h"
#include "common/text/units.h"

namespace hexforge {
namespace {

constexpr size_t kLogPieceBytes = 512 << 10;

}  // namespace

Heartbeat::Heartbeat(Connection& connection, const v1::Lease& lease, std::stop_source lost)
    : connection_(connection),
      lease_id_(lease.id()),
      interval_(std::max(FromProto(lease.renew_interval()), absl::Milliseconds(20))),
      lost_(std::move(lost)),
      thread_([this](std::stop_token stop) { Run(stop); }) {}

void Heartbeat::Log(absl::string_view text) {
  const absl::MutexLock lock(&mutex_);
  waiting_log_.append(text.data(), text.size());
  if (waiting_log_.size() <= kMaxWaitingLogBytes) return;
  const size_t dropped = waiting_log_.size() - kMaxWaitingLogBytes / 2;
  waiting_log_.erase(0, dropped);
  dropped_bytes_ += static_cast<int64_t>(dropped);
}

void Heartbeat::SetStage(absl::string_view stage) {
  std::string printable = Printable(stage, 200);
  const absl::MutexLock lock(&mutex_);
  stage_changed_ = stage_changed_ || printable != stage_;
  stage_ = std::move(printable);
}

bool Heartbeat::Flush() {
  {
    const absl::MutexLock lock(&mutex_);
    flushing_ = true;
  }
  return AwaitUnlessStopped(mutex_, [&] { return waiting_log_.empty() && !sending_log_; }, lost_.get_token());
}

bool Heartbeat::HasNews() const {
  return stage_changed_ || waiting_log_.size() >= kLogPieceBytes || (flushing_ && !waiting_log_.empty());
}

void Heartbeat::TakeNews(v1::RenewLeaseRequest& request) {
  const absl::MutexLock lock(&mutex_);
  std::string piece;
  if (dropped_bytes_ > 0) {
    piece = absl::StrCat("\n[", FormatBytes(std::exchange(dropped_bytes_, 0)), " of this log were dropped]\n");
  }
  piece.append(waiting_log_, 0, kLogPieceBytes);
  waiting_log_.erase(0, kLogPieceBytes);
  sending_log_ = !piece.empty();
  request.set_log(std::move(piece));
  request.set_stage(stage_);
  stage_changed_ = false;
}

void Heartbeat::Run(std::stop_token stop) {
  v1::RenewLeaseRequest request;
  request.set_lease_id(lease_id_);
  while (AwaitUnlessStopped(mutex_, [&] { return HasNews(); }, stop, interval_)) {
    TakeNews(request);
    const absl::Status status = connection_.Ask<v1::RenewLeaseResponse>(request, stop, absl::Seconds(10)).status();
    if (absl::IsAborted(status) || absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status)) {
      lost_.request_stop();
      return;
    }
    if (status.ok()) {
      request.set_log_offset(request.log_offset() + std::ssize(request.log()));
    } else if (!stop.stop_requested()) {
      // That piece is given up, so that a log which the server cannot store does not hold back the result.
      LogWarning("cannot renew a lease: ", Printable(status.message()));
    }
    const absl::MutexLock lock(&mutex_);
    sending_log_ = false;
  }
}

}  // namespace hexforge
