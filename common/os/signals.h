// The signals that ask a program to stop: SIGINT, SIGTERM and SIGHUP.
#pragma once

#include <csignal>

#include "absl/time/time.h"

namespace hexforge {

// Makes them wait for `Await`, and ignores SIGPIPE from here on. Make one, before any thread starts.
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

}  // namespace hexforge
