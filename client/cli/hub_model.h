// A transformers or timm model as what is compiled.
#pragma once

#include <filesystem>
#include <string>

#include "client/cli/submission.h"

namespace hexforge {

// "hf:" and a name on the hub or a folder; or just that folder, or the config in it. A relative one counts from `base`.
bool IsHubModel(const std::string& typed, const std::filesystem::path& base);

// Its config becomes the graph's model, under the model's name, and its other files the external data.
absl::Status AttachHubModel(const std::string& typed, const std::filesystem::path& base, v1::Graph& graph,
                            JobRequest& request);

}  // namespace hexforge
