#include "client/connection/connection.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "common/os/stop.h"

namespace hexforge {
namespace {

constexpr absl::Duration kFirstPause = absl::Milliseconds(50);
constexpr absl::Duration kLongestPause = absl::Seconds(1);

}  // namespace

Connection::Connection(std::unique_ptr<Channel> channel, Options options)
    : channel_(std::move(channel)), options_(std::move(options)) {}

absl::Status Connection::Run(Rpc rpc) {
  if (rpc.stop.stop_requested()) return absl::CancelledError("stopped");
  rpc.on_response = [this, take = std::move(rpc.on_response)] {
    NoteAnswer();
    return take ? take() : absl::OkStatus();
  };
  absl::Status status = channel_->Run(rpc);
  if (absl::IsUnavailable(status)) {
    // One that waits for its own stores is there, so it deserves the longer patience.
    if (absl::StartsWith(status.message(), "the server at ")) answered_ = true;
    if ((answered_ || keep_trying_) && !away_.exchange(true) && options_.on_outage) options_.on_outage(status);
  } else if (!absl::IsCancelled(status)) {
    NoteAnswer();
  }
  return status;
}

absl::Status Connection::Retry(std::stop_token stop, absl::FunctionRef<absl::Status(bool&)> attempt) {
  absl::Time stuck_since = absl::Now();
  absl::Duration pause = kFirstPause;
  for (bool first = true;; first = false) {
    bool progressed = false;
    absl::Status status = attempt(progressed);
    if (!absl::IsUnavailable(status)) return status;
    // A first try at a server that has answered may have run well for long before it was cut.
    if (progressed || (first && answered_)) {
      stuck_since = absl::Now();
      pause = kFirstPause;
    }
    const absl::Duration patience = answered_ ? options_.patience : options_.first_patience;
    if (!keep_trying_ && absl::Now() + pause - stuck_since > patience) return status;
    if (!SleepUnlessStopped(stop, pause)) return absl::CancelledError("stopped");
    pause = std::min(pause * 2, kLongestPause);
  }
}

void Connection::NoteAnswer() {
  answered_ = true;
  if (away_.exchange(false) && options_.on_outage) options_.on_outage(absl::OkStatus());
}

}  // namespace hexforge
