#include "common/os/hashed_write.h"

#include <thread>

namespace hexforge {

absl::Status HashDuring(absl::string_view bytes, Sha256& hash, absl::FunctionRef<absl::Status()> work) {
  // Hashing this much takes several times as long as starting a thread.
  constexpr size_t kLargeBytes = 512 << 10;
  std::jthread hasher;
  if (bytes.size() >= kLargeBytes) {
    hasher = std::jthread([&] { hash.Update(bytes); });
  } else {
    hash.Update(bytes);
  }
  return work();
}

absl::Status WriteAndHash(const Fd& file, absl::string_view bytes, Sha256& hash) {
  return HashDuring(bytes, hash, [&] { return WriteAll(file, bytes); });
}

}  // namespace hexforge
