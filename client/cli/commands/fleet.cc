// The commands about what the service has to work with: `devices`, `device`, `pools` and `toolchains`.

#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "client/cli/flag_values.h"
#include "client/cli/registry.h"
#include "client/cli/remote.h"
#include "common/text/enum_words.h"
#include "common/text/printable.h"
#include "common/text/table.h"
#include "common/text/units.h"
#include "hexforge/v1/fleet_service.pb.h"

namespace hexforge {
namespace {

template <typename Enum>
std::string Words(const google::protobuf::RepeatedField<int>& values) {
  return absl::StrJoin(values, ",", [](std::string* text, int value) { *text += Word(static_cast<Enum>(value)); });
}

std::map<std::string, std::string> Sorted(const google::protobuf::Map<std::string, std::string>& map) {
  return {map.begin(), map.end()};
}

std::string Format(const v1::DeviceReadings& readings) {
  std::vector<std::string> parts;
  if (readings.has_battery_percent()) parts.push_back(absl::StrCat(readings.battery_percent(), "%"));
  if (readings.has_battery_celsius()) parts.push_back(absl::StrCat(readings.battery_celsius(), " C"));
  if (readings.thermal_status() > 0) parts.push_back(absl::StrCat("thermal status ", readings.thermal_status()));
  return absl::StrJoin(parts, ", ");
}

std::string Note(const v1::Device& device) {
  if (!device.reason().empty()) return device.reason();
  return device.unfit_to_measure().empty() ? device.product() : "cannot measure: " + device.unfit_to_measure();
}

std::string Format(const v1::ListDevicesResponse& listed) {
  Rows rows = {{"SERIAL", "FARM", "SOC", "KIND", "STATE", "ABI", "RUNS", "LABELS", "BATTERY", "NOTE"}};
  for (const v1::Device& device : listed.devices()) {
    rows.push_back({device.serial(), device.farm(), device.soc().empty() && device.emulated() ? "any" : device.soc(),
                    device.abi().empty() ? ""
                    : device.emulated()  ? "emulated"
                                         : "hardware",
                    Word(device.state()), device.abi(), Words<v1::ModelFormat>(device.formats()),
                    absl::StrJoin(device.labels(), ","), Format(device.readings()), Note(device)});
  }
  return FormatTable(rows);
}

std::string Format(const v1::ListPoolsResponse& listed) {
  Rows rows = {{"POOL", "QUEUED", "RUNNING", "SLOTS", "DEVICES", "WORKERS"}};
  for (const v1::Pool& pool : listed.pools()) {
    rows.push_back({pool.name(), absl::StrCat(pool.queued()), absl::StrCat(pool.running()), absl::StrCat(pool.slots()),
                    absl::StrCat(pool.devices()), absl::StrJoin(pool.workers(), ",")});
  }
  return FormatTable(rows);
}

std::string Format(const v1::ListToolchainsResponse& listed) {
  std::string text = listed.toolchains().empty() ? "no worker has offered a toolchain\n" : "";
  for (const v1::Toolchain& toolchain : listed.toolchains()) {
    const auto workers = listed.live_workers().find(toolchain.name());
    Rows rows = {{"live workers", absl::StrCat(workers == listed.live_workers().end() ? 0 : workers->second)},
                 {"fingerprint", toolchain.fingerprint()},
                 {"versions", absl::StrJoin(Sorted(toolchain.versions()), ", ", absl::PairFormatter(" "))}};
    for (const v1::Compiler& compiler : toolchain.compilers()) {
      const std::string format = Word(compiler.format());
      rows.push_back({format + " precisions", absl::StrJoin(compiler.precisions(), ",")});
      rows.push_back({format + " backends", Words<v1::Backend>(compiler.backends())});
      rows.push_back({format + " options", absl::StrJoin(compiler.options(), ",")});
      for (const auto& [what, why] : Sorted(compiler.lacks())) rows.push_back({format + " lacks", what + ": " + why});
    }
    absl::StrAppend(&text, Printable(toolchain.name()),
                    toolchain.name() == listed.default_toolchain() ? " (default)\n" : "\n", FormatTable(rows, "  "));
  }
  return text;
}

template <typename Request, typename Response>
Outcome List(const Context& context) {
  HF_ASSIGN_OR_RETURN(const Response listed, Ask<Response>(context, Request()));
  return PrintResult(context, listed, [&] { return Format(listed); });
}

struct ToolchainsFlags {
  std::optional<std::string> new_default;
};

void AddToolchainsFlags(const FlagGroup& group, ToolchainsFlags& flags) {
  group.Add("--default,--set-default", "NAME", flags.new_default, "Give it to the jobs that name none; for admins");
}

Outcome Toolchains(const Context& context, const ToolchainsFlags& flags) {
  if (!flags.new_default) return List<v1::ListToolchainsRequest, v1::ListToolchainsResponse>(context);
  v1::SetDefaultToolchainRequest request;
  request.set_name(Typed(*flags.new_default));
  HF_ASSIGN_OR_RETURN(const auto set, Ask<v1::SetDefaultToolchainResponse>(context, request));
  if (set.live_workers() == 0) context.err << "no live worker has this toolchain: jobs will wait for one\n";
  return PrintResult(context, set, [&] {
    const std::string& before = set.previous_default_toolchain();
    return absl::StrCat("the default toolchain is ", Printable(set.default_toolchain()),
                        before == set.default_toolchain() ? ", as before" : "; it was " + Printable(before), "\n");
  });
}

struct DeviceFlags {
  std::string action;
  std::string serial;
  std::optional<std::string> soc;
  std::optional<int> min_battery;
  std::optional<std::string> max_celsius;
  std::optional<int> max_thermal_status;
  std::optional<bool> reboot;
  std::vector<std::string> labels;
  std::vector<std::string> unlabels;
  std::string submitter;
  std::string time;
};

constexpr char kActions[] = "enroll, set, drain, reserve, release or forget";

void AddDeviceFlags(const FlagGroup& group, DeviceFlags& flags) {
  group.Add("ACTION", "", flags.action, kActions).Required();
  group.Add("SERIAL", "", flags.serial, "As `hexforge devices` lists it, or FARM/SERIAL").Required();
  const FlagGroup settings = group.Under("Settings");
  settings.Add("--soc", "SOC", flags.soc, "Its SoC, whatever it says itself; '' to believe it again");
  settings.Add("--min-battery", "PERCENT", flags.min_battery, "The least charge for measuring (25)").Within(0, 100);
  settings.Add("--max-celsius", "C", flags.max_celsius, "The warmest battery for measuring (35)");
  settings.Add("--max-thermal-status", "N", flags.max_thermal_status, "Android's highest status for measuring (0)")
      .Within(0, 6);
  settings.Switch("--reboot", flags.reboot, "Let its farm reboot it after repeated faults");
  settings.Add("--label", "LABEL", flags.labels, "Add a name for --on; may be repeated");
  settings.Add("--unlabel", "LABEL", flags.unlabels, "Remove one; may be repeated");
  const FlagGroup reserving = group.Under("Reserving");
  reserving.Add("--submitter", "NAME", flags.submitter, "Whose steps it takes; by default your user name");
  reserving.Add("--for", "TIME", flags.time, "For how long (1h)");
}

absl::Status ReadAction(const DeviceFlags& flags, v1::UpdateDeviceRequest& request) {
  if (flags.action == "reserve") {
    HF_ASSIGN_OR_RETURN(const absl::Duration time, ParseDuration(flags.time.empty() ? "1h" : flags.time));
    request.set_reserve_for(Submitter(flags.submitter));
    *request.mutable_reserve_time() = ToProto(time);
    return absl::OkStatus();
  }
  request.set_enroll(flags.action == "enroll" || flags.action == "enrol");
  request.set_drain(flags.action == "drain");
  request.set_release(flags.action == "release");
  request.set_forget(flags.action == "forget");
  if (request.ByteSizeLong() == 0 && flags.action != "set") {
    return absl::InvalidArgumentError(absl::StrCat("'", flags.action, "' is not an action: choose ", kActions));
  }
  if (flags.submitter.empty() && flags.time.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError("--submitter and --for belong to `hexforge device reserve`");
}

absl::StatusOr<v1::UpdateDeviceRequest> ReadUpdate(const DeviceFlags& flags) {
  v1::UpdateDeviceRequest request;
  HF_RETURN_IF_ERROR(ReadAction(flags, request));
  request.set_device(Typed(flags.serial));
  if (flags.soc) request.set_soc(Typed(*flags.soc));
  if (flags.reboot) request.set_may_reboot(*flags.reboot);
  for (const std::string& label : flags.labels) request.add_add_labels(Typed(label));
  for (const std::string& label : flags.unlabels) request.add_remove_labels(Typed(label));
  v1::MeasuringLimits& limits = *request.mutable_limits();
  if (flags.min_battery) limits.set_min_battery_percent(*flags.min_battery);
  if (flags.max_thermal_status) limits.set_max_thermal_status(*flags.max_thermal_status);
  if (flags.max_celsius) {
    double celsius = 0;
    if (!absl::SimpleAtod(*flags.max_celsius, &celsius)) {
      return absl::InvalidArgumentError("--max-celsius takes a number, such as 37.5");
    }
    limits.set_max_battery_celsius(celsius);
  }
  return request;
}

Outcome UpdateDevice(const Context& context, const DeviceFlags& flags) {
  HF_ASSIGN_OR_RETURN(const v1::UpdateDeviceRequest request, ReadUpdate(flags));
  HF_ASSIGN_OR_RETURN(const auto updated, Ask<v1::UpdateDeviceResponse>(context, request));
  return PrintResult(context, updated.device(), [&] {
    v1::ListDevicesResponse listed;
    *listed.add_devices() = updated.device();
    return Format(listed);
  });
}

const Registration kDevice({.name = "device",
                            .summary = "Enroll, set up, drain, reserve, release or forget a device",
                            .examples = {"device enroll R5CX21ABCDE --label nightly --reboot",
                                         "device set 1WMHH000X --soc SXR2230P --max-celsius 40",
                                         "device reserve R5CX21ABCDE --for 2h", "device release R5CX21ABCDE"}},
                           AddDeviceFlags, UpdateDevice);

const Registration kDevices({.name = "devices", .summary = "List the devices of every farm"},
                            List<v1::ListDevicesRequest, v1::ListDevicesResponse>);

const Registration kPools({.name = "pools", .summary = "List the pools, with their queues and workers"},
                          List<v1::ListPoolsRequest, v1::ListPoolsResponse>);

const Registration kToolchains({.name = "toolchains",
                                .summary = "List the toolchains and what each can do, or set the default",
                                .examples = {"toolchains", "toolchains --default executorch-1.6.0-qnn-2.51.0"}},
                               AddToolchainsFlags, Toolchains);

}  // namespace
}  // namespace hexforge
