#include "device_farm/farm.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "common/os/log.h"
#include "common/os/stop.h"
#include "device_farm/llm/generate_step.h"
#include "device_farm/runs/blame.h"
#include "device_farm/runs/run_step.h"
#include "google/protobuf/util/message_differencer.h"

namespace hexforge {
namespace {

constexpr absl::Duration kScanInterval = absl::Seconds(1);
// Stopping a device's thread hands its step back with no fault counted, and a binary that takes phones down would go
// round for ever. So the thread of a lost device stays this long, to report the fault.
constexpr absl::Duration kLingering = absl::Seconds(30);

std::string Summary(const v1::Device& device) {
  if (device.state() == v1::DEVICE_STATE_UNENROLLED && !device.soc().empty()) {
    return absl::StrCat("has the SoC ", device.soc(), ", and is ", device.reason(), "; `hexforge kit` gets its kit");
  }
  if (device.state() != v1::DEVICE_STATE_IDLE) return absl::StrCat("is unavailable: ", device.reason());
  return absl::StrCat("is ready for ", device.soc().empty() ? "any SoC" : device.soc(),
                      device.emulated() ? ", emulated" : "");
}

template <typename Message>
bool AreEqual(const std::vector<Message>& these, const std::vector<Message>& those) {
  return std::ranges::equal(these, those, google::protobuf::util::MessageDifferencer::Equals);
}

v1::TaskResult Failed(const Attempt& attempt, const v1::Diagnosis& failure) {
  attempt.log(absl::StrCat(failure.summary(), "\n"));
  v1::TaskResult result;
  *result.mutable_failure() = failure;
  return result;
}

class Farm {
 public:
  Farm(Discovery& discovery, LeaseLoop& leases, KitPublisher& publisher, absl::Duration step_timeout)
      : discovery_(discovery), leases_(leases), publisher_(publisher), step_timeout_(step_timeout) {}

  absl::Status Run(const Shutdown& shutdown) {
    const std::stop_callback on_stop(shutdown.stop, [this] { stop_.request_stop(); });
    std::stop_source no_more_scans;
    const auto end_scans = [&] { no_more_scans.request_stop(); };
    const std::stop_callback on_drain(shutdown.drain, end_scans);
    const std::stop_callback on_any_stop(stop_.get_token(), end_scans);
    do {
      Staff(Announce());
    } while (SleepUnlessStopped(no_more_scans.get_token(), kScanInterval));
    for (auto& [serial, station] : stations_) std::ranges::for_each(station.threads, &std::jthread::join);
    const absl::MutexLock lock(&mutex_);
    return refusal_;
  }

 private:
  // Takes one device's steps.
  struct Station {
    absl::Time last_needed;
    std::vector<std::jthread> threads;
  };

  std::vector<v1::Device> Announce() {
    // Held throughout, so that an older scan is never announced after a newer one.
    const absl::MutexLock lock(&mutex_);
    std::vector<v1::Device> devices = discovery_.Scan(leases_.DeviceSettings(), Busy(), stop_.get_token());
    if (stop_.stop_requested()) return {};
    const std::vector<v1::KitInfo> kits = publisher_.Published();
    if (AreEqual(devices, announced_) && AreEqual(kits, announced_kits_)) return devices;
    LogChanges(devices);
    leases_.SetEquipment(devices, kits);
    announced_kits_ = kits;
    return announced_ = devices;
  }

  std::set<std::string> Busy() {
    const absl::MutexLock lock(&busy_mutex_);
    return {busy_.begin(), busy_.end()};
  }

  void SetBusy(const std::string& serial, bool busy) {
    const absl::MutexLock lock(&busy_mutex_);
    if (busy) {
      busy_.insert(serial);
    } else {
      busy_.extract(serial);
    }
  }

  void LogChanges(const std::vector<v1::Device>& devices) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    std::map<std::string, std::string> before;
    for (const v1::Device& device : announced_) before[device.serial()] = Summary(device);
    for (const v1::Device& device : devices) {
      if (before[device.serial()] != Summary(device)) LogInfo(device.serial(), " ", Summary(device));
      before.erase(device.serial());
    }
    for (const auto& [serial, summary] : before) LogInfo(serial, " is gone");
  }

  void Staff(const std::vector<v1::Device>& devices) {
    const absl::Time now = absl::Now();
    for (const v1::Device& device : devices) {
      if (device.state() != v1::DEVICE_STATE_IDLE) continue;
      Station& station = stations_[device.serial()];
      station.last_needed = now;
      if (!station.threads.empty()) continue;
      for (int left = discovery_.StepsAtOnce(device.serial()); left > 0; --left) {
        station.threads.emplace_back([this, serial = device.serial()](std::stop_token stop) { Serve(serial, stop); });
      }
    }
    for (const std::string& serial : Busy()) stations_.at(serial).last_needed = now;
    std::erase_if(stations_, [&](const auto& entry) { return now > entry.second.last_needed + kLingering; });
  }

  void Serve(const std::string& serial, std::stop_token dismissed) {
    std::stop_source stop;
    const auto hand_back = [&] { stop.request_stop(); };
    const std::stop_callback on_dismissal(dismissed, hand_back);
    const std::stop_callback on_farm_stop(stop_.get_token(), hand_back);
    const Executor execute = [&](const Attempt& attempt) {
      SetBusy(serial, true);
      v1::TaskResult result = Execute(serial, attempt);
      if (!attempt.stop.stop_requested()) Recover(serial, result.failure(), attempt.stop);
      SetBusy(serial, false);
      return result;
    };
    const absl::Status status = leases_.Serve(serial, execute, stop.get_token());
    if (status.ok()) return;
    stop_.request_stop();
    const absl::MutexLock lock(&mutex_);
    refusal_.Update(status);
  }

  void Recover(const std::string& serial, const v1::Diagnosis& failure, std::stop_token stop) {
    discovery_.AfterStep(serial, leases_.DeviceSettings()[serial], failure, stop);
    // The server must know of a lost device before it places the retry.
    if (failure.fault() == v1::FAULT_MACHINE) Announce();
  }

  v1::TaskResult Execute(const std::string& serial, const Attempt& attempt) {
    absl::StatusOr<EquippedDevice> equipped = discovery_.Equip(serial, attempt.stop);
    const v1::Task& task = attempt.lease.task();
    const std::string& wanted = task.has_llm_generate() ? task.llm_generate().soc() : task.run().soc();
    if (equipped.ok() && !equipped->description.soc().empty() && equipped->description.soc() != wanted) {
      equipped =
          absl::FailedPreconditionError(absl::StrCat("its SoC is ", equipped->description.soc(), ", not ", wanted));
    }
    if (!equipped.ok()) return Failed(attempt, BlameDevice(equipped.status()));
    Bench bench(attempt, *equipped, step_timeout_);
    v1::TaskResult result;
    if (const MaybeFailure failure = (task.has_llm_generate() ? GenerateStep : RunStep)(bench, result)) {
      return Failed(attempt, *failure);
    }
    *result.mutable_notices() = bench.notices();
    return result;
  }

  Discovery& discovery_;
  LeaseLoop& leases_;
  KitPublisher& publisher_;
  const absl::Duration step_timeout_;
  std::stop_source stop_;
  absl::Mutex mutex_;
  std::vector<v1::Device> announced_ ABSL_GUARDED_BY(mutex_);
  std::vector<v1::KitInfo> announced_kits_ ABSL_GUARDED_BY(mutex_);
  absl::Status refusal_ ABSL_GUARDED_BY(mutex_);
  absl::Mutex busy_mutex_;
  // A device's serial for each step that it runs.
  std::multiset<std::string> busy_ ABSL_GUARDED_BY(busy_mutex_);
  // By serial. Only Run's thread touches the map.
  std::map<std::string, Station> stations_;
};

}  // namespace

absl::Status RunFarm(Discovery& discovery, LeaseLoop& leases, KitPublisher& publisher, absl::Duration step_timeout,
                     const Shutdown& shutdown) {
  return Farm(discovery, leases, publisher, step_timeout).Run(shutdown);
}

}  // namespace hexforge
