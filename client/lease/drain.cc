#include "client/lease/drain.h"

#include <thread>

#include "common/os/log.h"
#include "common/os/status.h"
#include "common/os/stop.h"
#include "common/text/units.h"

namespace hexforge {
namespace {

absl::StatusOr<absl::Duration> ParseDrainTime(absl::string_view text) {
  if (absl::Duration zero; absl::ParseDuration(text, &zero) && zero == absl::ZeroDuration()) return zero;
  const absl::StatusOr<absl::Duration> time = ParseDuration(text);
  if (time.ok()) return *time;
  return absl::InvalidArgumentError(absl::StrCat("--drain-time: ", time.status().message(), ", or give 0"));
}

}  // namespace

absl::StatusOr<Shutdown> DrainOnSignal(absl::string_view drain_time) {
  HF_ASSIGN_OR_RETURN(const absl::Duration time, ParseDrainTime(drain_time));
  std::stop_source drain;
  std::stop_source stop;
  std::thread([signals = StopSignals(), time, drain, stop]() mutable {
    if (signals.Await() == SIGTERM && time > absl::ZeroDuration()) {
      LogInfo("draining: running steps have ", absl::FormatDuration(time), " to end; another signal hands them back");
      drain.request_stop();
      if (signals.Await(time) == 0) LogWarning("the drain time is over");
    }
    stop.request_stop();
    drain.request_stop();
    signals.ExitOnNext();
  }).detach();
  return Shutdown{drain.get_token(), stop.get_token()};
}

}  // namespace hexforge
