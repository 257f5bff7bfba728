#include "client/lease/announcer.h"

#include <algorithm>

#include "client/lease/holder_metrics.h"
#include "common/os/log.h"
#include "common/os/stop.h"
#include "common/text/printable.h"
#include "common/text/units.h"

namespace hexforge {

bool IsRefusal(const absl::Status& status) {
  return absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status) || absl::IsInvalidArgument(status) ||
         absl::IsAlreadyExists(status) || absl::IsUnimplemented(status);
}

Announcer::Announcer(Connection& connection, v1::Worker worker)
    : connection_(connection), worker_(std::move(worker)), thread_([this](std::stop_token stop) { Run(stop); }) {}

Announcer::~Announcer() {
  thread_.request_stop();
  thread_.join();
  v1::AnnounceRequest request;
  *request.mutable_worker() = worker_;
  request.set_leaving(true);
  v1::AnnounceResponse response;
  // A server that does not hear this notices the silence.
  connection_.Run({.request = request, .response = response, .timeout = kPartingTimeout}).IgnoreError();
}

void Announcer::SetEquipment(const std::vector<v1::Device>& devices, const std::vector<v1::KitInfo>& kits) {
  const absl::MutexLock lock(&mutex_);
  worker_.mutable_devices()->Assign(devices.begin(), devices.end());
  worker_.mutable_kits()->Assign(kits.begin(), kits.end());
  ++wanted_;
}

void Announcer::SetDraining() {
  const absl::MutexLock lock(&mutex_);
  worker_.set_draining(true);
  ++wanted_;
}

std::map<std::string, v1::DeviceSettings> Announcer::DeviceSettings() {
  const absl::MutexLock lock(&mutex_);
  return device_settings_;
}

void Announcer::Repeat() {
  const absl::MutexLock lock(&mutex_);
  ++wanted_;
}

absl::Status Announcer::Await(std::stop_token stop) {
  const int64_t wanted = [&] {
    const absl::MutexLock lock(&mutex_);
    return wanted_;
  }();
  if (!AwaitUnlessStopped(mutex_, [&] { return answered_ >= wanted; }, stop)) return absl::CancelledError("stopped");
  const absl::MutexLock lock(&mutex_);
  return refusal_;
}

void Announcer::Run(std::stop_token stop) {
  absl::Duration interval = absl::Seconds(5);
  while (AwaitUnlessStopped(mutex_, [&] { return answered_ < wanted_; }, stop, interval)) {
    v1::AnnounceRequest request;
    v1::AnnounceResponse response;
    int64_t sent = 0;
    const absl::Status status = connection_.Retry(stop, [&](bool&) {
      {
        const absl::MutexLock lock(&mutex_);
        *request.mutable_worker() = worker_;
        sent = wanted_;
      }
      absl::Status answer =
          connection_.Run({.request = request, .response = response, .timeout = absl::Seconds(30), .stop = stop});
      RecordAnnouncement(request.worker(), answer);
      return answer;
    });
    if (status.ok() || IsRefusal(status)) {
      if (response.has_interval()) interval = std::max(FromProto(response.interval()), absl::Milliseconds(20));
      const absl::MutexLock lock(&mutex_);
      answered_ = sent;
      refusal_ = status;
      device_settings_ = {response.device_settings().begin(), response.device_settings().end()};
    } else if (!stop.stop_requested()) {
      LogWarning("cannot announce: ", Printable(status.message()));
      SleepUnlessStopped(stop, absl::Seconds(1));
    }
  }
}

}  // namespace hexforge
