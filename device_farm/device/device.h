// The seam between the farm and whatever runs a binary: a phone, or a process on this host. Transports make them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "device_farm/device/bundle.h"
#include "hexforge/v1/diagnosis.pb.h"
#include "hexforge/v1/profile.pb.h"

namespace hexforge {

// In a run's folder.
inline constexpr char kOutputFolder[] = "outputs";
inline std::string OutputPath(const std::string& name) { return std::string(kOutputFolder) + "/" + name; }

// A program to start in a run's folder, against which relative paths count.
struct Invocation {
  std::vector<std::string> argv;
  std::map<std::string, std::string> environment;
  // Folders of this host that it reads. Only a device on this host can offer them.
  std::vector<std::filesystem::path> host_folders;
  absl::Duration timeout;
};

// How a program ended, on a device that is still in order.
struct Ending {
  // 128 plus the signal, if one ended it.
  int exit_status = 0;
  // Set instead if it was ended for passing a limit.
  std::optional<v1::Diagnosis> passed_limit;
};

// By name, the size of each regular file.
using FileSizes = std::map<std::string, int64_t>;

// What a check of `doctor` found, or an error with the problem and its fix.
using Finding = absl::StatusOr<std::string>;
using Say = std::function<void(const std::string& check, const Finding& finding)>;

// Holds one run at a time, which is the four calls in their order. Not thread-safe.
//
// An error is always the machine's fault, or CANCELLED within a second of `stop`.
class Device {
 public:
  using Log = std::function<void(absl::string_view)>;

  virtual ~Device() = default;

  // Ends whatever an earlier run left running. Then the run's folder holds only the bundles and an empty kOutputFolder,
  // with room for `output_bytes`.
  virtual absl::Status Prepare(const std::vector<Bundle>& bundles, int64_t output_bytes, const Log& log,
                               std::stop_token stop) = 0;
  // What the program prints goes to `log`, and if it fails, so does what the device's logcat has of it. It has ended
  // when this returns, unless the device is out of reach.
  virtual absl::StatusOr<Ending> Run(const Invocation& invocation, const Log& log, std::stop_token stop) = 0;
  virtual absl::StatusOr<FileSizes> ListOutputs(std::stop_token stop) = 0;
  // Brings listed outputs into a folder of this host.
  virtual absl::Status Pull(const std::vector<std::string>& outputs, const std::filesystem::path& folder,
                            std::stop_token stop) = 0;

  // May be called at any time. limits.h says whether they allow a measurement.
  virtual absl::StatusOr<v1::DeviceReadings> ReadSensors(std::stop_token) { return v1::DeviceReadings(); }
  // Its own checks for `doctor`, which change nothing. `kits` has those that it can use, by name.
  virtual void Examine(const std::map<std::string, Bundle>& /*kits*/, const Say&, std::stop_token) {}
};

}  // namespace hexforge
