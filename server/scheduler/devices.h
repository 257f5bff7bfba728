// What the server keeps of a device, beside what its farm announces: its settings, its health, and what it last was.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "common/qnn/socs/catalogue.h"
#include "hexforge/v1/fleet_service.pb.h"
#include "server/store/database.h"

namespace hexforge {

// By farm and serial. Each has only those, its settings, its health, and what RememberDevice keeps. A reservation that
// has expired is left out.
using DeviceRecords = std::map<std::pair<std::string, std::string>, v1::Device>;

DeviceRecords LoadDeviceRecords(Transaction& tx);
// A blank one if there is none.
v1::Device LoadDeviceRecord(Transaction& tx, const std::string& farm, const std::string& serial);
void SaveDeviceRecord(Transaction& tx, const v1::Device& record);

// False for one that adb cannot ask, and for one of which its farm has not yet looked up the kits.
bool IsIdentified(const v1::Device& announced);
// Keeps the SoC and the formats of a phone that can serve, which its farm cannot tell while it is away. It saves
// `record` if that changes it.
void RememberDevice(Transaction& tx, const v1::Device& announced, v1::Device record);

// Turns a device as its farm announced it into the device as the server treats it.
void ApplyDeviceRecord(const v1::Device& record, v1::Device& device);

// "reserved for ana until 2026-03-01 14:00 UTC".
std::string DescribeReservation(const v1::Reservation& reservation);

// FleetService says what it promises.
absl::StatusOr<v1::UpdateDeviceResponse> UpdateDevice(Transaction& tx, const SocCatalogue& socs,
                                                      const v1::UpdateDeviceRequest& request);

}  // namespace hexforge
