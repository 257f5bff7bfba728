// A device behind adb.
#pragma once

#include <cstdint>
#include <memory>

#include "device_farm/transports/adb/adb.h"

namespace hexforge {

// It works as the shell's user, and keeps at most `disk_budget_bytes` under /data/local/tmp/hexforge:
//
//   bundles/<hash>/   kits, binaries and inputs, kept for later runs
//   project-<hash>/   empty: names the one project whose files are among the bundles
//   run/              the run's folder: links to its bundles, and its outputs
//
// It takes any process that works in `run` for its own, and ends it.
// Prepare fails if the device no longer has this identity. It removes other projects' files, which a binary could read,
// and hashes each bundle the first time that this object is given it.
std::unique_ptr<Device> MakeAdbDevice(Adb adb, Identity identity, int64_t disk_budget_bytes);

}  // namespace hexforge
