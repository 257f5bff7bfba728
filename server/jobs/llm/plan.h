// Planning the export of a language model: one calibration, then a compile and a generation for each SoC.
#pragma once

#include "server/jobs/kind/plan_builder.h"

namespace hexforge {

// As `Generation.twin`.
inline constexpr char kTwinDifference[] = "without shared weights or buffers";

// As JobKind::Plan.
void PlanLlm(records::Job& job, PlanBuilder& plan);

}  // namespace hexforge
