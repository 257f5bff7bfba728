#include "server/scheduler/inventory.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "common/os/status.h"
#include "common/text/units.h"
#include "server/scheduler/devices.h"
#include "server/scheduler/leases.h"
#include "server/scheduler/queue.h"
#include "server/scheduler/toolchains.h"

namespace hexforge {

v1::ListDevicesResponse ListDevices(Transaction& tx) {
  std::map<std::pair<std::string, std::string>, std::string> steps;
  for (const records::Lease& lease : LiveLeases(tx)) steps[{lease.worker_id(), lease.device()}] = lease.step_id();
  DeviceRecords devices = LoadDeviceRecords(tx);
  for (auto& [key, record] : devices) {
    record.set_state(v1::DEVICE_STATE_GONE);
    record.set_reason(absl::StrCat("not attached: plug it in, or `hexforge device forget ", record.serial(), "`"));
  }
  for (auto& [farm, presence] : UnreplacedWorkers(tx)) {
    for (v1::Device& device : *farm.mutable_devices()) {
      v1::Device& listed = devices[{farm.name(), device.serial()}];
      ApplyDeviceRecord(listed, device);
      device.set_farm(farm.name());
      device.set_step_id(steps[{farm.id(), device.serial()}]);
      *device.mutable_report_time() = farm.report_time();
      if (presence != "live") {
        device.set_state(v1::DEVICE_STATE_GONE);
        device.set_reason("its farm has stopped");
      } else if (IsUsable(device)) {
        device.set_state(device.step_id().empty() ? v1::DEVICE_STATE_IDLE : v1::DEVICE_STATE_BUSY);
        if (device.settings().has_reservation())
          device.set_reason(DescribeReservation(device.settings().reservation()));
      }
      listed = std::move(device);
    }
  }
  v1::ListDevicesResponse response;
  for (auto& [key, device] : devices) *response.add_devices() = std::move(device);
  return response;
}

v1::ListPoolsResponse ListPools(Transaction& tx) {
  const Fleet fleet(tx);
  std::map<std::string, v1::Pool> pools;
  for (const auto& [id, lane] : Lanes(tx)) {
    v1::Pool& pool = pools[lane.needs().pool()];
    pool.set_queued(pool.queued() + static_cast<int32_t>(CountInLane(tx, id)));
  }
  for (const records::Lease& lease : LiveLeases(tx)) pools[lease.pool()].set_running(pools[lease.pool()].running() + 1);
  for (const v1::Worker& worker : fleet.workers()) {
    if (!worker.toolchains().empty()) pools.try_emplace("");
    for (const std::string& soc : worker.socs()) pools.try_emplace(soc);
    for (const v1::Device& device : worker.devices()) pools.try_emplace(device.soc());
  }
  v1::ListPoolsResponse response;
  for (auto& [soc, pool] : pools) {
    pool.set_name(PoolName(soc));
    for (const v1::Worker& worker : fleet.workers()) {
      if (worker.toolchains().empty() || !Serves(worker, soc)) continue;
      pool.add_workers(worker.name());
      *pool.mutable_report_time() = ToProto(std::max(FromProto(pool.report_time()), FromProto(worker.report_time())));
      pool.set_slots(pool.slots() + worker.slots());
    }
    for (const Runner& runner : fleet.devices()) {
      if (IsUsable(*runner.device) && Serves(*runner.device, soc)) pool.set_devices(pool.devices() + 1);
    }
    *response.add_pools() = std::move(pool);
  }
  return response;
}

v1::ListKitsResponse ListKits(Transaction& tx) {
  const Fleet fleet(tx);
  v1::ListKitsResponse response;
  for (const v1::Worker& farm : fleet.workers()) response.mutable_kits()->MergeFrom(farm.kits());
  return response;
}

v1::ListToolchainsResponse ListToolchains(Transaction& tx) {
  const Fleet fleet(tx);
  KnownToolchains known = LoadToolchains(tx, fleet);
  v1::ListToolchainsResponse response;
  for (v1::Toolchain& toolchain : known.list) {
    (*response.mutable_live_workers())[toolchain.name()] = 0;
    *response.add_toolchains() = std::move(toolchain);
  }
  for (const v1::Worker& worker : fleet.workers()) {
    for (const v1::Toolchain& toolchain : worker.toolchains())
      ++(*response.mutable_live_workers())[known.CurrentName(toolchain.name())];
  }
  response.set_default_toolchain(known.default_name);
  return response;
}

absl::StatusOr<v1::SetDefaultToolchainResponse> SetDefaultToolchain(Transaction& tx, const std::string& name) {
  HF_ASSIGN_OR_RETURN(const std::string full, LoadToolchains(tx, Fleet(tx)).Resolve(name));
  const v1::ListToolchainsResponse before = ListToolchains(tx);
  StoreDefaultToolchain(tx, full);
  v1::SetDefaultToolchainResponse response;
  response.set_default_toolchain(full);
  response.set_previous_default_toolchain(before.default_toolchain());
  // A transaction that has failed lists nothing.
  HF_RETURN_IF_ERROR(tx.status());
  response.set_live_workers(before.live_workers().at(full));
  return response;
}

}  // namespace hexforge
