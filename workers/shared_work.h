// Which compiles on a worker may take up each other's work.
#pragma once

#include "client/lease/lease_loop.h"

namespace hexforge {

// Puts what earlier steps have left for this one among its inputs. Gives its task, with the names of those files.
v1::Task ShareWork(const Attempt& attempt);

}  // namespace hexforge
