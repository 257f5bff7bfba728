// A compile that searches for the smallest precision that passes its check.
#pragma once

#include "server/jobs/kind/kind.h"

namespace hexforge {

const JobKind& TuneKind();

}  // namespace hexforge
