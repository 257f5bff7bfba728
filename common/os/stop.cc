#include "common/os/stop.h"

#include <thread>

#include "absl/synchronization/notification.h"
#include "common/os/signals.h"

namespace hexforge {

std::stop_token StopOnSignal() {
  std::stop_source source;
  std::thread([signals = StopSignals(), source]() mutable {
    signals.Await();
    source.request_stop();
    signals.ExitOnNext();
  }).detach();
  return source.get_token();
}

bool SleepUnlessStopped(std::stop_token stop, absl::Duration duration) {
  absl::Notification stopped;
  const std::stop_callback on_stop(stop, [&] { stopped.Notify(); });
  return !stopped.WaitForNotificationWithTimeout(duration);
}

}  // namespace hexforge
