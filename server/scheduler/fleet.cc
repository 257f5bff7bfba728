#include "server/scheduler/fleet.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/text/units.h"
#include "common/text/version.h"
#include "server/scheduler/devices.h"

namespace hexforge {
namespace {

bool ServesAll(const v1::Worker& worker, const records::Needs& needs) {
  return !worker.toolchains().empty() && Serves(worker, needs.pool()) &&
         absl::c_all_of(needs.worker().more_socs(), [&](const std::string& soc) { return Serves(worker, soc); });
}

bool IsSelected(const v1::Device& device, const std::string& selector) {
  return selector.empty() || device.serial() == selector || absl::c_linear_search(device.labels(), selector);
}

// All but its health and what it runs.
bool Fits(const v1::Device& device, const records::Needs& needs) {
  return Serves(device, needs.pool()) && IsSelected(device, needs.device().selector()) &&
         (!needs.device().has_emulated() || needs.device().emulated() == device.emulated());
}

bool IsPhoneFor(const v1::Device& device, const std::string& soc, v1::ModelFormat format) {
  return !device.emulated() && device.soc() == soc && absl::c_linear_search(device.formats(), format);
}

// Of one that was enrolled but never seen with its kits, the formats are not known.
bool MayHaveRun(const v1::Device& absent, v1::ModelFormat format) {
  return absent.formats().empty() || absl::c_linear_search(absent.formats(), format);
}

v1::Backend OrHtp(v1::Backend backend) { return backend == v1::BACKEND_UNSPECIFIED ? v1::BACKEND_HTP : backend; }

std::string WhatKitsLack(const v1::Device& device, const records::DeviceNeeds& needs) {
  const std::string name = absl::StrCat(
      needs.direct() ? "direct " : "", absl::StripPrefix(v1::Backend_Name(OrHtp(needs.backend())), "BACKEND_"), " kit");
  std::string lack = absl::StrCat("has no ", name);
  for (const v1::KitInfo& kit : device.kits()) {
    if (OrHtp(kit.backend()) != OrHtp(needs.backend()) || kit.direct() != needs.direct()) continue;
    if (!needs.runner().empty() && !absl::c_linear_search(kit.runners(), needs.runner())) {
      lack = absl::StrCat("has no ", needs.runner(), " in its ", name);
    } else if (!kit.qnn_version().empty() && IsOlderVersion(kit.qnn_version(), needs.least_qnn_version())) {
      lack = absl::StrCat("has QNN ", kit.qnn_version(), " in its ", name, ", but the binary needs ",
                          needs.least_qnn_version());
    } else {
      return "";
    }
  }
  return lack;
}

}  // namespace

StoredWorker FindWorker(Transaction& tx, const std::string& id) {
  const Row row = tx.First("SELECT record, presence FROM workers WHERE id = ?", {id}).value_or(Row(2));
  return {tx.Parse<v1::Worker>(row[0]), row[1].bytes};
}

std::vector<StoredWorker> UnreplacedWorkers(Transaction& tx) {
  std::vector<StoredWorker> workers;
  for (const Row& row : tx.Run("SELECT record, presence FROM workers WHERE presence <> 'replaced'")) {
    workers.push_back({tx.Parse<v1::Worker>(row[0]), row[1].bytes});
  }
  return workers;
}

void SaveWorker(Transaction& tx, const v1::Worker& worker) {
  tx.Run(
      "INSERT INTO workers (id, name, presence, seen, record) VALUES (?, ?, 'live', ?, ?) "
      "ON CONFLICT (id) DO UPDATE SET presence = 'live', seen = excluded.seen, record = excluded.record",
      {worker.id(), worker.name(), tx.Now(), worker});
}

void SetPresence(Transaction& tx, const std::string& id, const std::string& presence) {
  tx.Run("UPDATE workers SET presence = ? WHERE id = ?", {presence, id});
}

void TakeLiveWorkersAsHeard(Transaction& tx) {
  tx.Run("UPDATE workers SET seen = ? WHERE presence = 'live'", {tx.Now()});
}

std::vector<std::string> SweepWorkers(Transaction& tx, absl::Time heard_before) {
  tx.Run("DELETE FROM workers WHERE presence <> 'live' AND seen < ?", {tx.Now() - absl::Hours(24)});
  return tx.Texts("SELECT id FROM workers WHERE presence = 'live' AND seen < ?", {heard_before});
}

bool Serves(const v1::Worker& worker, const std::string& soc) {
  return soc.empty() || worker.socs().empty() || absl::c_linear_search(worker.socs(), soc);
}

bool Serves(const v1::Device& device, const std::string& soc) {
  return device.soc() == soc || (device.soc().empty() && device.emulated());
}

bool HasToolchain(const v1::Worker& worker, const std::string& fingerprint) {
  return absl::c_any_of(worker.toolchains(), [&](const v1::Toolchain& t) { return t.fingerprint() == fingerprint; });
}

bool IsUsable(const v1::Device& device) {
  return device.state() == v1::DEVICE_STATE_IDLE || device.state() == v1::DEVICE_STATE_BUSY;
}

std::string WhatDeviceLacks(const v1::Device& device, const records::DeviceNeeds& needs) {
  if (std::string lack = WhatKitsLack(device, needs); !lack.empty()) return lack;
  if (!absl::c_linear_search(device.formats(), needs.format())) return "does not run this kind of binary";
  if (device.memory_bytes() == 0 || device.memory_bytes() >= needs.memory_bytes()) return "";
  return absl::StrCat("has ", FormatBytes(device.memory_bytes()), " of memory, but the step needs ",
                      FormatBytes(needs.memory_bytes()));
}

std::string Runner::Name() const {
  return device == nullptr ? worker->name() : absl::StrCat(worker->name(), "/", device->serial());
}

bool Runner::CanRun(const records::Needs& needs) const {
  if (device != nullptr) {
    return needs.has_device() && IsUsable(*device) && Fits(*device, needs) &&
           WhatDeviceLacks(*device, needs.device()).empty();
  }
  return needs.has_worker() && ServesAll(*worker, needs) && HasToolchain(*worker, needs.worker().fingerprint()) &&
         worker->step_memory_bytes() >= needs.worker().memory_bytes();
}

std::string Runner::WhyNotNow(const records::Needs& needs, const std::string& submitter) const {
  if (worker->draining()) return absl::StrCat(worker->name(), " is shutting down");
  if (device == nullptr) return "";
  const v1::DeviceSettings& settings = device->settings();
  if (settings.has_reservation() && settings.reservation().submitter() != submitter) {
    return absl::StrCat("device ", device->serial(), " is ", DescribeReservation(settings.reservation()));
  }
  if (!needs.device().measures() || device->unfit_to_measure().empty()) return "";
  return absl::StrCat("device ", device->serial(), " cannot measure yet: ", device->unfit_to_measure());
}

Fleet::Fleet(Transaction& tx, absl::Time heard_since)
    : workers_(tx.Records<v1::Worker>(
          "SELECT record FROM workers WHERE presence = 'live' OR (presence = 'gone' AND seen >= ?) ORDER BY name",
          {heard_since})) {
  DeviceRecords records = LoadDeviceRecords(tx);
  for (v1::Worker& worker : workers_) {
    for (v1::Device& device : *worker.mutable_devices()) {
      const auto record = records.try_emplace({worker.name(), device.serial()}).first;
      const bool identified = IsIdentified(device);
      ApplyDeviceRecord(record->second, device);
      devices_.push_back({&worker, &device});
      record->second.set_reason(device.reason());
      *record->second.mutable_labels() = device.labels();
      if (identified || device.emulated()) records.erase(record);
    }
  }
  for (auto& [key, phone] : records) {
    if (phone.settings().enrolled() && !phone.settings().soc().empty()) phone.set_soc(phone.settings().soc());
    if (phone.soc().empty() || phone.emulated()) continue;
    phone.mutable_labels()->MergeFrom(phone.settings().labels());
    const auto is_its_farm = [farm = phone.farm()](const v1::Worker& worker) { return worker.name() == farm; };
    if (phone.reason().empty())
      phone.set_reason(absl::c_any_of(workers_, is_its_farm) ? "not attached" : "its farm has stopped");
    absent_.push_back(std::move(phone));
  }
}

std::optional<Runner> Fleet::Find(const std::string& worker_id, const std::string& device) const {
  for (const Runner& runner : devices_) {
    if (runner.worker->id() == worker_id && runner.device->serial() == device) return runner;
  }
  for (const v1::Worker& worker : workers_) {
    if (worker.id() == worker_id && device.empty()) return Runner{&worker};
  }
  return std::nullopt;
}

std::vector<Runner> Fleet::Able(const records::Needs& needs) const {
  std::vector<Runner> able = devices_;
  for (const v1::Worker& worker : workers_) able.push_back({&worker});
  std::erase_if(able, [&](const Runner& runner) { return !runner.CanRun(needs); });
  return able;
}

bool Fleet::HasUsableHardware(const std::string& soc, v1::ModelFormat format) const {
  return absl::c_any_of(
      devices_, [&](const Runner& one) { return IsUsable(*one.device) && IsPhoneFor(*one.device, soc, format); });
}

bool Fleet::HasHardware(const std::string& soc, v1::ModelFormat format) const {
  const auto runs_it = [&](const Runner& runner) { return IsPhoneFor(*runner.device, soc, format); };
  const auto ran_it = [&](const v1::Device& phone) { return phone.soc() == soc && MayHaveRun(phone, format); };
  return absl::c_any_of(devices_, runs_it) || absl::c_any_of(absent_, ran_it);
}

bool Fleet::Offers(const std::string& fingerprint, const std::string& soc) const {
  return absl::c_any_of(workers_, [&](const v1::Worker& worker) {
    return !worker.draining() && Serves(worker, soc) && HasToolchain(worker, fingerprint);
  });
}

std::string Fleet::WhyNobodyCan(const records::Needs& needs) const {
  return needs.has_device() ? WhyNoDeviceCan(needs) : WhyNoWorkerCan(needs);
}

std::string Fleet::WhyNoWorkerCan(const records::Needs& needs) const {
  std::string socs = needs.pool();
  for (const std::string& soc : needs.worker().more_socs()) absl::StrAppend(&socs, " and ", soc);
  bool served = false;
  bool equipped = false;
  std::string other;
  for (const v1::Worker& worker : workers_) {
    if (!ServesAll(worker, needs)) continue;
    served = true;
    equipped = equipped || HasToolchain(worker, needs.worker().fingerprint());
    for (const v1::Toolchain& toolchain : worker.toolchains()) {
      if (toolchain.name() != needs.worker().toolchain()) other = std::max(other, toolchain.name());
    }
  }
  if (!served) return socs.empty() ? "no worker is connected" : absl::StrCat("no worker serves ", socs);
  const std::string who = socs.empty() ? "no worker" : absl::StrCat("no worker for ", socs);
  if (!equipped) {
    return absl::StrCat(who, " has the toolchain ", needs.worker().toolchain(), ": start one that has it",
                        other.empty() ? ""
                                      : absl::StrCat(", or submit again with `--toolchain ", other,
                                                     "` or after `hexforge toolchains --default ", other, "`"));
  }
  return absl::StrCat(who, " gives a step the ", FormatBytes(needs.worker().memory_bytes()), " that this one needs");
}

std::string Fleet::WhyNoDeviceCan(const records::Needs& needs) const {
  const std::string& selector = needs.device().selector();
  for (const v1::Device& phone : absent_) {
    if (!Fits(phone, needs) || !MayHaveRun(phone, needs.device().format())) continue;
    return absl::StrCat("device ", phone.serial(), " is unavailable: ", phone.reason(),
                        "; to go on without it, submit again with `--on emulator`",
                        selector.empty()
                            ? absl::StrCat(" or after `hexforge device forget ", phone.farm(), "/", phone.serial(), "`")
                            : "");
  }
  for (const Runner& runner : devices_) {
    const v1::Device& device = *runner.device;
    // A device that is offline may not have told its SoC.
    if (!Fits(device, needs) && device.serial() != selector) continue;
    if (!IsUsable(device)) return absl::StrCat("device ", device.serial(), " is unavailable: ", device.reason());
    if (!Serves(device, needs.pool())) return absl::StrCat("device ", device.serial(), " is a ", device.soc());
    return absl::StrCat("device ", device.serial(), " ", WhatDeviceLacks(device, needs.device()));
  }
  if (!selector.empty()) return absl::StrCat("no ", needs.pool(), " device has the serial or label '", selector, "'");
  return absl::StrCat("no farm has ", needs.device().emulated() ? "an emulator" : "hardware", " for ", needs.pool());
}

}  // namespace hexforge
