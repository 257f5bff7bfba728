// Stopping threads and programs.
#pragma once

#include <stop_token>

#include "absl/time/time.h"

namespace hexforge {

// A token that SIGINT, SIGTERM or SIGHUP stops; another, a second or more later, ends the process at once. SIGPIPE
// is ignored from here on. Call it once, before any thread starts.
std::stop_token StopOnSignal();

// False if a stop cut the sleep short.
bool SleepUnlessStopped(std::stop_token stop, absl::Duration duration);

}  // namespace hexforge
