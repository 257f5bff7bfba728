#include "device_farm/health/doctor.h"

#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "common/os/status.h"
#include "common/text/printable.h"
#include "device_farm/device/limits.h"

namespace hexforge {
namespace {

template <typename... Pieces>
Finding Problem(const Pieces&... pieces) {
  return absl::FailedPreconditionError(absl::StrCat(pieces...));
}

Finding CheckStanding(const std::string& serial, const Identity& identity, const v1::Device& known) {
  if (identity.abi != kEmulatorAbi && !known.settings().enrolled()) return Problem(HowToEnroll(serial));
  if (known.health().quarantined() && !known.health().faults().empty()) {
    return Problem("quarantined, last for: ", known.health().faults().rbegin()->summary(),
                   " Mend that, and wait for its next trial or run `hexforge device release ", serial, "`");
  }
  return std::string(known.settings().drained() ? "drained" : "in use");
}

Finding CheckKit(Kits& kits, const KitQuery& query, const v1::Soc& soc) {
  const std::vector<std::string> problems = kits.Check(query);
  if (problems.empty()) return std::string("complete");
  return Problem(
      absl::StrJoin(problems, "; "), ": ",
      query.abi == kEmulatorAbi ? "run `hexforge setup`" : absl::StrCat("run `", KitCommand(query, soc.name()), "`"));
}

Finding CheckSensors(Device& device, const v1::MeasuringLimits& limits, std::stop_token stop) {
  HF_ASSIGN_OR_RETURN(const v1::DeviceReadings readings, device.ReadSensors(stop));
  if (const std::string unfit = WhyUnfitToMeasure(readings, limits); !unfit.empty()) {
    return Problem(unfit, ", so measurements wait: let it charge and cool, or `hexforge device set` other limits");
  }
  return absl::StrCat(
      "battery ", readings.has_battery_percent() ? absl::StrCat(readings.battery_percent(), "%") : "unknown",
      ", temperature ", readings.has_battery_celsius() ? absl::StrCat(readings.battery_celsius(), " C") : "unknown",
      ", thermal status ", readings.has_thermal_status() ? absl::StrCat(readings.thermal_status()) : "unknown");
}

class Doctor {
 public:
  Doctor(const SocCatalogue& socs, Kits& kits, std::ostream& out, std::stop_token stop)
      : socs_(socs), kits_(kits), out_(out), stop_(std::move(stop)) {}

  // `transport` is null for a device that none lists. `known` is empty if the server does not answer.
  void Examine(Transport* transport, const Listing& listing, const std::optional<v1::Device>& known) {
    out_ << Printable(listing.serial) << "\n";
    if (!listing.obstacle.empty()) return Say("state", Problem(listing.obstacle));
    const absl::StatusOr<Identity> identity = transport->Identify(listing.serial, stop_);
    if (!identity.ok()) return Say("state", Problem(identity.status().message(), ": if that lasts, restart it"));
    Say("state", absl::StrCat(identity->product, ", ", identity->abi, ", ", identity->os_build));
    if (known) Say("standing", CheckStanding(listing.serial, *identity, *known));
    const v1::DeviceSettings settings = known.value_or(v1::Device()).settings();
    const std::unique_ptr<Device> device = transport->Open(listing.serial, *identity);
    device->Examine(ExamineKits(*identity, settings), std::bind_front(&Doctor::Say, this), stop_);
    if (identity->abi != kEmulatorAbi) Say("sensors", CheckSensors(*device, settings.limits(), stop_));
  }

  bool all_passed() const { return all_passed_; }

 private:
  // The HTP's, and any other that the lab has for the device. Gives those that are whole.
  std::map<std::string, Bundle> ExamineKits(const Identity& identity, const v1::DeviceSettings& settings) {
    const absl::StatusOr<v1::Soc> soc = FindSocOf(identity, settings, socs_);
    Say("SoC", soc.ok() ? Finding(absl::StrCat(soc->name(), ", Hexagon v", soc->htp_version())) : soc.status());
    if (!soc.ok()) return {};
    std::map<std::string, Bundle> whole;
    std::vector<KitQuery> queries = {kits_.WithRunnerAtHand({.abi = identity.abi, .htp_version = soc->htp_version()})};
    for (const v1::KitInfo& kit : kits_.ListFor(identity.abi, *soc)) {
      if (kit.backend() == v1::BACKEND_HTP && !kit.direct()) continue;
      queries.push_back({identity.abi, kit.backend(), soc->htp_version(), kit.direct()});
    }
    for (const KitQuery& query : queries) {
      const std::string name =
          absl::StrCat(query.direct ? "direct " : "", absl::StripPrefix(v1::Backend_Name(query.backend), "BACKEND_"));
      Say(name + " kit", CheckKit(kits_, query, *soc));
      if (const absl::StatusOr<Kit> kit = kits_.Find(query); kit.ok()) whole[name] = kit->bundle;
    }
    return whole;
  }

  void Say(const std::string& check, const Finding& finding) {
    all_passed_ = all_passed_ && finding.ok();
    out_ << absl::StrFormat("  %-4s %-9s %s\n", finding.ok() ? "ok" : "FIX", check,
                            Printable(finding.ok() ? *finding : finding.status().message(), 4000))
         << std::flush;
  }

  const SocCatalogue& socs_;
  Kits& kits_;
  std::ostream& out_;
  const std::stop_token stop_;
  bool all_passed_ = true;
};

}  // namespace

absl::StatusOr<bool> ExamineDevices(const Transports& transports, const SocCatalogue& socs, Kits& kits,
                                    const std::optional<std::map<std::string, v1::Device>>& on_server,
                                    std::ostream& out, std::stop_token stop) {
  std::map<std::string, v1::Device> known = on_server.value_or(std::map<std::string, v1::Device>());
  std::vector<std::pair<Transport*, Listing>> listed;
  std::string advice;
  for (const auto& transport : transports) {
    const absl::StatusOr<std::vector<Listing>> listings = transport->List(stop);
    if (absl::IsNotFound(listings.status()))
      return absl::InvalidArgumentError(absl::StrCat(listings.status().message(), ": install it"));
    HF_RETURN_IF_ERROR(listings.status());
    for (const Listing& listing : *listings) listed.emplace_back(transport.get(), listing);
    absl::StrAppend(&advice, transport->Name(), " lists no device: ", transport->HowToAttach(), "\n");
  }
  for (const auto& [serial, device] : known) {
    const auto is_it = [&](const auto& entry) { return entry.second.serial == device.serial(); };
    const bool expected = device.settings().enrolled() && !(device.emulated() && device.soc().empty());
    if (!expected || absl::c_any_of(listed, is_it)) continue;
    listed.emplace_back(nullptr, Listing{serial, "not attached: plug it in, and check its cable and its power"});
  }
  if (listed.empty()) out << advice;
  Doctor doctor(socs, kits, out, stop);
  for (const auto& [transport, listing] : listed) {
    doctor.Examine(transport, listing, on_server ? std::optional(known[listing.serial]) : std::nullopt);
  }
  return !listed.empty() && doctor.all_passed();
}

}  // namespace hexforge
