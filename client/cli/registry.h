// The commands of `hexforge`. A new one is a new file in commands/, which ends like this:
//
//   const Registration kCancel({.name = "cancel", .summary = "Cancel a job"}, AddFlags, Cancel);
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "client/cli/command.h"
#include "client/cli/flags.h"

namespace hexforge {

struct CommandTraits {
  std::string name;
  std::string summary;
  // Each without the leading "hexforge ".
  std::vector<std::string> examples;
  // It gets --config.
  bool uses_server = true;
  // It gets --json.
  bool prints_json = true;
  // A signal requests Context::stop, instead of ending the program. For a command that has something to undo.
  bool stops_cleanly = false;
  // It prints a job's summary, and gets --verbose.
  bool summarizes = false;
};

struct RegisteredCommand {
  CommandTraits traits;
  std::function<void(const FlagGroup&)> add_flags;
  std::function<Outcome(const Context&)> run;
};

// By name.
std::map<std::string, RegisteredCommand>& RegisteredCommands();

// Making one, at namespace scope, registers a command.
struct Registration {
  template <typename Flags>
  Registration(const CommandTraits& traits, void (*add_flags)(const FlagGroup&, Flags&),
               Outcome (*run)(const Context&, const Flags&)) {
    const auto flags = std::make_shared<Flags>();
    RegisteredCommands()[traits.name] = {traits, [=](const FlagGroup& group) { add_flags(group, *flags); },
                                         [=](const Context& context) { return run(context, *flags); }};
  }

  // For a command with no flags of its own.
  Registration(const CommandTraits& traits, Outcome (*run)(const Context&));
};

}  // namespace hexforge
