// Planning the export of a language model: one calibration, then a compile and a generation for each SoC.
#pragma once

#include "server/jobs/kind/plan_builder.h"

namespace hexforge {

// As JobKind::Plan.
void PlanLlm(records::Job& job, PlanBuilder& plan);

}  // namespace hexforge
