// A device step: runs binaries on a device and compares their outputs with the float model's.
#pragma once

#include "device_farm/runs/bench.h"

namespace hexforge {

// Gives `result` a validation, with its gate left to the server.
MaybeFailure RunStep(Bench& bench, v1::TaskResult& result);

}  // namespace hexforge
