#include <CLI/CLI.hpp>
#include <optional>

#include "absl/strings/ascii.h"
#include "client/lease/holder_metrics.h"
#include "common/monitoring/flags.h"
#include "common/os/installation.h"
#include "common/os/log.h"
#include "common/os/status.h"
#include "common/text/units.h"
#include "workers/worker.h"

namespace hexforge {
namespace {

constexpr int kWrongCommand = 2;
constexpr int kRefused = 3;
// Less than the toolchain needs to load a model at all: most likely a size without its unit.
constexpr int64_t kLeastStepBytes = 64 << 20;

struct Flags {
  WorkerOptions options;
  std::optional<std::string> step_memory;
  std::string step_timeout = "2h";
  std::string drain_time = kDefaultDrainTime;
  ProbeAddress probes;
};

void AddFlags(CLI::App& app, Flags& flags) {
  WorkerOptions& options = flags.options;
  app.set_version_flag("--version", Version());
  app.add_option("--config", options.config,
                 "The server's address and token (default: $HEXFORGE_CONFIG, else what `hexforge up` wrote)")
      ->type_name("FILE");
  app.add_option("--work", options.work_folder,
                 "For steps' files; one for each worker (default: $HEXFORGE_HOME/worker)")
      ->type_name("DIR");
  app.add_option("--name", options.name, "Unique among workers (default: the host's name and a mark of --work)")
      ->type_name("NAME");
  app.add_option("--soc", options.socs, "The pools to serve (default: all)")->delimiter(',')->type_name("A,B");
  app.add_option("--toolchain", options.toolchains,
                 "May be repeated (default: all that `hexforge setup` has installed)")
      ->type_name("DIR");
  app.add_option("--slots", options.slots.count, "Steps at once (default: one for each core that has about 4 GiB)")
      ->check(CLI::Range(1, 1024).description(""))
      ->type_name("N");
  app.add_option("--step-memory", flags.step_memory, "A step's memory limit, such as 8G (default: an even share)")
      ->type_name("SIZE");
  app.add_option("--step-timeout", flags.step_timeout, "A step's time limit, such as 30m (default: 2h)")
      ->type_name("T");
  app.add_option("--drain-time", flags.drain_time, kDrainTimeHelp)->type_name("T")->capture_default_str();
  app.add_flag("--allow-unsandboxed", options.allow_unsandboxed,
               "If the kernel refuses the sandbox, warn and run with limits only. Models can then run any code");
  app.add_flag("--announce-early", options.announce_early,
               "Take steps while the toolchain still loads, which suits a server's only worker");
  AddProbeFlags(app, flags.probes);
  AddLogFormatFlag(app);
  app.footer(
      "Example:\n  hexforge-worker --config worker.toml --soc SM8650,SM8750 --slots 4 --step-memory 8G\n\n"
      "HEXFORGE_SERVER with HEXFORGE_TOKEN overrides the file.\n"
      "SIGTERM lets running steps end first. Ctrl-C or a second signal hands them back.\n"
      "Exit status: 0 stopped; 2 a wrong flag; 3 the host or the server refused it.");
}

absl::Status Run(Flags flags) {
  WorkerOptions& options = flags.options;
  for (std::string& soc : options.socs) absl::StripAsciiWhitespace(&soc);
  if (std::erase(options.socs, "") > 0 && options.socs.empty()) return absl::InvalidArgumentError("--soc names no SoC");
  if (flags.step_memory) {
    HF_ASSIGN_OR_RETURN(const int64_t bytes, Annotate(ParseBytes(*flags.step_memory), "--step-memory"));
    if (bytes < kLeastStepBytes) {
      return absl::InvalidArgumentError(absl::StrCat("--step-memory: ", FormatBytes(bytes), " is less than ",
                                                     FormatBytes(kLeastStepBytes), "; write a size such as 8G"));
    }
    options.slots.memory_bytes = bytes;
  }
  HF_ASSIGN_OR_RETURN(options.step_timeout, Annotate(ParseDuration(flags.step_timeout), "--step-timeout"));
  HF_ASSIGN_OR_RETURN(const Shutdown shutdown, DrainOnSignal(flags.drain_time));
  HF_ASSIGN_OR_RETURN(const auto probes, ServeProbes(flags.probes, ProbedHolder(shutdown.drain)));
  return RunWorker(std::move(options), shutdown);
}

}  // namespace
}  // namespace hexforge

int main(int argc, char** argv) {
  hexforge::InitLog("hexforge-worker");
  CLI::App app("Quantizes and compiles models for a Hexforge server, each in a sandbox.", "hexforge-worker");
  hexforge::Flags flags;
  hexforge::AddFlags(app, flags);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : hexforge::kWrongCommand;
  }
  const absl::Status status = hexforge::Run(std::move(flags));
  if (status.ok()) return 0;
  hexforge::LogError(status.message());
  return absl::IsInvalidArgument(status) ? hexforge::kWrongCommand : hexforge::kRefused;
}
