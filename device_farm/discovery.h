// Finding a farm's devices, and what each can run.
#pragma once

#include <filesystem>
#include <future>
#include <map>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "device_farm/health/recovery.h"
#include "device_farm/runs/bench.h"

namespace hexforge {

// Thread-safe.
class Discovery {
 public:
  struct Options {
    SocCatalogue socs = SocCatalogue::BuiltIn();
    std::filesystem::path toolchain;
    // The lab's kits. May be empty.
    std::filesystem::path kits;
    // They have started.
    Transports transports;
    // By serial.
    std::multimap<std::string, std::string> labels;
  };

  explicit Discovery(Options options);

  // By serial.
  using Settings = std::map<std::string, v1::DeviceSettings>;

  // The devices as they are now, each IDLE, UNAVAILABLE or UNENROLLED. A device that is slow to answer does not hold it
  // up. It reads the sensors of those that are not `busy`, and tries to bring back those that are lost.
  std::vector<v1::Device> Scan(const Settings& settings, const std::set<std::string>& busy, std::stop_token stop);
  // As Recovery's. After a fault of the machine, the next scan also asks the device again what it is.
  void AfterStep(const std::string& serial, const v1::DeviceSettings& settings, const v1::Diagnosis& failure,
                 std::stop_token stop);

  // With the settings of the last scan. FAILED_PRECONDITION if it cannot run a step.
  absl::StatusOr<EquippedDevice> Equip(const std::string& serial, std::stop_token stop);
  int StepsAtOnce(const std::string& serial) const;

 private:
  // The question to a device of what it is.
  struct Probe {
    Listing listing;
    absl::Time start;
    bool ask_again = false;
    std::shared_future<absl::StatusOr<Identity>> identity;
    // The last question to its sensors, and the last answer.
    absl::Time sensing_start = absl::InfinitePast();
    std::shared_future<absl::StatusOr<v1::DeviceReadings>> sensing;
    v1::DeviceReadings readings;
  };

  // A device that has been listed.
  struct Known {
    Transport* transport = nullptr;
    // While its probe has one.
    std::optional<Identity> identity;
  };

  std::vector<Listing> List(std::stop_token stop) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RenewProbes(const std::vector<Listing>& listings, std::stop_token stop) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  v1::Device Describe(const Listing& listing) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Sense(v1::Device& device, bool busy, std::stop_token stop) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Recovery::Link LinkOf(const std::string& serial, const std::vector<Listing>& listings) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Known Find(const std::string& serial) const;
  Recovery::Apply CuresFor(const std::string& serial, std::stop_token stop) const;

  v1::Device Named(const std::string& serial) const;
  // Fills in all but `device`.
  EquippedDevice EquipAs(const std::string& serial, const Identity& identity);

  const Options options_;
  Kits kits_;
  Recovery recovery_;
  // A step that starts takes only this one, which no scan holds for long.
  mutable absl::Mutex known_mutex_ ABSL_ACQUIRED_AFTER(mutex_);
  Settings settings_ ABSL_GUARDED_BY(known_mutex_);
  std::map<std::string, Known> known_ ABSL_GUARDED_BY(known_mutex_);
  absl::Mutex mutex_;
  std::map<std::string, Probe> probes_ ABSL_GUARDED_BY(mutex_);
  // Of each transport's last listing.
  std::map<Transport*, absl::Status> statuses_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace hexforge
