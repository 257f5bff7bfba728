// A program that `hexforge up` keeps running.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "common/os/subprocess.h"

namespace hexforge {

// Not thread-safe. Destroying it kills the program.
class Supervised {
 public:
  // Starts nothing yet.
  explicit Supervised(std::vector<std::string> argv) : argv_(std::move(argv)) {}

  // For later starts.
  void set_argv(std::vector<std::string> argv) { argv_ = std::move(argv); }
  // It has been seen to work, so a later death is not put down to its flags.
  void MarkWorking() { has_worked_ = true; }

  // Starts the program if it is due. Call it often. An error means that the program keeps failing: INVALID_ARGUMENT if
  // it says that its flags are wrong.
  absl::Status KeepRunning();

  void AskToStop();
  // Kills it at the deadline.
  void AwaitStop(absl::Time deadline);

 private:
  absl::Status NoteDeath(int exit_status);
  std::string Name() const;

  std::vector<std::string> argv_;
  std::optional<Subprocess> process_;
  absl::Time start_time_ = absl::InfinitePast();
  int early_failures_ = 0;
  bool has_worked_ = false;
};

}  // namespace hexforge
