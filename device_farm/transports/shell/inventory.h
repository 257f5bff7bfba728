// The bundles that a device keeps, and what to push and remove for a run.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "device_farm/device/device.h"

namespace hexforge {

// Run in the folder that has one folder for each kept bundle, named by its hash.
extern const char kInventoryScript[];

class Inventory {
 public:
  // From what kInventoryScript prints.
  explicit Inventory(absl::string_view listing);

  std::optional<int64_t> free_bytes() const { return free_bytes_; }

  // Those that are absent, or were cut short.
  std::vector<BundleFile> Lacks(const Bundle& bundle) const;

  // The hashes of the kept bundles to remove, least recently used first, so that these bundles and their outputs fit
  // both the budget and the disk. RESOURCE_EXHAUSTED if they cannot.
  absl::StatusOr<std::vector<std::string>> MakeRoom(const std::vector<Bundle>& bundles, int64_t output_bytes,
                                                    int64_t budget_bytes) const;

 private:
  // By hash.
  std::map<std::string, FileSizes> kept_;
  std::vector<std::string> least_recent_first_;
  std::optional<int64_t> free_bytes_;
};

}  // namespace hexforge
