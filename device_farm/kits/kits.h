// Kits: the runners and the libraries that a device needs to run a binary. common/qnn/kits/kits.toml lists their files.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/qnn/kits/shelf.h"
#include "device_farm/device/device.h"
#include "hexforge/v1/soc.pb.h"

namespace hexforge {

struct Kit {
  // With all its runners, so that a device keeps one copy.
  Bundle bundle;
  // Starts the runner that was asked for, given the run's flags and a timeout. The environment and the kit's own flags
  // are set.
  Invocation runner;
};

// Looks at the disk on every call, so a kit can be added or mended while the farm runs. Thread-safe.
//
// An error names what is missing, and the cure.
class Kits {
 public:
  // `lab_folder` may be empty.
  Kits(const std::filesystem::path& toolchain, const std::filesystem::path& lab_folder)
      : shelf_(toolchain, lab_folder) {}

  absl::StatusOr<Kit> Find(const KitQuery& query);
  // For a runner's `python_module`. It runs on this host alone.
  absl::StatusOr<Kit> InPython(const std::string& module) const;

  // The kits that such a device can use, without their files.
  std::vector<v1::KitInfo> ListFor(const std::string& abi, const v1::Soc& soc);

  KitQuery WithRunnerAtHand(const KitQuery& query) const { return shelf_.WithRunnerAtHand(query); }

  // As KitShelf::Check. Find does not look inside the files, and this does.
  std::vector<std::string> Check(const KitQuery& query) { return shelf_.Check(query); }

 private:
  KitShelf shelf_;
};

}  // namespace hexforge
