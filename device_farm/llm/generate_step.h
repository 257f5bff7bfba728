// A device step: a language model answers a prompt, and is compared with the float model.
#pragma once

#include "device_farm/runs/bench.h"

namespace hexforge {

// For an LlmGenerateTask. Gives `result` a generation, with its gate left to the server.
MaybeFailure GenerateStep(Bench& bench, v1::TaskResult& result);

}  // namespace hexforge
