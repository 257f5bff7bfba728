// What every command of `hexforge` has in common. A command is a function of a Context and a plain struct of options.
#pragma once

#include <filesystem>
#include <ostream>
#include <stop_token>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "hexforge/v1/job.pb.h"

namespace hexforge {

enum class Exit { kPassed = 0, kFailed = 1, kWrongInput = 2, kServiceFault = 3 };

// An error is printed by the caller, and ends the program with ExitFor.
using Outcome = absl::StatusOr<Exit>;

Exit ExitFor(const absl::Status& error);
// A job that has not ended has not failed. With several faults, the highest status wins.
Exit ExitFor(const v1::Job& job);

// For trouble with a file or a value that the user named, whatever its code. OK stays OK.
absl::Status AsWrongInput(const absl::Status& status);

template <typename T>
absl::StatusOr<T> AsWrongInput(absl::StatusOr<T> result) {
  if (!result.ok()) return AsWrongInput(result.status());
  return result;
}

struct Context {
  // For results, and for progress.
  std::ostream& out;
  std::ostream& err;
  // The width of the terminal behind `err`, or 0 if it is none.
  int terminal_columns = 0;
  bool json = false;
  // Empty for LoadClientConfig's default.
  std::filesystem::path config;
  std::stop_token stop;
  bool verbose = false;
};

// Prints the message as JSON, or else its text. Returns kPassed, for a command that ends with it.
Exit PrintResult(const Context& context, const google::protobuf::Message& message,
                 absl::FunctionRef<std::string()> text);

}  // namespace hexforge
