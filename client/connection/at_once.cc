#include "client/connection/at_once.h"

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "common/os/status.h"

namespace hexforge {

absl::Status RunAtOnce(size_t count, size_t threads, absl::FunctionRef<absl::Status(size_t)> work) {
  std::vector<absl::Status> results(count);
  std::atomic<size_t> next = 0;
  const auto take_turns = [&] {
    for (size_t index = next++; index < count; index = next++) {
      results[index] = work(index);
      if (!results[index].ok()) next = count;
    }
  };
  std::vector<std::jthread> others;
  while (others.size() + 1 < std::min(count, threads)) others.emplace_back(take_turns);
  take_turns();
  others.clear();
  for (const absl::Status& result : results) HF_RETURN_IF_ERROR(result);
  return absl::OkStatus();
}

}  // namespace hexforge
