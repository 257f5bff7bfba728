#include "common/os/hashed_write.h"

#include <thread>

namespace hexforge {

absl::Status WriteAndHash(const Fd& file, absl::string_view bytes, Sha256& hash) {
  // Hashing this much takes several times as long as starting a thread.
  constexpr size_t kLargeBytes = 512 << 10;
  std::jthread hasher;
  if (bytes.size() >= kLargeBytes) {
    hasher = std::jthread([&] { hash.Update(bytes); });
  } else {
    hash.Update(bytes);
  }
  return WriteAll(file, bytes);
}

}  // namespace hexforge
