#include "workers/slots.h"

#include <algorithm>

namespace hexforge {
namespace {

constexpr int64_t kUsualStepBytes = int64_t{4} << 30;
// More do not speed a model's few sample runs up.
constexpr int kMaxThreads = 16;

}  // namespace

Slots PlanSlots(Resources resources, Slots wanted) {
  // The rest is for the worker, its fork servers and the system.
  const int64_t for_steps = resources.memory_bytes / 8 * 7;
  if (wanted.count == 0) {
    const int64_t fit = wanted.memory_bytes > 0 ? for_steps / wanted.memory_bytes
                                                : (resources.memory_bytes + kUsualStepBytes / 2) / kUsualStepBytes;
    wanted.count = static_cast<int>(std::clamp<int64_t>(fit, 1, std::max(resources.cores, 1)));
  }
  if (wanted.memory_bytes == 0) wanted.memory_bytes = std::max<int64_t>(for_steps / wanted.count >> 20, 1) << 20;
  if (wanted.threads == 0) wanted.threads = std::clamp(resources.cores / wanted.count, 1, kMaxThreads);
  return wanted;
}

}  // namespace hexforge
