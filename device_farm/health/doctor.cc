#include "device_farm/health/doctor.h"

#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "common/os/status.h"
#include "common/text/printable.h"
#include "common/text/units.h"
#include "device_farm/adb/adb_device.h"
#include "device_farm/adb/identity.h"
#include "device_farm/adb/sensors.h"
#include "device_farm/device/limits.h"

namespace hexforge {
namespace {

// Each check gives what it found, or an error with the problem and its fix.
using Finding = absl::StatusOr<std::string>;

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

Finding CheckCopy(const Adb& adb, const Kit& kit, std::stop_token stop) {
  HF_ASSIGN_OR_RETURN(const std::vector<std::string> unsound, FindUnsoundCopies(adb, kit.bundle, stop));
  if (unsound.empty()) return std::string("the device has all of the kit, intact");
  if (unsound.size() == kit.bundle.files.size()) return std::string("its first step will push the kit");
  return Problem("the device's copy of ", absl::StrJoin(unsound, ", "), " is missing or damaged",
                 absl::c_any_of(unsound, IsSkel) ? ", so the DSP cannot load its skel (skel_load_failed)" : "",
                 ": the farm pushes it again; if this comes back, find what changes /data/local/tmp/hexforge");
}

Finding CheckDisk(const Adb& adb, std::stop_token stop) {
  constexpr int64_t kLeastFreeBytes = 256 << 20;
  HF_ASSIGN_OR_RETURN(const int64_t bytes, ReadFreeBytes(adb, stop));
  if (bytes >= kLeastFreeBytes) return absl::StrCat(FormatBytes(bytes), " free");
  return Problem("only ", FormatBytes(bytes), " free: remove files from the device, or lower the farm's --device-disk");
}

Finding CheckFastRpc(const Adb& adb, std::stop_token stop) {
  constexpr char kLibrary[] = "/vendor/lib64/libcdsprpc.so";
  HF_ASSIGN_OR_RETURN(const std::string answer, adb.Query(absl::StrCat("[ -e ", kLibrary, " ] || echo absent"), stop));
  if (answer.empty()) return std::string(kLibrary);
  return Problem("no ", kLibrary, ", so the DSP cannot be reached (libcdsprpc_missing): install its maker's firmware");
}

Finding CheckSensors(const Adb& adb, const v1::MeasuringLimits& limits, std::stop_token stop) {
  HF_ASSIGN_OR_RETURN(const v1::DeviceReadings readings, ReadSensors(adb, stop));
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

  // `known` is empty if the server does not answer.
  void Examine(const AdbListing& listing, const std::optional<v1::Device>& known) {
    out_ << Printable(listing.serial) << "\n";
    if (!listing.Obstacle().empty()) return Say("state", Problem(listing.Obstacle()));
    const Adb adb(listing.serial);
    const absl::StatusOr<Identity> identity = ReadIdentity(adb, stop_);
    if (!identity.ok()) return Say("state", Problem(identity.status().message(), ": if that lasts, restart it"));
    Say("state", absl::StrCat(identity->product, ", ", identity->abi, ", ", identity->os_build));
    if (known) Say("standing", CheckStanding(listing.serial, *identity, *known));
    const v1::DeviceSettings settings = known.value_or(v1::Device()).settings();
    ExamineKits(adb, *identity, settings);
    Say("disk", CheckDisk(adb, stop_));
    if (identity->abi == kEmulatorAbi) return;
    Say("FastRPC", CheckFastRpc(adb, stop_));
    Say("sensors", CheckSensors(adb, settings.limits(), stop_));
  }

  bool all_passed() const { return all_passed_; }

 private:
  // The HTP's, and any other that the lab has for the device.
  void ExamineKits(const Adb& adb, const Identity& identity, const v1::DeviceSettings& settings) {
    const absl::StatusOr<v1::Soc> soc = FindSocOf(identity, settings, socs_);
    if (!soc.ok()) return Say("SoC", soc.status());
    Say("SoC", absl::StrCat(soc->name(), ", Hexagon v", soc->htp_version()));
    std::vector<KitQuery> queries = {{.abi = identity.abi, .htp_version = soc->htp_version()}};
    for (const v1::KitInfo& kit : kits_.ListFor(identity.abi, *soc)) {
      if (kit.backend() == v1::BACKEND_HTP && !kit.direct()) continue;
      queries.push_back({identity.abi, kit.backend(), soc->htp_version(), kit.direct()});
    }
    for (const KitQuery& query : queries) {
      const std::string name =
          absl::StrCat(query.direct ? "direct " : "", absl::StripPrefix(v1::Backend_Name(query.backend), "BACKEND_"));
      Say(name + " kit", CheckKit(kits_, query, *soc));
      if (const absl::StatusOr<Kit> kit = kits_.Find(query); kit.ok()) Say(name + " copy", CheckCopy(adb, *kit, stop_));
    }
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

absl::StatusOr<bool> ExamineDevices(const SocCatalogue& socs, Kits& kits,
                                    const std::optional<std::map<std::string, v1::Device>>& on_server,
                                    std::ostream& out, std::stop_token stop) {
  absl::StatusOr<std::vector<AdbListing>> listings = ListAdbDevices(stop);
  if (absl::IsNotFound(listings.status())) return absl::InvalidArgumentError("adb is not installed: install it");
  HF_RETURN_IF_ERROR(listings.status());
  std::map<std::string, v1::Device> known = on_server.value_or(std::map<std::string, v1::Device>());
  for (const auto& [serial, device] : known) {
    const auto is_it = [&](const AdbListing& listing) { return listing.serial == device.serial(); };
    const bool expected = device.settings().enrolled() && !(device.emulated() && device.soc().empty());
    if (expected && absl::c_none_of(*listings, is_it)) listings->push_back({serial, "absent"});
  }
  if (listings->empty()) {
    out << "adb lists no device: plug one in and turn on USB debugging, or run `adb connect HOST:PORT`\n";
    return false;
  }
  Doctor doctor(socs, kits, out, stop);
  for (const AdbListing& listing : *listings) {
    doctor.Examine(listing, on_server ? std::optional(known[listing.serial]) : std::nullopt);
  }
  return doctor.all_passed();
}

}  // namespace hexforge
