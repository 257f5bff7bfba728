// What the steps that quantize a model, or simulate that, are asked.
#pragma once

#include <string>
#include <vector>

#include "server/jobs/kind/draft_step.h"

namespace hexforge {

// As `QuantizeTask.htp_version`. All SoCs that it makes no difference to share one quantized model.
int NarrowHtpVersion(const v1::CompileOptions& options, const std::vector<v1::Soc>& socs);

// These give the step its files. `options` are settled.
v1::QuantizeTask DraftQuantizing(DraftStep& step, const UserGraph& graph, const v1::CompileOptions& options,
                                 const std::vector<v1::Soc>& socs, const std::string& prefix = "");
v1::SearchTask DraftSearch(DraftStep& step, const UserGraph& graph, const v1::CompileOptions& options,
                           const std::vector<v1::Soc>& socs, const v1::ValidationSpec& validation, int64_t seconds);

}  // namespace hexforge
