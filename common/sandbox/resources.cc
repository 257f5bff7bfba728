#include "common/sandbox/resources.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "common/sandbox/cgroup.h"
#include "common/sandbox/inside/kernel_file.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

// A limit on any of them holds for the process.
std::vector<fs::path> CgroupAndParents(absl::string_view controller, const fs::path& self) {
  std::vector<fs::path> folders;
  for (fs::path folder = FindCgroup(controller, self).folder;
       folder.has_relative_path() && access((folder / "cgroup.procs").c_str(), F_OK) == 0;
       folder = folder.parent_path()) {
    folders.push_back(folder);
  }
  return folders;
}

// Zero or less for no limit.
int64_t QuotaCores(const fs::path& cgroup) {
  std::string limit = ReadKernelFile(cgroup / "cpu.max");
  if (limit.empty()) {
    limit = ReadKernelFile(cgroup / "cpu.cfs_quota_us") + " " + ReadKernelFile(cgroup / "cpu.cfs_period_us");
  }
  const int64_t quota = NumberAfter(limit).value_or(0);
  const int64_t period = NumberAfter(limit.substr(limit.find(' ') + 1)).value_or(0);
  return quota > 0 && period > 0 ? (quota + period - 1) / period : 0;
}

}  // namespace

Resources AvailableResources(const fs::path& self) {
  cpu_set_t allowed;
  Resources resources{
      .cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                   ? CPU_COUNT(&allowed)
                   : static_cast<int>(std::thread::hardware_concurrency()),
      .memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
  };
  for (const fs::path& cgroup : CgroupAndParents("cpu", self)) {
    if (const int64_t cores = QuotaCores(cgroup); cores > 0 && cores < resources.cores) {
      resources.cores = static_cast<int>(cores);
    }
  }
  for (const fs::path& cgroup : CgroupAndParents("memory", self)) {
    for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
      const int64_t limit = NumberAfter(ReadKernelFile(cgroup / file)).value_or(resources.memory_bytes);
      resources.memory_bytes = std::min(resources.memory_bytes, limit);
    }
  }
  return resources;
}

}  // namespace hexforge
