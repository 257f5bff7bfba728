// Keeping the server told of one worker or farm.
#pragma once

#include <cstdint>
#include <map>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "client/connection/connection.h"
#include "hexforge/v1/lease_service.pb.h"

namespace hexforge {

// Announces at once, on each change, and at the interval that the server gives. Thread-safe.
class Announcer {
 public:
  Announcer(Connection& connection, v1::Worker worker);
  // Says that the worker is leaving, if the server is there to hear it.
  ~Announcer();

  void SetEquipment(const std::vector<v1::Device>& devices, const std::vector<v1::KitInfo>& kits);
  void SetDraining();
  std::map<std::string, v1::DeviceSettings> DeviceSettings();
  // For when the server has forgotten the worker.
  void Repeat();

  // Waits until the server has answered all that was asked for so far, and gives its refusal, if any, or CANCELLED.
  absl::Status Await(std::stop_token stop);

 private:
  void Run(std::stop_token stop);

  Connection& connection_;
  absl::Mutex mutex_;
  v1::Worker worker_ ABSL_GUARDED_BY(mutex_);
  // Both count changes.
  int64_t wanted_ ABSL_GUARDED_BY(mutex_) = 1;
  int64_t answered_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status refusal_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, v1::DeviceSettings> device_settings_ ABSL_GUARDED_BY(mutex_);
  std::jthread thread_;
};

// Whether the server will not have this caller, so that asking again is of no use.
bool IsRefusal(const absl::Status& status);

// How long a program that is stopping waits for each of its last RPCs.
inline constexpr absl::Duration kPartingTimeout = absl::Seconds(2);

}  // namespace hexforge
