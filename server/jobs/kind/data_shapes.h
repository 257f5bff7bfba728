// Putting a shape that depends on the data before the failures that follow from it.
#pragma once

#include "hexforge/v1/job.pb.h"

namespace hexforge {

// For a target with a diagnosis. It changes nothing unless the report's fallbacks show such a shape.
void BlameDataShapes(v1::Target& target);

}  // namespace hexforge
