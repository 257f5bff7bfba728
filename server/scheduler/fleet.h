// The workers and devices that have been announced, and which of them can run a step.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hexforge/v1/lease_service.pb.h"
#include "server/store/database.h"
#include "server/store/records.pb.h"

namespace hexforge {

struct StoredWorker {
  v1::Worker record;
  // "live", "gone", or "replaced" once another process has taken its name. Empty for one that is not known.
  std::string presence;
};

StoredWorker FindWorker(Transaction& tx, const std::string& id);
std::vector<StoredWorker> UnreplacedWorkers(Transaction& tx);
// As live, and heard now.
void SaveWorker(Transaction& tx, const v1::Worker& worker);
void SetPresence(Transaction& tx, const std::string& id, const std::string& presence);
void TakeLiveWorkersAsHeard(Transaction& tx);
// Gives the ids of the live workers that were last heard before then. It forgets those that left a day ago.
std::vector<std::string> SweepWorkers(Transaction& tx, absl::Time heard_before);

// A worker, or one device of a farm. It points into a Fleet.
struct Runner {
  const v1::Worker* worker = nullptr;
  const v1::Device* device = nullptr;

  // The worker's name, or "farm/serial".
  std::string Name() const;
  bool CanRun(const records::Needs& needs) const;
  // Why it may not take for now a step that it can run: it drains, is reserved, or is unfit to measure. Empty if it
  // may.
  std::string WhyNotNow(const records::Needs& needs, const std::string& submitter) const;
};

// An empty `soc` is the pool of the steps that need none.
bool Serves(const v1::Worker& worker, const std::string& soc);
bool Serves(const v1::Device& device, const std::string& soc);
bool HasToolchain(const v1::Worker& worker, const std::string& fingerprint);
bool IsUsable(const v1::Device& device);
// Such as "has no LPAI kit". Empty if its kits and its memory meet the needs.
std::string WhatDeviceLacks(const v1::Device& device, const records::DeviceNeeds& needs);

// The live workers and farms, as one transaction sees them. Each device has its record applied.
class Fleet {
 public:
  // With `heard_since`, it also has those that have left but were heard since then, and so may only be restarting.
  explicit Fleet(Transaction& tx, absl::Time heard_since = absl::InfiniteFuture());
  Fleet(const Fleet&) = delete;
  Fleet& operator=(const Fleet&) = delete;

  const std::vector<v1::Worker>& workers() const { return workers_; }
  // Usable or not.
  const std::vector<Runner>& devices() const { return devices_; }

  // An empty `device` finds the worker itself.
  std::optional<Runner> Find(const std::string& worker_id, const std::string& device) const;
  std::vector<Runner> Able(const records::Needs& needs) const;
  // Whether a farm has a phone of that SoC for the format, be it usable, withheld, offline or unplugged, or its farm
  // silent. One counts until it is forgotten.
  bool HasHardware(const std::string& soc, v1::ModelFormat format) const;
  // Whether such a phone could take a step now.
  bool HasUsableHardware(const std::string& soc, v1::ModelFormat format) const;
  // For needs that nobody is able to meet: "no worker serves SM8750".
  std::string WhyNobodyCan(const records::Needs& needs) const;
  // Whether a worker that does not drain has that toolchain, and serves that pool.
  bool Offers(const std::string& fingerprint, const std::string& soc = "") const;

 private:
  std::string WhyNoWorkerCan(const records::Needs& needs) const;
  std::string WhyNoDeviceCan(const records::Needs& needs) const;

  std::vector<v1::Worker> workers_;
  std::vector<Runner> devices_;
  // The phones that no live farm can identify now, as they last were, each with the reason.
  std::vector<v1::Device> absent_;
};

}  // namespace hexforge
