// How a worker or farm ends: it drains, and then it stops.
#pragma once

#include <stop_token>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace hexforge {

// The files in deploy/ wait a minute longer than this.
inline constexpr char kDefaultDrainTime[] = "5m";
inline constexpr char kDrainTimeHelp[] = "How long running steps may go on after SIGTERM; 0 hands them back at once";

struct Shutdown {
  // Claim no more steps, and end when those under way have.
  std::stop_token drain;
  // Hand those back now.
  std::stop_token stop;
};

// SIGTERM requests the drain, and the stop follows after `drain_time`, as it was typed, or at a second signal. SIGINT
// and SIGHUP request both. A signal after the stop ends the process at once. Call it once, before any thread starts.
absl::StatusOr<Shutdown> DrainOnSignal(absl::string_view drain_time);

}  // namespace hexforge
