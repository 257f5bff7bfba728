// Parses the command line, and runs one of the commands that registry.h gathers.

#include <sys/ioctl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/completion.h"
#include "client/cli/flag_values.h"
#include "client/cli/registry.h"
#include "common/os/environment.h"
#include "common/os/installation.h"
#include "common/os/stop.h"
#include "common/text/printable.h"
#include "common/text/suggest.h"

namespace hexforge {
namespace {

constexpr char kSummary[] = "Compiles models for Snapdragon NPUs, validates them on devices, and explains failures.";

constexpr char kFooter[] = R"(Examples:
  hexforge up
  hexforge compile model.pt2 --soc SM8650 --validate -o out
  hexforge explain export.log

The server is the one that `hexforge up` runs, unless HEXFORGE_CONFIG names another client.toml,
or HEXFORGE_SERVER and HEXFORGE_TOKEN are set.

Exit status: 0 passed; 1 the model failed or missed a gate; 2 a wrong command or input; 3 the service's fault.)";

template <typename Value>
CLI::Option* Bind(CLI::App& command, const Flag& flag, Value& value) {
  // A repeated flag takes one value each time, so that it does not swallow what follows, unless it is "FILE...".
  const bool several = flag.placeholder.ends_with("...");
  const bool takes_one = flag.name.starts_with("-") && !several;
  const std::string type = several ? flag.placeholder.substr(0, flag.placeholder.size() - 3) : flag.placeholder;
  CLI::Option* option = command.add_option(flag.name, value, flag.help)->type_name(type);
  return takes_one ? option->allow_extra_args(false) : option;
}

template <typename Value>
CLI::Option* Bind(CLI::App& command, const Flag& flag, std::optional<Value>& value) {
  const auto set = [&value](const Value& given) { value = given; };
  return command.add_option_function<Value>(flag.name, set, flag.help)->type_name(flag.placeholder);
}

CLI::Option* Bind(CLI::App& command, const Flag& flag, bool& value) {
  return command.add_flag(flag.name, value, flag.help);
}

CLI::Option* Bind(CLI::App& command, const Flag& flag, std::optional<bool>& value) {
  const auto set = [&value](int64_t count) { value = count > 0; };
  return command.add_flag_function(flag.name + ",!--no" + flag.name.substr(1), set, flag.help);
}

void AddFlag(CLI::App& command, const Flag& flag) {
  CLI::Option* option = std::visit([&](auto* value) { return Bind(command, flag, *value); }, flag.target);
  option->group(flag.heading)->required(flag.required)->envname(flag.variable);
  if (flag.range) option->check(CLI::Range(flag.range->first, flag.range->second).description(""));
}

Exit Report(const absl::Status& error) {
  std::cerr << "hexforge: " << Printable(error.message(), 8000) << "\n";
  if (absl::StrContains(error.message(), "cannot reach the server")) {
    std::cerr << "Is `hexforge up` running, and is that its address?\n";
  }
  if (absl::IsUnauthenticated(error)) std::cerr << "Check HEXFORGE_TOKEN, or the token in client.toml.\n";
  return ExitFor(error);
}

int TerminalColumns() {
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || Variable("TERM") == "dumb") return 0;
  return size.ws_col > 0 ? size.ws_col : 80;
}

class Program {
 public:
  Program() {
    app_.footer(kFooter);
    app_.require_subcommand(0, 1);
    app_.get_formatter()->column_width(38);
    app_.set_version_flag("--version", std::string("hexforge ") + Version());
    AddShared(app_, {});
    for (const auto& [name, command] : RegisteredCommands()) Add(command);
  }

  Exit Run(std::vector<std::string> arguments) {
    if (!arguments.empty() && arguments[0] == "__complete") {
      std::cout << Completions(app_, {arguments.begin() + 1, arguments.end()});
      return Exit::kPassed;
    }
    if (!arguments.empty() && arguments[0] == "help") {
      arguments.erase(arguments.begin());
      arguments.emplace_back("--help");
    }
    try {
      app_.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
    } catch (const CLI::Success& asked) {
      return static_cast<Exit>(app_.exit(asked));
    } catch (const CLI::ParseError& error) {
      return Refuse(error);
    }
    if (app_.get_subcommands().empty()) {
      std::cerr << app_.help();
      return Exit::kWrongInput;
    }
    const RegisteredCommand& command = RegisteredCommands().at(app_.get_subcommands()[0]->get_name());
    Context context{std::cout, std::cerr, TerminalColumns(), json_, config_};
    context.verbose = verbose_;
    if (command.traits.stops_cleanly) context.stop = StopOnSignal();
    const Outcome outcome = command.run(context);
    if (!outcome.ok()) return Report(outcome.status());
    return std::cout.flush() ? *outcome : Report(absl::InvalidArgumentError("cannot write to stdout"));
  }

 private:
  void Add(const RegisteredCommand& registered) {
    const CommandTraits& traits = registered.traits;
    CLI::App& command = *app_.add_subcommand(traits.name, traits.summary);
    command.group(traits.uses_server ? "Commands that use a server" : "Commands that need no server");
    command.footer(
        traits.examples.empty() ? "" : "Examples:\n  hexforge " + absl::StrJoin(traits.examples, "\n  hexforge "));
    std::deque<Flag> flags;
    registered.add_flags(FlagGroup(flags));
    for (const Flag& flag : flags) AddFlag(command, flag);
    AddShared(command, traits);
  }

  void AddShared(CLI::App& command, const CommandTraits& traits) {
    if (traits.prints_json) command.add_flag("--json", json_, "Print the API's message as JSON");
    if (traits.summarizes) command.add_flag("-v,--verbose", verbose_, "Print the whole result, not a summary");
    if (traits.uses_server) command.add_option("--config", config_, "The client.toml to use")->type_name("FILE");
  }

  Exit Refuse(const CLI::ParseError& error) {
    const std::string command = app_.get_subcommands().empty() ? "" : app_.get_subcommands()[0]->get_name() + " ";
    const std::vector<std::string> unknown = app_.remaining(true);
    std::string message = error.what();
    if (!unknown.empty()) {
      std::vector<std::string> choices;
      if (command.empty()) {
        for (const auto& [name, registered] : RegisteredCommands()) choices.push_back(name);
      } else {
        for (const CLI::Option* option : app_.get_subcommands()[0]->get_options())
          choices.push_back(option->get_name());
      }
      const std::vector<std::string> near = NearestChoices(unknown[0].substr(0, unknown[0].find('=')), choices);
      message = absl::StrCat(command.empty() ? "unknown command '" : "unexpected argument '", unknown[0], "'");
      if (!near.empty()) absl::StrAppend(&message, " (did you mean ", absl::StrJoin(near, " or "), "?)");
    }
    return Report(absl::InvalidArgumentError(absl::StrCat(message, "; see hexforge ", command, "--help")));
  }

  CLI::App app_{kSummary, "hexforge"};
  bool json_ = false;
  bool verbose_ = false;
  std::string config_;
};

}  // namespace
}  // namespace hexforge

int main(int argc, char** argv) {
  return static_cast<int>(hexforge::Program().Run(hexforge::JoinSocLists({argv + 1, argv + argc})));
}
