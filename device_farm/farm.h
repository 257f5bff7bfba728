// A farm: announces the devices that it finds, and has each take one step at a time.
#pragma once

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "client/lease/drain.h"
#include "client/lease/lease_loop.h"
#include "device_farm/discovery.h"
#include "device_farm/kits/publisher.h"

namespace hexforge {

// Until the shutdown, whose drain `leases` must obey too, or until the server refuses the farm. `step_timeout` is for
// all the runners of one step.
absl::Status RunFarm(Discovery& discovery, LeaseLoop& leases, KitPublisher& publisher, absl::Duration step_timeout,
                     const Shutdown& shutdown);

}  // namespace hexforge
