// A compile's estimate of its latency.
#pragma once

#include "server/store/records.pb.h"

namespace hexforge {

// Those with which to compile for the SoC that the compiler predicts. They leave out how the binary is loaded, so that
// more jobs share the step.
v1::CompileOptions OptionsToEstimate(v1::CompileOptions options, int whole_vtcm_mb);

// Into a target that has its report. The node may be in any state.
void ShowEstimate(const records::Job& job, const records::Node& node, v1::Target& target);

}  // namespace hexforge
