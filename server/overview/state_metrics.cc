#include "server/overview/state_metrics.h"

#include <map>

#include "common/monitoring/metrics.h"
#include "common/monitoring/sensors.h"
#include "common/text/enum_words.h"
#include "server/cache/blob_table.h"
#include "server/overview/overview.h"
#include "server/scheduler/inventory.h"
#include "server/scheduler/leases.h"
#include "server/scheduler/queue.h"

namespace hexforge {
namespace {

constexpr Gauge kDatabaseUp{"hexforge_database_up", "1 if the database answered this scrape."};
constexpr Gauge kQueued{"hexforge_queue_depth", "Steps that wait for a worker or a device."};
constexpr Gauge kRunning{"hexforge_steps_running", "Steps that a worker or a device holds."};
constexpr Gauge kOldestWait{"hexforge_queue_oldest_wait_seconds", "The age of the oldest queued step, or 0."};
constexpr Gauge kWorkers{"hexforge_pool_workers", "The live workers that serve a pool."};
constexpr Gauge kSlots{"hexforge_pool_slots", "Their slots. A worker counts in each pool that it serves."};
constexpr Gauge kDevices{"hexforge_pool_devices", "The usable devices that can run a pool's binaries."};
constexpr Gauge kCacheSize{"hexforge_cache_size_bytes", "What inputs and results take of the budget."};
constexpr Gauge kCacheBudget{"hexforge_cache_budget_bytes", "The most that inputs and results may take."};
constexpr Gauge kDeviceState{"hexforge_device_state", "1 for the state that a device is in."};

MetricLabels Queue(const std::string& soc, bool on_devices) {
  return {{"pool", PoolName(soc)}, {"runner", on_devices ? "device" : "worker"}};
}

void SetQueues(Transaction& tx, const SocCatalogue& socs, Metrics& metrics) {
  // An autoscaler needs a zero for a pool that has neither steps nor workers.
  std::map<MetricLabels, absl::Duration> waits = {{Queue("", false), {}}};
  for (const v1::Soc& soc : socs.list().socs()) {
    for (const bool on_devices : {false, true}) waits.try_emplace(Queue(soc.name(), on_devices));
  }
  for (const records::Step& step : OldestQueuedSteps(tx)) {
    absl::Duration& wait = waits[Queue(step.work().needs().pool(), step.work().needs().has_device())];
    wait = std::max(wait, WaitOf(tx, step));
  }
  for (const auto& [queue, wait] : waits) {
    metrics.Set(kOldestWait, queue, absl::ToDoubleSeconds(wait));
    metrics.Set(kQueued, queue, 0);
    metrics.Set(kRunning, queue, 0);
  }
  for (const auto& [id, lane] : Lanes(tx)) {
    metrics.Add(kQueued, Queue(lane.needs().pool(), lane.needs().has_device()),
                static_cast<double>(CountInLane(tx, id)));
  }
  for (const records::Lease& lease : LiveLeases(tx))
    metrics.Add(kRunning, Queue(lease.pool(), !lease.device().empty()), 1);
}

void SetFleet(Transaction& tx, Metrics& metrics) {
  const v1::ListPoolsResponse pools = ListPools(tx);
  for (const v1::Pool& pool : pools.pools()) {
    metrics.Set(kWorkers, {{"pool", pool.name()}}, pool.workers_size());
    metrics.Set(kSlots, {{"pool", pool.name()}}, pool.slots());
    metrics.Set(kDevices, {{"pool", pool.name()}}, pool.devices());
  }
  const v1::ListDevicesResponse devices = ListDevices(tx);
  for (const v1::Device& device : devices.devices()) {
    metrics.Set(kDeviceState,
                {{"farm", device.farm()},
                 {"serial", device.serial()},
                 {"soc", PoolName(device.soc())},
                 {"emulated", device.emulated() ? "true" : "false"},
                 {"state", Word(device.state())}},
                1);
    if (device.state() != v1::DEVICE_STATE_GONE) SetSensorMetrics(device.farm(), device, metrics);
  }
}

}  // namespace

std::string RenderServerMetrics(Database& database, const SocCatalogue& socs, int64_t blob_budget_bytes) {
  Metrics state;
  const absl::Status read = database.ReadFor([&](Transaction& tx) {
    SetQueues(tx, socs, state);
    SetFleet(tx, state);
    state.Set(kCacheSize, {}, static_cast<double>(TotalBlobBytes(tx)));
  });
  // A queue that could not be read must not look empty.
  Metrics without_database;
  Metrics& shown = read.ok() ? state : without_database;
  shown.Set(kDatabaseUp, {}, read.ok() ? 1 : 0);
  shown.Set(kCacheBudget, {}, static_cast<double>(blob_budget_bytes));
  return RenderScrape(shown);
}

}  // namespace hexforge
