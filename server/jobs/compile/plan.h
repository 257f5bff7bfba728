// The steps of a compile job: quantize, compile for each SoC, reference, run, and those that a failure needs.
#pragma once

#include "server/jobs/kind/plan_builder.h"

namespace hexforge {

// Adds to the job's problems what keeps the toolchain from loading its models. False if one of them is no model at all.
bool CheckModels(records::Job& job, const v1::Toolchain& toolchain);

// As JobKind::Plan.
void PlanCompile(records::Job& job, PlanBuilder& plan);

// Plans one trial of a search, with these options in place of the job's. If they are refused, only the trial fails.
void PlanTrial(const records::Job& job, PlanBuilder& plan, const v1::CompileOptions& options, v1::Target& trial,
               records::TargetPlan& stages);

// As JobKind::Mend.
void PlanMended(const records::Job& job, PlanBuilder& plan, v1::Target& target, records::TargetPlan& stages);

}  // namespace hexforge
