#include "device_farm/settings.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "common/os/file.h"
#include "common/os/installation.h"
#include "common/os/log.h"
#include "common/os/status.h"
#include "common/text/printable.h"
#include "common/text/units.h"
#include "device_farm/farm.h"
#include "device_farm/health/doctor.h"
#include "hexforge/v1/fleet_service.pb.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

template <typename T>
absl::StatusOr<T> Flag(absl::string_view flag, absl::StatusOr<T> value) {
  if (value.ok()) return value;
  return absl::InvalidArgumentError(absl::StrCat(flag, ": ", value.status().message()));
}

absl::StatusOr<fs::path> FolderIfGiven(const fs::path& folder) {
  std::error_code error;
  if (folder.empty() || fs::is_directory(folder, error)) return folder;
  return absl::InvalidArgumentError(absl::StrCat(folder.string(), " is not a folder"));
}

absl::StatusOr<std::multimap<std::string, std::string>> ParseLabels(const std::vector<std::string>& pairs) {
  std::multimap<std::string, std::string> labels;
  for (const absl::string_view pair : pairs) {
    const size_t equals = std::min(pair.find('='), pair.size());
    const std::string serial(absl::StripAsciiWhitespace(pair.substr(0, equals)));
    const std::string label(absl::StripAsciiWhitespace(pair.substr(std::min(equals + 1, pair.size()))));
    if (serial.empty() || label.empty() || label != Printable(label, 100)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "'", Printable(pair, 200), "' is not SERIAL=LABEL, with a label of at most 100 bytes of plain text"));
    }
    if (absl::EqualsIgnoreCase(label, "hardware") || absl::EqualsIgnoreCase(label, "emulator")) {
      return absl::InvalidArgumentError(absl::StrCat("`--on ", label, "` has a meaning already: choose another label"));
    }
    labels.emplace(serial, label);
  }
  return labels;
}

// Takes the transports. `none` ends the error if all are left out.
absl::StatusOr<Discovery::Options> ReadDiscoveryOptions(FarmSettings& settings, absl::string_view none) {
  Discovery::Options options;
  std::vector<std::string> switches;
  for (std::unique_ptr<Transport>& transport : settings.transports) {
    HF_RETURN_IF_ERROR(transport->ReadFlags());
    if (!transport->IsWanted()) continue;
    switches.push_back("--no-" + transport->Name());
    if (!transport->left_out) options.transports.push_back(std::move(transport));
  }
  if (options.transports.empty())
    return absl::InvalidArgumentError(absl::StrCat(absl::StrJoin(switches, " and "), none));
  HF_ASSIGN_OR_RETURN(options.socs, Flag("--soc-file", SocCatalogue::Load(settings.soc_file)));
  HF_ASSIGN_OR_RETURN(options.toolchain, Flag("--toolchain", FolderIfGiven(settings.toolchain)));
  if (options.toolchain.empty()) options.toolchain = DefaultToolchainFolder();
  HF_ASSIGN_OR_RETURN(options.kits, Flag("--kits", FolderIfGiven(settings.kits)));
  if (options.kits.empty()) options.kits = settings.kits = settings.default_kits;
  HF_ASSIGN_OR_RETURN(options.labels, Flag("--label", ParseLabels(settings.labels)));
  return options;
}

absl::StatusOr<fs::path> MakeWorkFolder(fs::path folder) {
  if (folder.empty()) folder = DefaultDataFolder().parent_path() / "farm";
  HF_RETURN_IF_ERROR(MakeFolder(folder));
  std::error_code error;
  fs::path real = fs::canonical(folder, error);
  if (error) return absl::ErrnoToStatus(error.value(), folder.string());
  return real;
}

absl::Status StartTransports(const Discovery::Options& devices, const LeaseLoop::Options& leases,
                             std::stop_token stop) {
  const FarmHost host{devices.toolchain,
                      leases.work_folder,
                      {leases.server.file, leases.server.token_file, leases.server.tls.key_file, leases.work_folder}};
  for (const auto& transport : devices.transports) HF_RETURN_IF_ERROR(transport->Start(host));
  absl::Status listed;
  for (const auto& transport : devices.transports) {
    listed = transport->List(stop).status();
    if (!absl::IsNotFound(listed)) return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(listed.message(), ", which leaves no device: install it"));
}

std::string FarmName(const FarmSettings& settings) {
  return Printable(settings.name.empty() ? HostName() + "-farm" : settings.name);
}

// This farm's, by serial.
absl::StatusOr<std::map<std::string, v1::Device>> AskServerForDevices(const FarmSettings& settings,
                                                                      std::stop_token stop) {
  HF_ASSIGN_OR_RETURN(const ClientConfig config, LoadClientConfig(settings.config));
  Connection connection(OpenChannel(config), {});
  HF_ASSIGN_OR_RETURN(const auto listed, connection.Ask<v1::ListDevicesResponse>(v1::ListDevicesRequest(), stop));
  std::map<std::string, v1::Device> devices;
  for (const v1::Device& device : listed.devices()) {
    if (device.farm() == FarmName(settings)) devices[device.serial()] = device;
  }
  return devices;
}

}  // namespace

absl::Status RunFarmWith(FarmSettings settings, const Shutdown& shutdown, const LeaseLoopFactory& make_leases) {
  HF_ASSIGN_OR_RETURN(Discovery::Options devices, ReadDiscoveryOptions(settings, " together leave no device"));
  HF_ASSIGN_OR_RETURN(const absl::Duration timeout, Flag("--step-timeout", ParseDuration(settings.step_timeout)));
  LeaseLoop::Options options{.drain = shutdown.drain};
  HF_ASSIGN_OR_RETURN(options.server, Flag("--config", LoadClientConfig(settings.config)));
  HF_ASSIGN_OR_RETURN(options.work_folder, Flag("--work", MakeWorkFolder(std::move(settings.work))));
  options.worker.set_name(FarmName(settings));

  HF_RETURN_IF_ERROR(StartTransports(devices, options, shutdown.stop));
  Discovery discovery(std::move(devices));
  // So that the server never hears of a farm that has lost its devices, when it has only restarted.
  for (v1::Device& device : discovery.Scan({}, {}, shutdown.stop)) *options.worker.add_devices() = std::move(device);
  HF_ASSIGN_OR_RETURN(const std::unique_ptr<LeaseLoop> leases, make_leases(options));
  LogInfo(options.worker.name(), " serves ", options.server.address);
  KitPublisher publisher(settings.kits, options.server);
  return RunFarm(discovery, *leases, publisher, timeout, shutdown);
}

absl::StatusOr<bool> RunDoctor(FarmSettings settings, std::ostream& out, std::stop_token stop) {
  std::erase_if(settings.transports, [](const auto& transport) { return transport->IsBuiltIn(); });
  HF_ASSIGN_OR_RETURN(const Discovery::Options options,
                      ReadDiscoveryOptions(settings, " leaves doctor no device to check"));
  if (!settings.config.empty()) HF_RETURN_IF_ERROR(Flag("--config", LoadClientConfig(settings.config)).status());
  const absl::StatusOr<std::map<std::string, v1::Device>> on_server = AskServerForDevices(settings, stop);
  if (!on_server.ok()) {
    out << "Enrolment and settings are not checked: " << Printable(on_server.status().message()) << "\n";
  }
  Kits kits(options.toolchain, options.kits);
  return ExamineDevices(options.transports, options.socs, kits,
                        on_server.ok() ? std::optional(*on_server) : std::nullopt, out, stop);
}

}  // namespace hexforge
