#include "device_farm/discovery.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/time/clock.h"
#include "common/os/log.h"
#include "common/os/status.h"
#include "common/text/printable.h"
#include "device_farm/adb/adb_device.h"
#include "device_farm/adb/sensors.h"
#include "device_farm/device/limits.h"

namespace hexforge {
namespace {

constexpr absl::Duration kProbePatience = absl::Milliseconds(500);
constexpr absl::Duration kProbeRetry = absl::Seconds(3);
constexpr absl::Duration kSilence = absl::Seconds(5);
constexpr absl::Duration kSensingInterval = absl::Seconds(5);

template <typename T>
bool IsReady(const std::shared_future<T>& future, absl::Duration patience = absl::ZeroDuration()) {
  return future.wait_for(absl::ToChronoMilliseconds(patience)) == std::future_status::ready;
}

EquippedDevice Unavailable(EquippedDevice equipped, absl::string_view reason) {
  equipped.description.set_state(v1::DEVICE_STATE_UNAVAILABLE);
  equipped.description.set_reason(Printable(reason));
  return equipped;
}

void AddKit(v1::ModelFormat format, Kit kit, EquippedDevice& equipped) {
  equipped.description.add_formats(format);
  equipped.description.set_emulated(kit.emulated);
  equipped.kits.emplace(format, std::move(kit));
}

// qnn-net-run takes what ONNX compiles to, and every other runner a .pte.
void AddFormats(v1::Device& device) {
  std::set<v1::ModelFormat> formats;
  for (const v1::KitInfo& kit : device.kits()) {
    for (const std::string& runner : kit.runners()) {
      formats.insert(runner == kNetRunRunner ? v1::MODEL_FORMAT_ONNX : v1::MODEL_FORMAT_PT2);
    }
  }
  device.mutable_formats()->Assign(formats.begin(), formats.end());
}

void OfferKits(Kits& kits, const v1::Soc& soc, EquippedDevice& equipped) {
  const std::string abi = equipped.description.abi();
  for (const v1::KitInfo& kit : kits.ListFor(abi, soc)) *equipped.description.add_kits() = kit;
  equipped.find_kit = [&kits, abi, htp_version = soc.htp_version()](v1::Backend backend, bool direct,
                                                                    const std::string& runner) {
    return kits.Find({abi, backend, htp_version, direct, runner});
  };
}

// The emulator's own kit has no qnn_llama_runner, and Python stands in for it.
void OfferLlamaRunner(const Kit& python, EquippedDevice& equipped) {
  for (v1::KitInfo& kit : *equipped.description.mutable_kits()) kit.add_runners(kLlamaRunner);
  equipped.find_kit = [python, others = equipped.find_kit](v1::Backend backend, bool direct,
                                                           const std::string& runner) {
    return runner == kLlamaRunner ? python : others(backend, direct, runner);
  };
}

}  // namespace

Discovery::Discovery(Options options) : options_(std::move(options)), kits_(options_.toolchain, options_.kits) {}

std::vector<v1::Device> Discovery::Scan(const Settings& settings, const std::set<std::string>& busy,
                                        std::stop_token stop) {
  const absl::MutexLock lock(&mutex_);
  {
    const absl::MutexLock known_lock(&known_mutex_);
    settings_ = settings;
  }
  std::map<std::string, v1::Device> by_serial;
  const std::vector<AdbListing> listings = List(stop);
  RenewProbes(listings, stop);
  for (const AdbListing& listing : listings) {
    const auto [device, is_new] = by_serial.emplace(Printable(listing.serial), Describe(listing));
    if (is_new) continue;
    device->second =
        Unavailable(Named(listing.serial), "several devices have this serial: attach one at a time").description;
  }
  for (auto& [serial, device] : by_serial) Sense(device, busy.contains(serial), stop);
  for (const auto& [serial, its_settings] : settings) {
    if (options_.adb && !busy.contains(serial))
      recovery_.ReviveIfDue(serial, its_settings, LinkOf(serial, listings), stop);
  }
  if (options_.emulator) by_serial[kEmulatorSerial] = EquipEmulator().description;
  std::vector<v1::Device> devices;
  for (auto& [serial, device] : by_serial) devices.push_back(std::move(device));
  return devices;
}

void Discovery::AskAgain(const std::string& serial) {
  const absl::MutexLock lock(&mutex_);
  if (const auto probe = probes_.find(serial); probe != probes_.end()) probe->second.doubted = true;
}

absl::StatusOr<EquippedDevice> Discovery::Equip(const std::string& serial, std::stop_token stop) {
  EquippedDevice equipped;
  if (options_.emulator && serial == kEmulatorSerial) {
    equipped = EquipEmulator();
    equipped.device = MakeLocalDevice(*options_.emulator);
  } else {
    HF_ASSIGN_OR_RETURN(const Identity identity, Identify(serial, stop));
    equipped = EquipAdbDevice(serial, identity);
    equipped.device = MakeAdbDevice(Adb(serial), identity, options_.device_disk_bytes);
  }
  if (equipped.description.state() != v1::DEVICE_STATE_IDLE)
    return absl::FailedPreconditionError(equipped.description.reason());
  return equipped;
}

absl::StatusOr<Identity> Discovery::Identify(const std::string& serial, std::stop_token stop) {
  {
    const absl::MutexLock lock(&known_mutex_);
    if (const auto known = identities_.find(serial); known != identities_.end()) return known->second;
  }
  return ReadIdentity(Adb(serial), stop);
}

std::vector<AdbListing> Discovery::List(std::stop_token stop) {
  if (!options_.adb) return {};
  absl::StatusOr<std::vector<AdbListing>> listings = ListAdbDevices(stop);
  if (!listings.ok() && listings.status() != adb_status_ && !stop.stop_requested()) {
    LogWarning("no phones: ", absl::IsNotFound(listings.status()) ? "adb is not installed; install it, or pass --no-adb"
                                                                  : listings.status().message());
  }
  adb_status_ = listings.status();
  return std::move(listings).value_or(std::vector<AdbListing>());
}

void Discovery::RenewProbes(const std::vector<AdbListing>& listings, std::stop_token stop) {
  std::erase_if(probes_, [&](const auto& entry) {
    const Probe& probe = entry.second;
    // Dropping a probe would wait for it.
    if (!IsReady(probe.identity) || (probe.sensing.valid() && !IsReady(probe.sensing))) return false;
    const bool due = !probe.identity.get().ok() && absl::Now() > probe.start + kProbeRetry;
    if (!due && !probe.doubted && absl::c_linear_search(listings, probe.listing)) return false;
    const absl::MutexLock lock(&known_mutex_);
    identities_.erase(entry.first);
    return true;
  });
  for (const AdbListing& listing : listings) {
    if (!listing.Obstacle().empty() || probes_.contains(listing.serial)) continue;
    probes_[listing.serial] = {.listing = listing,
                               .start = absl::Now(),
                               .identity = std::async(std::launch::async, ReadIdentity, Adb(listing.serial), stop)};
  }
}

v1::Device Discovery::Describe(const AdbListing& listing) {
  const auto unavailable = [&](absl::string_view reason) {
    return Unavailable(Named(listing.serial), reason).description;
  };
  if (const std::string obstacle = listing.Obstacle(); !obstacle.empty()) return unavailable(obstacle);
  const Probe& probe = probes_.at(listing.serial);
  if (!IsReady(probe.identity, probe.start + kProbePatience - absl::Now())) {
    return unavailable("it has not answered yet: if that lasts, restart it");
  }
  const absl::StatusOr<Identity>& identity = probe.identity.get();
  if (!identity.ok()) {
    return unavailable(
        absl::StrCat("it does not say what it is (", identity.status().message(), "): if that lasts, restart it"));
  }
  {
    const absl::MutexLock lock(&known_mutex_);
    identities_[listing.serial] = *identity;
  }
  return EquipAdbDevice(listing.serial, *identity).description;
}

void Discovery::Sense(v1::Device& device, bool busy, std::stop_token stop) {
  const auto found = probes_.find(device.serial());
  if (found == probes_.end() || device.state() != v1::DEVICE_STATE_IDLE || device.emulated()) return;
  Probe& probe = found->second;
  // A question during a step would disturb its measurement.
  if (!probe.sensing.valid() && !busy && absl::Now() > probe.sensing_start + kSensingInterval) {
    probe.sensing_start = absl::Now();
    probe.sensing = std::async(std::launch::async, ReadSensors, Adb(device.serial()), stop);
  }
  // A device's first readings are worth a short wait: without them it would be taken for cool.
  if (probe.sensing.valid() && IsReady(probe.sensing, probe.start + 2 * kProbePatience - absl::Now())) {
    probe.doubted = probe.doubted || !probe.sensing.get().ok();
    probe.readings = probe.sensing.get().value_or(probe.readings);
    probe.sensing = {};
  }
  *device.mutable_readings() = probe.readings;
  device.set_unfit_to_measure(WhyUnfitToMeasure(probe.readings, device.settings().limits()));
}

Recovery::Link Discovery::LinkOf(const std::string& serial, const std::vector<AdbListing>& listings) const {
  const auto listing = absl::c_find_if(listings, [&](const AdbListing& each) { return each.serial == serial; });
  if (listing == listings.end()) return Recovery::Link::kAbsent;
  if (listing->state == "offline") return Recovery::Link::kOffline;
  const auto probe = probes_.find(serial);
  const bool silent =
      probe != probes_.end() && !IsReady(probe->second.identity) && absl::Now() > probe->second.start + kSilence;
  return silent ? Recovery::Link::kSilent : Recovery::Link::kSound;
}

EquippedDevice Discovery::Named(const std::string& serial) const {
  EquippedDevice equipped;
  equipped.description.set_serial(Printable(serial));
  equipped.description.set_state(v1::DEVICE_STATE_IDLE);
  for (auto [label, end] = options_.labels.equal_range(serial); label != end; ++label) {
    equipped.description.add_labels(label->second);
  }
  const absl::MutexLock lock(&known_mutex_);
  if (const auto settings = settings_.find(serial); settings != settings_.end()) {
    *equipped.description.mutable_settings() = settings->second;
  }
  return equipped;
}

EquippedDevice Discovery::EquipEmulator() {
  EquippedDevice equipped = Named(kEmulatorSerial);
  equipped.description.set_abi(kEmulatorAbi);
  equipped.description.set_product("Qualcomm's HTP emulator");
  equipped.description.set_emulated(true);
  equipped.description.set_memory_bytes(options_.emulator->memory_bytes);
  // One emulator serves every Hexagon version.
  OfferKits(kits_, v1::Soc(), equipped);
  const absl::StatusOr<Kit> pte = kits_.Find({.abi = kEmulatorAbi});
  if (pte.ok()) AddKit(v1::MODEL_FORMAT_PT2, *pte, equipped);
  if (const absl::StatusOr<Kit> onnx = kits_.ForOnnx(); onnx.ok()) AddKit(v1::MODEL_FORMAT_ONNX, *onnx, equipped);
  if (const absl::StatusOr<Kit> llm = kits_.ForLanguageModels(); llm.ok()) OfferLlamaRunner(*llm, equipped);
  if (equipped.kits.empty()) return Unavailable(std::move(equipped), pte.status().message());
  return equipped;
}

EquippedDevice Discovery::EquipAdbDevice(const std::string& serial, const Identity& identity) {
  EquippedDevice equipped = Named(serial);
  v1::Device& device = equipped.description;
  device.set_abi(identity.abi);
  device.set_emulated(identity.abi == kEmulatorAbi);
  device.set_product(identity.product);
  device.set_os_build(identity.os_build);
  device.set_memory_bytes(identity.memory_bytes);
  const absl::StatusOr<v1::Soc> soc = FindSocOf(identity, device.settings(), options_.socs);
  if (soc.ok()) device.set_soc(soc->name());
  if (!device.emulated() && !device.settings().enrolled()) {
    device.set_state(v1::DEVICE_STATE_UNENROLLED);
    device.set_reason(HowToEnroll(device.serial()));
    return equipped;
  }
  if (!soc.ok()) return Unavailable(std::move(equipped), soc.status().message());
  if (device.emulated() && !identity.has_glibc) {
    return Unavailable(std::move(equipped), "no kit: Qualcomm's x86 emulator needs glibc: use the built-in emulator");
  }
  OfferKits(kits_, *soc, equipped);
  absl::StatusOr<Kit> usual = kits_.Find({.abi = identity.abi, .htp_version = soc->htp_version()});
  if (!usual.ok() && device.kits().empty()) return Unavailable(std::move(equipped), usual.status().message());
  if (usual.ok()) equipped.kits.emplace(v1::MODEL_FORMAT_PT2, *std::move(usual));
  AddFormats(device);
  return equipped;
}

}  // namespace hexforge
