// A device that is driven through its shell.
#pragma once

#include <cstdint>
#include <memory>

#include "device_farm/transports/shell/remote_shell.h"
#include "device_farm/transports/transport.h"

namespace hexforge {

// What differs between Android and Linux.
struct DeviceSystem {
  // The folder that holds the farm's, as a word for the shell. It is there.
  const char* disk;
  // The farm's own: its path below that one, and as a copy names it.
  const char* folder;
  const char* folder_for_copies;
  // A copy replaces a file that is there, even one that is read-only.
  bool copies_replace;
  // A word for the shell that gives `Identity::stamp`.
  const char* stamp;
  // Prints what the system has logged of the NPU since the time of the file `$started`. May be empty.
  const char* log_script;
  const char* sensors_script;
  v1::DeviceReadings (*parse_sensors)(absl::string_view printed);
  // Words for the shell: where FastRPC's library may be.
  const char* rpc_libraries;
};

// It works as the shell's user, and keeps at most `disk_budget_bytes` in the system's folder:
//
//   bundles/<hash>/   kits, binaries and inputs, kept for later runs
//   project-<hash>/   empty: names the one project whose files are among the bundles
//   run/              the run's folder: links to its bundles, and its outputs
//
// It takes any process that works in `run` for its own, and ends it.
// Prepare fails if the device no longer has this identity. It removes other projects' files, which a binary could read,
// and hashes each bundle the first time that this object is given it.
std::unique_ptr<Device> MakeShellDevice(std::unique_ptr<const RemoteShell> shell, const DeviceSystem& system,
                                        Identity identity, int64_t disk_budget_bytes);

}  // namespace hexforge
