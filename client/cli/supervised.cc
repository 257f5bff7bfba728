#include "client/cli/supervised.h"

#include <csignal>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/os/log.h"

namespace hexforge {
namespace {

constexpr absl::Duration kEarly = absl::Seconds(30);
constexpr absl::Duration kFirstPause = absl::Milliseconds(200);
constexpr int kWrongFlagsStatus = 2;

}  // namespace

absl::Status Supervised::KeepRunning() {
  if (process_) {
    const std::optional<int> exit_status = process_->Wait(absl::ZeroDuration());
    if (!exit_status) return absl::OkStatus();
    process_.reset();
    return NoteDeath(*exit_status);
  }
  if (absl::Now() < start_time_) return absl::OkStatus();
  absl::StatusOr<Subprocess> started = Subprocess::Start({.argv = argv_});
  if (!started.ok())
    return absl::InternalError(absl::StrCat(started.status().message(), ": this installation is not whole"));
  process_.emplace(*std::move(started));
  start_time_ = absl::Now();
  return absl::OkStatus();
}

absl::Status Supervised::NoteDeath(int exit_status) {
  const std::string death = exit_status > 128 ? absl::StrCat(Name(), " was ended by signal ", exit_status - 128)
                                              : absl::StrCat(Name(), " ended with status ", exit_status);
  if (!has_worked_ && exit_status == kWrongFlagsStatus) {
    return absl::InvalidArgumentError(absl::StrCat(death, " at start: its message above says why"));
  }
  const bool from_outside = exit_status == 0 || exit_status == 128 + SIGKILL || exit_status == 128 + SIGTERM;
  const bool failed_early = !has_worked_ || (!from_outside && absl::Now() - start_time_ < kEarly);
  early_failures_ = failed_early ? early_failures_ + 1 : 0;
  if (early_failures_ >= (has_worked_ ? 6 : 3)) {
    return absl::InternalError(absl::StrCat(death, ", and has failed ", early_failures_,
                                            " times in a row at start: its messages above say why"));
  }
  LogWarning(death, "; starting it again");
  start_time_ = absl::Now() + kFirstPause * (1 << early_failures_);
  return absl::OkStatus();
}

void Supervised::AskToStop() {
  if (process_) process_->Signal(SIGTERM);
}

void Supervised::AwaitStop(absl::Time deadline) {
  if (process_ && !process_->Wait(deadline - absl::Now())) LogWarning(Name(), " did not stop in time, and is killed");
  process_.reset();
}

std::string Supervised::Name() const { return std::filesystem::path(argv_[0]).filename(); }

}  // namespace hexforge
