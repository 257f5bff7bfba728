// The `adb` program on PATH, and through it the adb server that the environment names.
//
// Nothing here looks for a device on a network: the lab attaches its own. All is thread-safe. A call
// fails with UNAVAILABLE if the device or the server is lost, and with DEADLINE_EXCEEDED or CANCELLED.
#pragma once

#include <cstdint>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "common/os/subprocess.h"
#include "device_farm/transports/transport.h"

namespace hexforge {

// From `adb devices -l`.
std::vector<Listing> ParseAdbListings(absl::string_view text);

// Starts adb's server if none runs. NOT_FOUND if adb is not installed.
absl::StatusOr<std::vector<Listing>> ListAdbDevices(std::stop_token stop);

// One device.
class Adb {
 public:
  explicit Adb(std::string serial) : serial_(std::move(serial)) {}

  // Runs a script in the device's shell, and gives the script's own exit status.
  absl::StatusOr<CommandResult> Shell(absl::string_view script, absl::Duration timeout, std::stop_token stop,
                                      const Device::Log& on_output = nullptr) const;
  // The stdout of a short script, which fails as a whole at its first command that fails.
  absl::StatusOr<std::string> Query(absl::string_view script, std::stop_token stop,
                                    absl::Duration timeout = absl::Minutes(1)) const;

  // Files, of about `bytes` in all, into a folder that exists. `verb` is `push` or `pull`.
  absl::Status Copy(const std::string& verb, const std::vector<std::string>& files, int64_t bytes,
                    const std::string& folder, std::stop_token stop) const;

  void Recover(Cure cure, std::stop_token stop) const;

 private:
  std::string serial_;
};

}  // namespace hexforge
