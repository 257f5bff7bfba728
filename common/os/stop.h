// Stopping threads and programs.
#pragma once

#include <csignal>
#include <stop_token>

#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace hexforge {

// A token that SIGINT, SIGTERM or SIGHUP stops; another, a second or more later, ends the process at once. SIGPIPE
// is ignored from here on. Call it once, before any thread starts.
std::stop_token StopOnSignal();

// False if a stop cut the sleep short.
bool SleepUnlessStopped(std::stop_token stop, absl::Duration duration);

// Makes SIGINT, SIGTERM and SIGHUP wait for `Await`, and ignores SIGPIPE. Make one, before any thread starts.
class StopSignals {
 public:
  StopSignals();

  // The next one's number, or 0 if `timeout` passes first.
  int Await(absl::Duration timeout = absl::InfiniteDuration()) const;
  // Ends the process at the next one, with the status that a shell would report for it. Those of the first second
  // count as repeats of the last.
  [[noreturn]] void ExitOnNext() const;

 private:
  sigset_t signals_{};
};

// Returns once `condition`, which is called under `mutex`, holds, or `timeout` passes. False if a stop was requested.
inline bool AwaitUnlessStopped(absl::Mutex& mutex, absl::FunctionRef<bool()> condition, std::stop_token stop,
                               absl::Duration timeout = absl::InfiniteDuration()) ABSL_LOCKS_EXCLUDED(mutex) {
  bool stopped = false;
  const std::stop_callback on_stop(stop, [&] {
    const absl::MutexLock lock(&mutex);
    stopped = true;
  });
  const auto over = [&] { return stopped || condition(); };
  const absl::MutexLock lock(&mutex);
  mutex.AwaitWithTimeout(absl::Condition(&over), timeout);
  return !stopped;
}

}  // namespace hexforge
