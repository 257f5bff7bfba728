// Which of its trials a search takes.
#pragma once

#include "hexforge/v1/job.pb.h"

namespace hexforge {

// Ends the target with the results of the best trial, or with the reason why there is none.
void ChoosePrecision(v1::Target& target);

}  // namespace hexforge
