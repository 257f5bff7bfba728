// A device's POSIX shell and files, reached through a program of this host such as adb or ssh.
#pragma once

#include <cstdint>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "common/os/subprocess.h"
#include "device_farm/device/device.h"

namespace hexforge {

// Thread-safe. A call fails with UNAVAILABLE if the device is lost, and with DEADLINE_EXCEEDED or CANCELLED.
class RemoteShell {
 public:
  enum class Direction { kPush, kPull };

  virtual ~RemoteShell() = default;

  // Runs a script, and gives the script's own exit status.
  absl::StatusOr<CommandResult> Shell(absl::string_view script, absl::Duration timeout, std::stop_token stop,
                                      const Device::Log& on_output = nullptr) const;
  // The stdout of a short script, which fails as a whole at its first command that fails.
  absl::StatusOr<std::string> Query(absl::string_view script, std::stop_token stop,
                                    absl::Duration timeout = absl::Minutes(1)) const;
  // Files, of about `bytes` in all, into a folder that exists.
  absl::Status Copy(Direction direction, const std::vector<std::string>& files, int64_t bytes,
                    const std::string& folder, std::stop_token stop) const;

 private:
  virtual Command ShellCommand(const std::string& script) const = 0;
  virtual Command CopyCommand(Direction direction, std::vector<std::string> files, const std::string& folder) const = 0;
};

// The last thing that such a program has said.
std::string Complaint(const CommandResult& result);

}  // namespace hexforge
