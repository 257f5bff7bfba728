#include "device_farm/discovery.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/time/clock.h"
#include "common/os/log.h"
#include "common/os/status.h"
#include "common/qnn/models/source_format.h"
#include "common/text/printable.h"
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

v1::Device Unavailable(v1::Device device, absl::string_view reason) {
  device.set_state(v1::DEVICE_STATE_UNAVAILABLE);
  device.set_reason(Printable(reason));
  return device;
}

bool HasRunner(const v1::Device& device, const Runtime& runtime) {
  for (const RunnerProgram* runner :
       {runtime.runner, runtime.stand_in, runtime.in_direct_mode, runtime.for_language_models}) {
    const auto has_it = [&](const v1::KitInfo& kit) { return absl::c_linear_search(kit.runners(), runner->name); };
    if (runner != nullptr && absl::c_any_of(device.kits(), has_it)) return true;
  }
  return false;
}

// On the built-in emulator, the toolchain's Python stands in for runners that its kit lacks.
void OfferKits(Kits& kits, const v1::Soc& soc, bool built_in, EquippedDevice& equipped) {
  v1::Device& device = equipped.description;
  for (const v1::KitInfo& kit : kits.ListFor(device.abi(), soc)) *device.add_kits() = kit;
  equipped.find_kit = [&kits, built_in, abi = device.abi(), htp_version = soc.htp_version()](
                          v1::Backend backend, bool direct, const RunnerProgram& runner) {
    if (built_in && runner.python_module != nullptr) return kits.InPython(runner.python_module);
    return kits.Find({abi, backend, htp_version, direct, runner.name});
  };
  const auto in_python = [&](const RunnerProgram* runner) {
    return built_in && runner != nullptr && runner->python_module != nullptr &&
           kits.InPython(runner->python_module).ok();
  };
  for (const SourceFormat* format : SourceFormats()) {
    if (HasRunner(device, RuntimeOf(format->runtime))) device.add_formats(format->id);
  }
  if (const RunnerProgram* runner = RuntimeOf(kLanguageModelFormat).for_language_models; in_python(runner)) {
    for (v1::KitInfo& kit : *device.mutable_kits()) kit.add_runners(runner->name);
  }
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
  const std::vector<Listing> listings = List(stop);
  RenewProbes(listings, stop);
  for (const Listing& listing : listings) {
    const auto [device, is_new] = by_serial.emplace(Printable(listing.serial), Describe(listing));
    if (!is_new)
      device->second = Unavailable(Named(listing.serial), "several devices have this serial: attach one at a time");
  }
  for (auto& [serial, device] : by_serial) Sense(device, busy.contains(serial), stop);
  for (const auto& [serial, its_settings] : settings) {
    if (!busy.contains(serial))
      recovery_.AfterScan(serial, its_settings, LinkOf(serial, listings), CuresFor(serial, stop));
  }
  std::vector<v1::Device> devices;
  for (auto& [serial, device] : by_serial) devices.push_back(std::move(device));
  return devices;
}

void Discovery::AfterStep(const std::string& serial, const v1::DeviceSettings& settings, const v1::Diagnosis& failure,
                          std::stop_token stop) {
  recovery_.AfterStep(serial, settings, failure, CuresFor(serial, stop));
  if (failure.fault() != v1::FAULT_MACHINE) return;
  const absl::MutexLock lock(&mutex_);
  if (const auto probe = probes_.find(serial); probe != probes_.end()) probe->second.ask_again = true;
}

absl::StatusOr<EquippedDevice> Discovery::Equip(const std::string& serial, std::stop_token stop) {
  const auto [transport, last] = Find(serial);
  if (transport == nullptr) return absl::UnavailableError("it is not attached");
  HF_ASSIGN_OR_RETURN(const Identity identity, last ? *last : transport->Identify(serial, stop));
  EquippedDevice equipped = EquipAs(serial, identity);
  if (equipped.description.state() != v1::DEVICE_STATE_IDLE)
    return absl::FailedPreconditionError(equipped.description.reason());
  equipped.device = transport->Open(serial, identity);
  return equipped;
}

int Discovery::StepsAtOnce(const std::string& serial) const {
  const Transport* transport = Find(serial).transport;
  return transport == nullptr ? 1 : transport->StepsAtOnce();
}

Discovery::Known Discovery::Find(const std::string& serial) const {
  const absl::MutexLock lock(&known_mutex_);
  const auto known = known_.find(serial);
  return known == known_.end() ? Known() : known->second;
}

Recovery::Apply Discovery::CuresFor(const std::string& serial, std::stop_token stop) const {
  // A device that was never listed may be any transport's.
  return [&all = options_.transports, own = Find(serial).transport, serial, stop](Cure cure) {
    for (const auto& transport : all) {
      if (own == nullptr || own == transport.get()) transport->Recover(serial, cure, stop);
    }
  };
}

std::vector<Listing> Discovery::List(std::stop_token stop) {
  std::vector<Listing> all;
  for (const auto& transport : options_.transports) {
    const absl::StatusOr<std::vector<Listing>> listings = transport->List(stop);
    const absl::Status& status = listings.status();
    if (std::exchange(statuses_[transport.get()], status) != status && !status.ok() && !stop.stop_requested()) {
      LogWarning("no phones: ", status.message(),
                 absl::IsNotFound(status) ? "; install it, or pass --no-" + transport->Name() : "");
    }
    const absl::MutexLock lock(&known_mutex_);
    for (const Listing& listing : listings.value_or(std::vector<Listing>())) {
      all.push_back(listing);
      known_[listing.serial].transport = transport.get();
    }
  }
  return all;
}

void Discovery::RenewProbes(const std::vector<Listing>& listings, std::stop_token stop) {
  std::erase_if(probes_, [&](const auto& entry) {
    const Probe& probe = entry.second;
    // Dropping a probe would wait for it.
    if (!IsReady(probe.identity) || (probe.sensing.valid() && !IsReady(probe.sensing))) return false;
    const bool due = !probe.identity.get().ok() && absl::Now() > probe.start + kProbeRetry;
    if (!due && !probe.ask_again && absl::c_linear_search(listings, probe.listing)) return false;
    const absl::MutexLock lock(&known_mutex_);
    known_[entry.first].identity.reset();
    return true;
  });
  for (const Listing& listing : listings) {
    if (!listing.obstacle.empty() || probes_.contains(listing.serial)) continue;
    Transport* transport = Find(listing.serial).transport;
    const Probe& probe = probes_[listing.serial] = {
        .listing = listing,
        .start = absl::Now(),
        .identity = std::async(std::launch::async, &Transport::Identify, transport, listing.serial, stop)};
    // A busy host is no reason to withhold its emulator.
    if (transport->IsBuiltIn()) probe.identity.wait();
  }
}

v1::Device Discovery::Describe(const Listing& listing) {
  const auto unavailable = [&](absl::string_view reason) { return Unavailable(Named(listing.serial), reason); };
  if (!listing.obstacle.empty()) return unavailable(listing.obstacle);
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
    known_[listing.serial].identity = *identity;
  }
  return EquipAs(listing.serial, *identity).description;
}

void Discovery::Sense(v1::Device& device, bool busy, std::stop_token stop) {
  const auto found = probes_.find(device.serial());
  if (found == probes_.end() || device.state() != v1::DEVICE_STATE_IDLE || device.emulated()) return;
  Probe& probe = found->second;
  // A question during a step would disturb its measurement.
  if (!probe.sensing.valid() && !busy && absl::Now() > probe.sensing_start + kSensingInterval) {
    probe.sensing_start = absl::Now();
    std::unique_ptr<Device> opened = Find(device.serial()).transport->Open(device.serial(), *probe.identity.get());
    probe.sensing = std::async(std::launch::async, &Device::ReadSensors, std::move(opened), stop);
  }
  // A device's first readings are worth a short wait: without them it would be taken for cool.
  if (probe.sensing.valid() && IsReady(probe.sensing, probe.start + 2 * kProbePatience - absl::Now())) {
    probe.ask_again = probe.ask_again || !probe.sensing.get().ok();
    probe.readings = probe.sensing.get().value_or(probe.readings);
    probe.sensing = {};
  }
  *device.mutable_readings() = probe.readings;
  device.set_unfit_to_measure(WhyUnfitToMeasure(probe.readings, device.settings().limits()));
}

Recovery::Link Discovery::LinkOf(const std::string& serial, const std::vector<Listing>& listings) const {
  const auto listing = absl::c_find_if(listings, [&](const Listing& each) { return each.serial == serial; });
  if (listing == listings.end()) return Recovery::Link::kAbsent;
  if (listing->offline) return Recovery::Link::kOffline;
  const auto probe = probes_.find(serial);
  const bool silent =
      probe != probes_.end() && !IsReady(probe->second.identity) && absl::Now() > probe->second.start + kSilence;
  return silent ? Recovery::Link::kSilent : Recovery::Link::kSound;
}

v1::Device Discovery::Named(const std::string& serial) const {
  v1::Device device;
  device.set_serial(Printable(serial));
  device.set_state(v1::DEVICE_STATE_IDLE);
  for (auto [label, end] = options_.labels.equal_range(serial); label != end; ++label) device.add_labels(label->second);
  const absl::MutexLock lock(&known_mutex_);
  if (const auto found = settings_.find(serial); found != settings_.end()) *device.mutable_settings() = found->second;
  return device;
}

EquippedDevice Discovery::EquipAs(const std::string& serial, const Identity& identity) {
  const bool built_in = Find(serial).transport->IsBuiltIn();
  EquippedDevice equipped{Named(serial)};
  v1::Device& device = equipped.description;
  device.set_abi(identity.abi);
  device.set_emulated(identity.abi == kEmulatorAbi);
  device.set_product(identity.product);
  device.set_os_build(identity.os_build);
  device.set_memory_bytes(identity.memory_bytes);
  const absl::StatusOr<v1::Soc> soc = built_in ? v1::Soc() : FindSocOf(identity, device.settings(), options_.socs);
  if (soc.ok()) device.set_soc(soc->name());
  if (!device.emulated() && !device.settings().enrolled()) {
    device.set_state(v1::DEVICE_STATE_UNENROLLED);
    device.set_reason(HowToEnroll(device.serial()));
    return equipped;
  }
  if (!soc.ok()) return {Unavailable(device, soc.status().message())};
  if (device.emulated() && !identity.has_glibc) {
    return {Unavailable(device, "no kit: Qualcomm's x86 emulator needs glibc: use the built-in emulator")};
  }
  OfferKits(kits_, *soc, built_in, equipped);
  if (!device.formats().empty()) return equipped;
  const KitQuery wanted = kits_.WithRunnerAtHand({.abi = identity.abi, .htp_version = soc->htp_version()});
  return {Unavailable(device, kits_.Find(wanted).status().message())};
}

}  // namespace hexforge
