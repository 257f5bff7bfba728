#include "client/lease/holder_metrics.h"

#include "absl/strings/strip.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "common/monitoring/sensors.h"
#include "common/text/enum_words.h"

namespace hexforge {
namespace {

constexpr Counter kRpcs{"hexforge_client_rpcs_total", "Calls to the server that have ended."};
constexpr Histogram kRpcTime{"hexforge_client_rpc_duration_seconds", "How long calls to the server took.",
                             kCallSeconds};
constexpr Gauge kRunning{"hexforge_attempts_running", "Steps that this worker or farm works on."};
constexpr Counter kAttempts{"hexforge_attempts_total", "Its attempts at steps that have ended, by outcome."};
constexpr Histogram kAttemptTime{"hexforge_attempt_duration_seconds", "How long they took, with their transfers.",
                                 kWorkSeconds};
constexpr Gauge kConnected{"hexforge_server_connected", "1 if the server took the last announcement."};
constexpr Gauge kSlots{"hexforge_worker_slots", "How many steps this worker can run at once."};
constexpr Gauge kDevices{"hexforge_farm_devices", "This farm's devices, by whether it finds them usable."};

struct Announcement {
  absl::Mutex mutex;
  v1::Worker worker ABSL_GUARDED_BY(mutex);
  absl::Status answer ABSL_GUARDED_BY(mutex) = absl::UnavailableError("it is starting");
};

Announcement& LastAnnouncement() {
  static auto* const last = new Announcement;
  return *last;
}

class MeteredChannel final : public Channel {
 public:
  explicit MeteredChannel(std::unique_ptr<Channel> inner) : inner_(std::move(inner)) {}

  absl::Status Run(const Rpc& rpc) override {
    const absl::Time start = absl::Now();
    absl::Status status = inner_->Run(rpc);
    const std::string method(absl::StripSuffix(rpc.request.GetDescriptor()->name(), "Request"));
    ProcessMetrics().Add(kRpcs, {{"method", method}, {"code", absl::StatusCodeToString(status.code())}});
    ProcessMetrics().Observe(kRpcTime, {{"method", method}}, absl::Now() - start);
    return status;
  }

 private:
  const std::unique_ptr<Channel> inner_;
};

absl::Status Readiness(std::stop_token drain) {
  if (drain.stop_requested()) return absl::UnavailableError("it is draining");
  Announcement& last = LastAnnouncement();
  const absl::MutexLock lock(&last.mutex);
  return last.answer;
}

void SetState(Metrics& metrics) {
  ProcessMetrics().Add(kRunning, {}, 0);
  Announcement& last = LastAnnouncement();
  const absl::MutexLock lock(&last.mutex);
  metrics.Set(kConnected, {}, last.answer.ok() ? 1 : 0);
  if (!last.worker.toolchains().empty()) metrics.Set(kSlots, {}, last.worker.slots());
  for (const v1::Device& device : last.worker.devices()) {
    const bool usable = device.state() == v1::DEVICE_STATE_IDLE;
    metrics.Add(kDevices, {{"state", usable ? "usable" : Word(device.state())}}, 1);
    SetSensorMetrics(last.worker.name(), device, metrics);
  }
}

}  // namespace

std::unique_ptr<Channel> MeterChannel(std::unique_ptr<Channel> channel) {
  return std::make_unique<MeteredChannel>(std::move(channel));
}

void RecordAnnouncement(const v1::Worker& worker, const absl::Status& answer) {
  Announcement& last = LastAnnouncement();
  const absl::MutexLock lock(&last.mutex);
  last.worker = worker;
  last.answer = answer;
}

void RecordAttemptStarted() { ProcessMetrics().Add(kRunning, {}, 1); }

void RecordAttemptEnded(const v1::Task& task, const char* outcome, absl::Duration took) {
  const auto* work = task.GetReflection()->GetOneofFieldDescriptor(task, task.GetDescriptor()->oneof_decl(0));
  const std::string name = work == nullptr ? "other" : work->name();
  ProcessMetrics().Add(kRunning, {}, -1);
  ProcessMetrics().Add(kAttempts, {{"task", name}, {"outcome", outcome}});
  ProcessMetrics().Observe(kAttemptTime, {{"task", name}}, took);
}

Probed ProbedHolder(std::stop_token drain) {
  return {.readiness = [drain] { return Readiness(drain); }, .set_state = SetState};
}

}  // namespace hexforge
