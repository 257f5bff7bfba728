// The `adb` program on PATH, and through it the adb server that the environment names.
//
// Nothing here looks for a device on a network: the lab attaches its own. All is thread-safe. A call
// fails with UNAVAILABLE if the device or the server is lost, and with DEADLINE_EXCEEDED or CANCELLED.
#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "device_farm/transports/shell/remote_shell.h"
#include "device_farm/transports/transport.h"

namespace hexforge {

// From `adb devices -l`.
std::vector<Listing> ParseAdbListings(absl::string_view text);

// Starts adb's server if none runs. NOT_FOUND if adb is not installed.
absl::StatusOr<std::vector<Listing>> ListAdbDevices(std::stop_token stop);

// One device.
class Adb : public RemoteShell {
 public:
  explicit Adb(std::string serial) : serial_(std::move(serial)) {}

  void Recover(Cure cure, std::stop_token stop) const;

 private:
  Command ShellCommand(const std::string& script) const override;
  Command CopyCommand(Direction direction, std::vector<std::string> files, const std::string& folder) const override;

  std::string serial_;
};

}  // namespace hexforge
