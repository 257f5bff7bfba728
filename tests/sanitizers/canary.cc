// Two threads count under one lock, or with any argument under a lock each. ThreadSanitizer must tell these apart, with
// abseil_locks.cc and the suppressions in place.

#include <array>
#include <thread>

#include "absl/synchronization/mutex.h"

int main(int argc, char** /*argv*/) {
  std::array<absl::Mutex, 2> mutexes;
  int count = 0;
  const auto add = [&count](absl::Mutex* mutex) {
    for (int i = 0; i < 1000; ++i) {
      const absl::MutexLock lock(mutex);
      ++count;
    }
  };
  const std::jthread first(add, &mutexes.front());
  const std::jthread second(add, argc > 1 ? &mutexes.back() : &mutexes.front());
}
