// The lease protocol from the holder's side, for workers and farms alike.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "client/connection/config.h"
#include "hexforge/v1/lease_service.pb.h"

namespace hexforge {

// One attempt at a step, as the code that does the work sees it.
struct Attempt {
  v1::Lease lease;
  // Holds the task's inputs, by name. They are shared with other attempts: never write to them.
  std::filesystem::path inputs;
  // Empty at first, and removed after the attempt.
  std::filesystem::path outputs;
  // Add to the step's log, and say what it does now. Thread-safe.
  std::function<void(absl::string_view)> log;
  std::function<void(absl::string_view)> set_stage;
  // Names a file that steps with the same `key` can share, and that stays on this machine. True if one has left it in
  // its outputs: it is now among the inputs. What this step leaves takes its place.
  std::function<bool(const std::string& key, const std::string& name)> share;
  // Requested when the lease is lost or the program stops. The result is then dropped.
  std::stop_token stop;
};

// Does the work. The result's files need only their names, in `outputs`: the loop hashes and uploads them, and refuses
// any that is not a regular file reached without a link.
using Executor = std::function<v1::TaskResult(const Attempt&)>;

// Announces a worker or farm for as long as it lives, and outlasts any restart of the server. Thread-safe.
class LeaseLoop {
 public:
  struct Options {
    ClientConfig server;
    // The loop makes up its `id`.
    v1::Worker worker;
    // For attempts and kept inputs. It is locked, and what a crash left in it is removed.
    std::filesystem::path work_folder;
    // Inputs are kept for later steps, up to this many bytes.
    int64_t kept_input_bytes = int64_t{4} << 30;
    // Once this is requested, no step is claimed, and each Serve returns when its step has ended.
    std::stop_token drain;
  };

  // Does not wait for the server.
  static absl::StatusOr<std::unique_ptr<LeaseLoop>> Create(Options options);
  // Tells the server that it is leaving. Every Serve must have returned.
  virtual ~LeaseLoop() = default;

  // Announces a farm's devices and kits anew.
  virtual void SetEquipment(const std::vector<v1::Device>& devices, const std::vector<v1::KitInfo>& kits) = 0;
  // By serial, as the server last gave them. Empty until it has.
  virtual std::map<std::string, v1::DeviceSettings> DeviceSettings() = 0;

  // Claims and runs steps one at a time, for one of a worker's slots (`device` empty) or one of a farm's devices, until
  // `stop`; a step under way is then handed back. It returns an error only if the server refuses the token or the
  // announcement.
  virtual absl::Status Serve(const std::string& device, const Executor& execute, std::stop_token stop) = 0;
};

}  // namespace hexforge
