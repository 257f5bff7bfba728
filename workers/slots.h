// How many steps a worker runs at once, and what each gets.
#pragma once

#include <cstdint>

#include "common/sandbox/resources.h"

namespace hexforge {

struct Slots {
  int count = 0;
  int64_t memory_bytes = 0;
  int threads = 0;
};

// Fills in what `wanted` leaves at zero: a slot for each core that has about 4 GiB, and even shares.
Slots PlanSlots(Resources resources, Slots wanted);

}  // namespace hexforge
