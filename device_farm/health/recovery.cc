#include "device_farm/health/recovery.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "common/ids/ids.h"

namespace hexforge {
namespace {

constexpr int kTroublesToReconnect = 2;
constexpr int kTroublesToReboot = 3;
// A reboot that did not help will not help a minute later.
constexpr absl::Duration kRebootInterval = absl::Minutes(10);
// A transport mends a short break by itself.
constexpr absl::Duration kGrace = absl::Seconds(3);

}  // namespace

void Recovery::AfterScan(const std::string& serial, const v1::DeviceSettings& settings, Link link, const Apply& apply) {
  if (!settings.enrolled()) return;
  const absl::MutexLock lock(&mutex_);
  const absl::Time now = absl::Now();
  Case& device = cases_[serial];
  if (link == Link::kSound || device.last_sound == absl::InfinitePast()) device.last_sound = now;
  if (link == Link::kSound) return;
  if (device.cure.valid() && device.cure.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
  // The longer the trouble lasts, the less often it tries.
  const absl::Duration lasted = now - device.last_sound;
  if (now < device.last_cure + std::min(lasted / 3, absl::Minutes(1))) return;
  Cure cure = Cure::kConnect;
  if (link != Link::kAbsent) {
    if (lasted < kGrace || now < device.last_cure + kGrace) return;
    ++device.troubles;
    cure = link == Link::kSilent && TakeReboot(device, settings) ? Cure::kReboot : Cure::kReconnect;
  }
  device.last_cure = now;
  device.cure = std::async(std::launch::async, apply, cure);
}

void Recovery::AfterStep(const std::string& serial, const v1::DeviceSettings& settings, const v1::Diagnosis& failure,
                         const Apply& apply) {
  // No reboot mends these.
  const std::string& cause = failure.cause();
  if (!settings.enrolled() || cause == Cause::kDeviceFull || cause == Cause::kDeviceUnfit ||
      cause == Cause::kWorkFolderFailed)
    return;
  absl::ReleasableMutexLock lock(&mutex_);
  Case& device = cases_[serial];
  device.last_sound = absl::Now();
  device.troubles = failure.fault() == v1::FAULT_MACHINE ? device.troubles + 1 : 0;
  const bool reconnect = failure.cause() == Cause::kDeviceLost && device.troubles >= kTroublesToReconnect;
  const bool reboot = TakeReboot(device, settings);
  lock.Release();
  if (reconnect) apply(Cure::kReconnect);
  if (reboot) apply(Cure::kReboot);
}

bool Recovery::TakeReboot(Case& device, const v1::DeviceSettings& settings) {
  const absl::Time now = absl::Now();
  if (!settings.may_reboot() || device.troubles < kTroublesToReboot || now < device.last_reboot + kRebootInterval) {
    return false;
  }
  device.last_reboot = now;
  return true;
}

}  // namespace hexforge
