// The cores and the memory that there are for steps.
#pragma once

#include <cstdint>
#include <filesystem>

namespace hexforge {

struct Resources {
  int cores = 1;
  int64_t memory_bytes = 0;
};

// The host's, less what this process's affinity and cgroups withhold. `self` stands for /proc/self.
Resources AvailableResources(const std::filesystem::path& self = "/proc/self");

}  // namespace hexforge
