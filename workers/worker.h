// The worker: it loads its toolchains, then leases steps from the server and runs each in a sandbox.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "client/lease/drain.h"
#include "workers/slots.h"

namespace hexforge {

// What is empty or zero gets its default.
struct WorkerOptions {
  std::filesystem::path config;
  std::filesystem::path work_folder;
  std::string name;
  std::vector<std::string> socs;
  std::vector<std::filesystem::path> toolchains;
  Slots slots;
  absl::Duration step_timeout = absl::Hours(2);
  bool allow_unsandboxed = false;
  // It offers its toolchains while they are still being imported, and its first steps wait for that.
  bool announce_early = false;
};

// The host's name, and a mark of the folder. The server takes two workers of one name for a restart.
std::string DefaultWorkerName(const std::filesystem::path& work_folder);

// Works until the shutdown. INVALID_ARGUMENT if an option is wrong; any other error is the host's or server's refusal.
absl::Status RunWorker(WorkerOptions options, const Shutdown& shutdown);

}  // namespace hexforge
