#include "server/scheduler/devices.h"

#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/os/status.h"
#include "common/text/printable.h"
#include "common/text/suggest.h"
#include "common/text/units.h"
#include "server/scheduler/fleet.h"
#include "server/scheduler/inventory.h"
#include "server/scheduler/steps.h"

namespace hexforge {
namespace {

void DropExpiredReservation(v1::Device& record, absl::Time now) {
  if (record.settings().has_reservation() && FromProto(record.settings().reservation().expire_time()) <= now) {
    record.mutable_settings()->clear_reservation();
  }
}

bool IsBlank(const v1::Device& record) {
  return record.soc().empty() && record.settings().ByteSizeLong() + record.health().ByteSizeLong() == 0;
}

absl::StatusOr<v1::Device> FindListed(Transaction& tx, const std::string& name) {
  const v1::ListDevicesResponse listed = ListDevices(tx);
  std::vector<v1::Device> found;
  std::vector<std::string> serials;
  for (const v1::Device& device : listed.devices()) {
    if (absl::StrCat(device.farm(), "/", device.serial()) == name) return device;
    if (device.serial() == name) found.push_back(device);
    serials.push_back(device.serial());
  }
  // A phone that has moved is still listed under its last farm.
  const auto is_gone = [](const v1::Device& device) { return device.state() == v1::DEVICE_STATE_GONE; };
  if (!absl::c_all_of(found, is_gone)) std::erase_if(found, is_gone);
  if (found.size() == 1) return found[0];
  if (!found.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("several farms have a device '", name, "': name one, such as ", found[0].farm(), "/", name));
  }
  const std::vector<std::string> near = NearestChoices(Printable(name, 200), serials);
  return absl::NotFoundError(
      absl::StrCat("no farm lists a device '", Printable(name, 200), "'",
                   near.empty() ? "" : absl::StrCat(" (did you mean ", absl::StrJoin(near, " or "), "?)"),
                   "; see hexforge devices"));
}

absl::Status CheckWord(absl::string_view what, const std::string& text) {
  if (!text.empty() && Printable(text, 100) == text) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(what, " must be 1 to 100 bytes of printable text"));
}

absl::Status ChangeLabels(const v1::UpdateDeviceRequest& request, v1::DeviceSettings& settings) {
  constexpr int kMostLabels = 32;
  auto& labels = *settings.mutable_labels();
  for (const std::string& label : request.remove_labels()) {
    const auto kept = absl::c_find(labels, label);
    if (kept == labels.end()) {
      return absl::InvalidArgumentError(absl::StrCat("it has no label '", Printable(label, 100),
                                                     "' to remove; one from its farm's --label is removed there"));
    }
    labels.erase(kept);
  }
  for (const std::string& label : request.add_labels()) {
    HF_RETURN_IF_ERROR(CheckWord("a label", label));
    if (absl::EqualsIgnoreCase(label, "hardware") || absl::EqualsIgnoreCase(label, "emulator")) {
      return absl::InvalidArgumentError(absl::StrCat("`--on ", label, "` has a meaning already: choose another label"));
    }
    if (!absl::c_linear_search(labels, label)) settings.add_labels(label);
    if (labels.size() > kMostLabels) {
      return absl::InvalidArgumentError(absl::StrCat("a device has at most ", kMostLabels, " labels"));
    }
  }
  return absl::OkStatus();
}

absl::Status ChangeLimits(const v1::MeasuringLimits& limits, v1::DeviceSettings& settings) {
  const auto check = [](absl::string_view what, double value, int most) {
    if (value >= 0 && value <= most) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat(what, " must be from 0 to ", most));
  };
  HF_RETURN_IF_ERROR(check("the least battery level", limits.min_battery_percent(), 100));
  HF_RETURN_IF_ERROR(check("the highest battery temperature, in Celsius,", limits.max_battery_celsius(), 80));
  HF_RETURN_IF_ERROR(check("the highest thermal status", limits.max_thermal_status(), 6));
  if (limits.ByteSizeLong() > 0) settings.mutable_limits()->MergeFrom(limits);
  return absl::OkStatus();
}

absl::Status Reserve(const v1::UpdateDeviceRequest& request, absl::Time now, v1::DeviceSettings& settings) {
  HF_RETURN_IF_ERROR(CheckWord("the submitter", request.reserve_for()));
  const absl::Duration time = FromProto(request.reserve_time());
  if (time <= absl::ZeroDuration() || time > absl::Hours(30 * 24)) {
    return absl::InvalidArgumentError("a reservation must expire, within 30 days");
  }
  if (settings.has_reservation() && settings.reservation().submitter() != request.reserve_for()) {
    return absl::FailedPreconditionError(
        absl::StrCat("it is ", DescribeReservation(settings.reservation()), ": release it first"));
  }
  settings.mutable_reservation()->set_submitter(request.reserve_for());
  *settings.mutable_reservation()->mutable_expire_time() = ToProto(now + time);
  return absl::OkStatus();
}

absl::Status Change(const v1::UpdateDeviceRequest& request, const SocCatalogue& socs, absl::Time now,
                    v1::Device& record) {
  v1::DeviceSettings& settings = *record.mutable_settings();
  if (request.forget()) {
    settings.Clear();
    record.clear_soc();
    record.clear_formats();
  }
  if (request.forget() || request.release()) {
    settings.clear_drained();
    settings.clear_reservation();
    record.clear_health();
  }
  if (request.enroll()) settings.set_enrolled(true);
  if (request.drain()) settings.set_drained(true);
  if (request.has_may_reboot()) settings.set_may_reboot(request.may_reboot());
  if (request.has_soc()) settings.clear_soc();
  if (!request.soc().empty()) {
    HF_ASSIGN_OR_RETURN(const v1::Soc soc, socs.Find(request.soc()));
    settings.set_soc(soc.name());
  }
  if (!request.reserve_for().empty() || request.has_reserve_time()) HF_RETURN_IF_ERROR(Reserve(request, now, settings));
  HF_RETURN_IF_ERROR(ChangeLimits(request.limits(), settings));
  return ChangeLabels(request, settings);
}

}  // namespace

DeviceRecords LoadDeviceRecords(Transaction& tx) {
  DeviceRecords records;
  for (v1::Device& record : tx.Records<v1::Device>("SELECT record FROM devices")) {
    DropExpiredReservation(record, tx.Now());
    records[{record.farm(), record.serial()}] = record;
  }
  return records;
}

v1::Device LoadDeviceRecord(Transaction& tx, const std::string& farm, const std::string& serial) {
  v1::Device record = tx.Record<v1::Device>("SELECT record FROM devices WHERE farm = ? AND serial = ?", {farm, serial})
                          .value_or(v1::Device());
  record.set_farm(farm);
  record.set_serial(serial);
  DropExpiredReservation(record, tx.Now());
  return record;
}

void SaveDeviceRecord(Transaction& tx, const v1::Device& record) {
  tx.Run("DELETE FROM devices WHERE farm = ? AND serial = ?", {record.farm(), record.serial()});
  if (!IsBlank(record)) {
    tx.Run("INSERT INTO devices (farm, serial, record) VALUES (?, ?, ?)", {record.farm(), record.serial(), record});
  }
  tx.Notify(kQueueTopic);
}

bool IsIdentified(const v1::Device& announced) {
  return !announced.soc().empty() && announced.state() != v1::DEVICE_STATE_UNENROLLED;
}

void RememberDevice(Transaction& tx, const v1::Device& announced, v1::Device record) {
  // A farm announces the settings that it last heard.
  const bool forgotten = announced.settings().enrolled() && !record.settings().enrolled();
  if (!IsIdentified(announced) || forgotten) return;
  const std::string before = record.SerializeAsString();
  const bool was_blank = IsBlank(record);
  record.set_emulated(announced.emulated());
  record.clear_soc();
  record.clear_formats();
  if (!announced.emulated() && !announced.formats().empty()) {
    record.set_soc(announced.soc());
    *record.mutable_formats() = announced.formats();
  }
  if (record.SerializeAsString() != before && !(was_blank && IsBlank(record))) SaveDeviceRecord(tx, record);
}

void ApplyDeviceRecord(const v1::Device& record, v1::Device& device) {
  const v1::DeviceSettings& settings = record.settings();
  // A farm announces the settings that it last heard.
  const bool farm_knows_soc = settings.soc() == device.settings().soc();
  *device.mutable_settings() = settings;
  *device.mutable_health() = record.health();
  for (const std::string& label : settings.labels()) {
    if (!absl::c_linear_search(device.labels(), label)) device.add_labels(label);
  }
  const auto withhold = [&](v1::DeviceState state, std::string reason) {
    device.set_state(state);
    device.set_reason(std::move(reason));
  };
  if (device.state() == v1::DEVICE_STATE_UNENROLLED ? settings.enrolled() : IsUsable(device) && !farm_knows_soc) {
    withhold(v1::DEVICE_STATE_UNAVAILABLE, "its farm is about to hear of its settings");
  }
  if (!IsUsable(device)) return;
  if (settings.drained()) {
    withhold(v1::DEVICE_STATE_DRAINED,
             absl::StrCat("drained: `hexforge device release ", device.serial(), "` ends that"));
  } else if (record.health().quarantined() && !record.health().faults().empty()) {
    withhold(v1::DEVICE_STATE_QUARANTINED,
             absl::StrCat("quarantined after repeated faults (", record.health().faults().rbegin()->cause(),
                          "), until a known-good binary passes on it or `hexforge device release ", device.serial(),
                          "`; run `hexforge-farm doctor` on its farm"));
  }
}

std::string DescribeReservation(const v1::Reservation& reservation) {
  return absl::StrCat("reserved for ", reservation.submitter(), " until ",
                      absl::FormatTime("%F %R UTC", FromProto(reservation.expire_time()), absl::UTCTimeZone()));
}

absl::StatusOr<v1::UpdateDeviceResponse> UpdateDevice(Transaction& tx, const SocCatalogue& socs,
                                                      const v1::UpdateDeviceRequest& request) {
  HF_ASSIGN_OR_RETURN(v1::Device device, FindListed(tx, request.device()));
  if (device.emulated() && device.soc().empty() && !request.soc().empty()) {
    return absl::InvalidArgumentError("the built-in emulator stands in for every SoC");
  }
  v1::Device record = LoadDeviceRecord(tx, device.farm(), device.serial());
  HF_RETURN_IF_ERROR(Annotate(Change(request, socs, tx.Now(), record), device.serial()));
  // Jobs wait for it from now on, and not only once its farm has heard.
  if (record.settings().enrolled() && device.state() == v1::DEVICE_STATE_UNENROLLED) record.set_soc(device.soc());
  SaveDeviceRecord(tx, record);
  // One that is gone and forgotten is no longer listed.
  record.set_state(v1::DEVICE_STATE_GONE);
  v1::UpdateDeviceResponse response;
  *response.mutable_device() = FindListed(tx, absl::StrCat(device.farm(), "/", device.serial())).value_or(record);
  return response;
}

}  // namespace hexforge
