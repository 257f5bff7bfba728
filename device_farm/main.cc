#include <CLI/CLI.hpp>
#include <iostream>

#include "client/lease/holder_metrics.h"
#include "common/monitoring/flags.h"
#include "common/os/installation.h"
#include "common/os/log.h"
#include "common/os/status.h"
#include "common/os/stop.h"
#include "common/qnn/kits/recipe.h"
#include "device_farm/kits/builder.h"
#include "device_farm/settings.h"

namespace hexforge {
namespace {

void AddFlags(CLI::App& app, FarmSettings& settings) {
  const auto add = [&](const char* flag, const char* type, auto& value, const char* help) {
    return app.add_option(flag, value, help)->type_name(type);
  };
  app.set_version_flag("--version", Version());
  add("--config", "FILE", settings.config, "Names the server and a token (default: as for `hexforge`)");
  add("--work", "DIR", settings.work, "For steps' files; one for each farm (default: $HEXFORGE_HOME/farm)");
  add("--name", "NAME", settings.name, "Unique among farms (default: the host's name and -farm)");
  add("--toolchain", "DIR", settings.toolchain, "Where the emulator comes from (default: `hexforge setup`'s)");
  add("--kits", "DIR", settings.kits, "The devices' runners and libraries (default: $HEXFORGE_HOME/kits)");
  add("--soc-file", "FILE", settings.soc_file, "SoCs to add to the built-in ones");
  add("--label", "SERIAL=LABEL", settings.labels, "Lets `--on LABEL` choose a device; may be repeated")
      ->allow_extra_args(false);
  add("--step-timeout", "T", settings.step_timeout, "How long a step's binaries may run")->capture_default_str();
  for (const auto& transport : settings.transports) {
    for (const TransportFlag& flag : transport->Flags()) {
      if (bool* const* on = std::get_if<bool*>(&flag.value)) {
        app.add_flag(flag.name, **on, flag.help);
      } else if (auto* const* list = std::get_if<std::vector<std::string>*>(&flag.value)) {
        add(flag.name, flag.type, **list, flag.help)->allow_extra_args(false);
      } else {
        add(flag.name, flag.type, *std::get<std::string*>(flag.value), flag.help)->capture_default_str();
      }
    }
  }
  app.footer(
      "Example:\n  hexforge-farm --config worker.toml --kits ~/kits --label R5CX21ABCDE=nightly\n\n"
      "It uses the devices that `adb devices` lists, and each --board.\n"
      "SIGTERM lets running steps end first. Ctrl-C or a second signal hands them back.\n"
      "Exit status: 0 stopped; 2 a wrong flag or file; 3 the host or the server refused it.");
}

CLI::App* AddKitCommand(CLI::App& app, KitOrder& order) {
  CLI::App* kit = app.add_subcommand("kit", "Make or check a kit: the runners and libraries for a phone");
  const auto add = [&](const char* flag, const char* type, auto& value, const char* help) {
    return kit->add_option(flag, value, help)->type_name(type);
  };
  add("--kits", "DIR", order.kits, "The folder of kits, as the farm gets it (default: $HEXFORGE_HOME/kits)");
  add("--soc", "SOC", order.soc, "The kit serves every SoC with this one's Hexagon version")->required();
  add("--soc-file", "FILE", order.soc_file, "SoCs to add to the built-in ones");
  add("--abi", "ABI", order.abi, "arm64-v8a for Android, or aarch64-linux")->capture_default_str();
  add("--backend", "NAME", order.backend, "htp, gpu or lpai")->capture_default_str();
  kit->add_flag("--direct", order.direct, "For ExecuTorch on the Hexagon itself, not on Android");
  add("--qnn", "PATH", order.qnn, "A QAIRT SDK folder, or Qualcomm's qnn-runtime .aar")->envname("QNN_SDK_ROOT");
  add("--libraries", "DIR", order.libraries, "In place of --qnn: a plain folder of QNN's and ONNX Runtime's libraries");
  add("--prebuilt", "DIR", order.prebuilt, "The runners: a plain folder, or an ExecuTorch checkout that was built");
  add("--executorch", "DIR", order.executorch, "Build the runners in this checkout, with its own script");
  add("--ndk", "DIR", order.ndk, "The Android NDK, for --executorch")->envname("ANDROID_NDK_ROOT");
  add("--hexagon-sdk", "DIR", order.hexagon_sdk, "For signing, and to build --direct")->envname("HEXAGON_SDK_ROOT");
  add("--hexagon-tools", "DIR", order.hexagon_tools, "For --direct")->envname("HEXAGON_TOOLS_ROOT");
  add("--signer", "COMMAND", order.signer, "Signs for the LPAI, given -i FILE -o DIR (default: elfsigner.py)");
  add("--runner", "NAME", order.runner, "One that it must have, such as qnn_llama_runner; may be repeated");
  add("--add", "FILE", order.add, "Another file for it, such as libc++_shared.so; may be repeated");
  kit->add_flag("--replace", order.replace, "Replace the kit if it exists");
  kit->add_flag("--update", order.update, "Add to the kit if it exists: its other files stay");
  kit->add_flag("--check", order.check, "Only check the kit that is there");
  kit->footer(
      "Example:\n  hexforge-farm kit --kits ~/kits --soc SM8650 --qnn ~/qairt --executorch ~/executorch --ndk ~/ndk\n\n"
      "Exit status: 0 the kit is sound; 2 something is missing or wrong; 3 the build, the signer or the disk failed.");
  return kit;
}

int ExitFor(const absl::Status& status) {
  if (!status.ok()) LogError(status.message());
  return status.ok() ? 0 : absl::IsInvalidArgument(status) ? 2 : 3;
}

absl::Status Serve(FarmSettings settings, const ProbeAddress& probe_address, const std::string& drain_time) {
  HF_ASSIGN_OR_RETURN(const Shutdown shutdown, DrainOnSignal(drain_time));
  HF_ASSIGN_OR_RETURN(const auto probes, ServeProbes(probe_address, ProbedHolder(shutdown.drain)));
  return RunFarmWith(std::move(settings), shutdown);
}

int Doctor(FarmSettings settings) {
  const absl::StatusOr<bool> healthy = RunDoctor(std::move(settings), std::cout, StopOnSignal());
  if (!healthy.ok()) return ExitFor(healthy.status());
  return *healthy ? 0 : 1;
}

int MakeKit(KitOrder order) {
  const absl::StatusOr<std::string> summary = BuildKit(std::move(order), StopOnSignal());
  if (summary.ok()) std::cout << *summary;
  if (!summary.ok()) std::cerr << "hexforge-farm: " << summary.status().message() << "\n";
  return summary.ok() ? 0 : absl::IsInvalidArgument(summary.status()) ? 2 : 3;
}

}  // namespace
}  // namespace hexforge

int main(int argc, char** argv) {
  hexforge::InitLog("hexforge-farm");
  hexforge::FarmSettings settings{.default_kits = hexforge::DefaultKitsFolder()};
  CLI::App app("Validates binaries for a Hexforge server, on phones and on Qualcomm's HTP emulator.", "hexforge-farm");
  hexforge::AddFlags(app, settings);
  std::string drain_time = hexforge::kDefaultDrainTime;
  app.add_option("--drain-time", drain_time, hexforge::kDrainTimeHelp)->type_name("T")->capture_default_str();
  hexforge::ProbeAddress probes;
  hexforge::AddProbeFlags(app, probes);
  hexforge::AddLogFormatFlag(app);
  hexforge::KitOrder order{.kits = hexforge::DefaultKitsFolder(), .abi = hexforge::kPhoneAbi};
  const CLI::App* kit = hexforge::AddKitCommand(app, order);
  const CLI::App* doctor =
      app.add_subcommand("doctor", "Check each phone, given the farm's flags; exit 1 if any needs a fix")
          ->fallthrough();
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (kit->parsed()) return hexforge::MakeKit(std::move(order));
  if (doctor->parsed()) return hexforge::Doctor(std::move(settings));
  return hexforge::ExitFor(hexforge::Serve(std::move(settings), probes, drain_time));
}
