#include "common/os/stop.h"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"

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

StopSignals::StopSignals() {
  signal(SIGPIPE, SIG_IGN);
  sigemptyset(&signals_);
  sigaddset(&signals_, SIGINT);
  sigaddset(&signals_, SIGTERM);
  // Under nohup it is ignored, and must stay so.
  if (signal(SIGHUP, SIG_IGN) != SIG_IGN) {
    signal(SIGHUP, SIG_DFL);
    sigaddset(&signals_, SIGHUP);
  }
  pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
}

int StopSignals::Await(absl::Duration timeout) const {
  const absl::Time deadline = absl::Now() + timeout;
  do {
    const timespec left = absl::ToTimespec(std::clamp(deadline - absl::Now(), absl::ZeroDuration(), absl::Hours(1)));
    if (const int received = sigtimedwait(&signals_, nullptr, &left); received > 0) return received;
  } while (absl::Now() < deadline);
  return 0;
}

void StopSignals::ExitOnNext() const {
  // One request may arrive twice: `timeout` signals its child and then its group, and `sudo` passes on a Ctrl-C.
  const absl::Time echoes_end = absl::Now() + absl::Seconds(1);
  while (absl::Now() < echoes_end) Await(echoes_end - absl::Now());
  _exit(128 + Await());
}

}  // namespace hexforge
