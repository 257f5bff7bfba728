// What an operator sets for a farm, as it was typed.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <ostream>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/lease/drain.h"
#include "client/lease/lease_loop.h"
#include "device_farm/transports/transport.h"

namespace hexforge {

// Each is the flag of the same name. An empty path or name stands for its default.
struct FarmSettings {
  std::filesystem::path config;
  std::filesystem::path work;
  std::string name;
  std::filesystem::path toolchain;
  std::filesystem::path kits;
  // Stands for an empty `kits`. It need not be there yet.
  std::filesystem::path default_kits;
  std::filesystem::path soc_file;
  std::vector<std::string> labels;
  std::string step_timeout = "30m";
  // Each keeps its own flags.
  Transports transports = MakeTransports();
};

using LeaseLoopFactory = std::function<absl::StatusOr<std::unique_ptr<LeaseLoop>>(LeaseLoop::Options)>;

// Runs a farm until the shutdown. INVALID_ARGUMENT if a setting is wrong. Call it before starting any process.
absl::Status RunFarmWith(FarmSettings settings, const Shutdown& shutdown,
                         const LeaseLoopFactory& make_leases = LeaseLoop::Create);

// Checks the devices that a farm with these settings would find, and gives whether all is well.
absl::StatusOr<bool> RunDoctor(FarmSettings settings, std::ostream& out, std::stop_token stop);

}  // namespace hexforge
