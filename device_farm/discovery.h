// Finding a farm's devices, and what each can run.
#pragma once

#include <cstdint>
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
#include "common/qnn/socs/catalogue.h"
#include "device_farm/adb/identity.h"
#include "device_farm/emulator/local_device.h"
#include "device_farm/health/recovery.h"
#include "device_farm/kits/kits.h"
#include "device_farm/runs/run_step.h"

namespace hexforge {

inline constexpr char kEmulatorSerial[] = "emulator";

// Thread-safe.
class Discovery {
 public:
  struct Options {
    SocCatalogue socs = SocCatalogue::BuiltIn();
    std::filesystem::path toolchain;
    // The lab's kits. May be empty.
    std::filesystem::path kits;
    // Set for a farm with the built-in emulator.
    std::optional<LocalDeviceOptions> emulator;
    bool adb = true;
    int64_t device_disk_bytes = int64_t{8} << 30;
    // By serial.
    std::multimap<std::string, std::string> labels;
  };

  explicit Discovery(Options options);

  // By serial.
  using Settings = std::map<std::string, v1::DeviceSettings>;

  // The devices as they are now, each IDLE, UNAVAILABLE or UNENROLLED. A device that is slow to answer does not hold it
  // up. It reads the sensors of those that are not `busy`, and has `recovery` revive them.
  std::vector<v1::Device> Scan(const Settings& settings, const std::set<std::string>& busy, std::stop_token stop);
  // Has the next scan ask this device again what it is.
  void AskAgain(const std::string& serial);

  // With the settings of the last scan. FAILED_PRECONDITION if it cannot run a step.
  absl::StatusOr<EquippedDevice> Equip(const std::string& serial, std::stop_token stop);

  Recovery& recovery() { return recovery_; }

 private:
  // The question to an adb device of what it is.
  struct Probe {
    AdbListing listing;
    absl::Time start;
    bool doubted = false;
    std::shared_future<absl::StatusOr<Identity>> identity;
    // The last question to its sensors, and the last answer.
    absl::Time sensing_start = absl::InfinitePast();
    std::shared_future<absl::StatusOr<v1::DeviceReadings>> sensing;
    v1::DeviceReadings readings;
  };

  std::vector<AdbListing> List(std::stop_token stop) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RenewProbes(const std::vector<AdbListing>& listings, std::stop_token stop) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  v1::Device Describe(const AdbListing& listing) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Sense(v1::Device& device, bool busy, std::stop_token stop) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Recovery::Link LinkOf(const std::string& serial, const std::vector<AdbListing>& listings) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<Identity> Identify(const std::string& serial, std::stop_token stop);

  // These fill in all but `device`.
  EquippedDevice Named(const std::string& serial) const;
  EquippedDevice EquipEmulator();
  EquippedDevice EquipAdbDevice(const std::string& serial, const Identity& identity);

  const Options options_;
  Kits kits_;
  Recovery recovery_;
  // A step that starts takes only this one, which no scan holds for long.
  mutable absl::Mutex known_mutex_ ABSL_ACQUIRED_AFTER(mutex_);
  Settings settings_ ABSL_GUARDED_BY(known_mutex_);
  std::map<std::string, Identity> identities_ ABSL_GUARDED_BY(known_mutex_);
  absl::Mutex mutex_;
  std::map<std::string, Probe> probes_ ABSL_GUARDED_BY(mutex_);
  absl::Status adb_status_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace hexforge
