// Bringing an enrolled device back: first by attaching it anew, then, where that is allowed, by a reboot.
#pragma once

#include <functional>
#include <future>
#include <map>
#include <string>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "device_farm/transports/transport.h"

namespace hexforge {

// Does nothing to a device that is not enrolled. Thread-safe.
class Recovery {
 public:
  enum class Link { kSound, kAbsent, kOffline, kSilent };
  // Has the device's transport apply a cure.
  using Apply = std::function<void(Cure)>;

  // Call it at each scan, for each device that runs no step. It does not wait.
  void AfterScan(const std::string& serial, const v1::DeviceSettings& settings, Link link, const Apply& apply);
  // Call it before the device takes another step. `failure` is empty after a pass.
  void AfterStep(const std::string& serial, const v1::DeviceSettings& settings, const v1::Diagnosis& failure,
                 const Apply& apply);

 private:
  struct Case {
    // Faults and failed cures since a step last ended without one.
    int troubles = 0;
    absl::Time last_reboot = absl::InfinitePast();
    absl::Time last_sound = absl::InfinitePast();
    absl::Time last_cure = absl::InfinitePast();
    std::future<void> cure;
  };

  static bool TakeReboot(Case& device, const v1::DeviceSettings& settings);

  absl::Mutex mutex_;
  // By serial.
  std::map<std::string, Case> cases_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace hexforge
