// `hexforge kit`.

#include <unistd.h>

#include <iostream>
#include <map>

#include "absl/strings/ascii.h"
#include "client/cli/flag_values.h"
#include "client/cli/registry.h"
#include "client/cli/remote.h"
#include "client/cli/toolchain_setup.h"
#include "common/os/installation.h"
#include "common/os/subprocess.h"
#include "common/qnn/kits/recipe.h"
#include "common/qnn/socs/catalogue.h"
#include "common/text/printable.h"
#include "common/text/shell.h"
#include "hexforge/v1/fleet_service.pb.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

struct KitFlags {
  std::vector<std::string> socs;
  std::string abi = kPhoneAbi;
  std::string kits;
  std::string mirror;
  std::string soc_file;
  bool accept_licence = false;
};

// By ABI, one SoC for each Hexagon version.
using Wanted = std::map<std::string, std::map<int, std::string>>;

void AddFlags(const FlagGroup& group, KitFlags& flags) {
  group.Add("--soc", "SOC[,SOC]", flags.socs, "For these SoCs, and not for the devices that the farms see");
  group.Add("--abi", "ABI", flags.abi, "With --soc: arm64-v8a for Android (the default), or aarch64-linux for a board");
  group.Add("--kits", "DIR", flags.kits, "The farm's folder of kits (" + DefaultKitsFolder().string() + ")");
  group.Add("--mirror", "URL|DIR", flags.mirror, "A Maven repository or a Python index, or a folder with the packages");
  group.Add("--soc-file", "FILE", flags.soc_file, "A TOML file that adds SoCs").OrVariable("HEXFORGE_SOC_FILE");
  group.Switch("--accept-licence", flags.accept_licence, "Accept Qualcomm's licence without being asked");
}

bool HasKits(const std::string& abi) { return abi == kPhoneAbi || abi == kBoardAbi; }

absl::Status Want(const SocCatalogue& socs, const std::string& abi, const std::string& name, Wanted& wanted) {
  HF_ASSIGN_OR_RETURN(const v1::Soc soc, AsWrongInput(socs.Find(name)));
  wanted[abi].emplace(soc.htp_version(), soc.name());
  return absl::OkStatus();
}

// `next` gets what the user has still to do.
absl::StatusOr<Wanted> FindWanted(const Context& context, const KitFlags& flags, std::string& next) {
  HF_ASSIGN_OR_RETURN(const SocCatalogue socs, AsWrongInput(SocCatalogue::Load(flags.soc_file)));
  if (!HasKits(Typed(flags.abi))) {
    return absl::InvalidArgumentError(
        absl::StrCat("--abi is ", kPhoneAbi, " or ", kBoardAbi, ", not '", flags.abi, "'"));
  }
  Wanted wanted;
  for (const std::string& soc : SplitSocs(flags.socs)) HF_RETURN_IF_ERROR(Want(socs, Typed(flags.abi), soc, wanted));
  if (!wanted.empty()) return wanted;
  HF_ASSIGN_OR_RETURN(const auto listed, Ask<v1::ListDevicesResponse>(context, v1::ListDevicesRequest()));
  for (const v1::Device& device : listed.devices()) {
    if (!HasKits(device.abi()) || device.soc().empty() || device.state() == v1::DEVICE_STATE_GONE) continue;
    HF_RETURN_IF_ERROR(Want(socs, device.abi(), device.soc(), wanted));
    if (device.settings().enrolled()) continue;
    absl::StrAppend(&next, "Next, let the farm use the device: hexforge device enroll ",
                    Printable(ShellWord(device.serial())), "\n");
  }
  if (!wanted.empty()) return wanted;
  return absl::InvalidArgumentError(
      "no farm sees a phone or a board whose SoC it knows: see hexforge devices, or give --soc");
}

// The program says itself what went wrong.
Outcome RunToEnd(const Context& context, std::vector<std::string> argv) {
  context.out.flush();
  HF_ASSIGN_OR_RETURN(Subprocess program, Subprocess::Start({.argv = std::move(argv)}));
  std::optional<int> status;
  while (!status && !context.stop.stop_requested()) status = program.Wait(absl::Milliseconds(50));
  if (!status) return absl::CancelledError("interrupted: run it again to go on");
  return *status == 0 ? Exit::kPassed : *status == 2 ? Exit::kWrongInput : Exit::kServiceFault;
}

Outcome RunScript(const Context& context, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {DefaultToolchainFolder() / "bin/python", "-I",
                                       InstallationPrefix() / "share/hexforge/setup/kit_libraries.py"});
  return RunToEnd(context, std::move(arguments));
}

absl::Status AskForConsent(const Context& context) {
  if (isatty(STDIN_FILENO) == 0) {
    return absl::InvalidArgumentError("nothing is downloaded until you accept that licence: add --accept-licence");
  }
  context.err << "Do you accept this licence? [y/N] " << std::flush;
  std::string answer;
  std::getline(std::cin, answer);
  answer = absl::AsciiStrToLower(Typed(answer));
  if (answer == "y" || answer == "yes") return absl::OkStatus();
  return absl::InvalidArgumentError("the licence was not accepted, so nothing is downloaded");
}

Outcome MakeKits(const Context& context, const KitFlags& flags, const std::string& abi,
                 const std::map<int, std::string>& socs) {
  const fs::path downloads = HomeFolder() / "downloads";
  HF_ASSIGN_OR_RETURN(const TempFolder libraries, AsWrongInput(TempFolder::Create(downloads)));
  HF_ASSIGN_OR_RETURN(Exit exit,
                      RunScript(context, {"fetch", abi, downloads, libraries.path(), "--mirror=" + flags.mirror}));
  for (auto soc = socs.begin(); soc != socs.end() && exit == Exit::kPassed; ++soc) {
    std::vector<std::string> argv = {InstallationPrefix() / "bin/hexforge-farm",
                                     "kit",
                                     "--update",
                                     "--soc",
                                     soc->second,
                                     "--abi",
                                     abi,
                                     "--runner",
                                     kSmallRunner,
                                     "--libraries",
                                     libraries.path()};
    if (!flags.kits.empty()) argv.push_back("--kits=" + flags.kits);
    if (!flags.soc_file.empty()) argv.push_back("--soc-file=" + flags.soc_file);
    HF_ASSIGN_OR_RETURN(exit, RunToEnd(context, std::move(argv)));
  }
  return exit;
}

Outcome Kit(const Context& context, const KitFlags& flags) {
  std::string next;
  HF_ASSIGN_OR_RETURN(const Wanted wanted, FindWanted(context, flags, next));
  if (DefaultToolchainFolder() == HomeToolchainFolder()) HF_RETURN_IF_ERROR(SetUpToolchain(context.stop));
  HF_ASSIGN_OR_RETURN(Exit exit, RunScript(context, {"licence"}));
  if (exit != Exit::kPassed) return exit;
  if (!flags.accept_licence) HF_RETURN_IF_ERROR(AskForConsent(context));
  for (const auto& [abi, socs] : wanted) {
    HF_ASSIGN_OR_RETURN(const Exit own, MakeKits(context, flags, abi, socs));
    exit = std::max(exit, own);
  }
  if (exit == Exit::kPassed) context.out << next;
  return exit;
}

const Registration kKit({.name = "kit",
                         .summary = "Download the libraries that your phones and boards need, and make their kits",
                         .examples = {"kit", "kit --soc SM8650 --accept-licence", "kit --mirror /media/packages"},
                         .prints_json = false,
                         .stops_cleanly = true},
                        AddFlags, Kit);

}  // namespace
}  // namespace hexforge
