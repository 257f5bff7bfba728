// Measuring a language model's binary on the user's text.
#pragma once

#include "server/jobs/llm/worker_steps.h"

namespace hexforge {

// INVALID_ARGUMENT if the text or its gate does not go with the rest.
absl::Status CheckPerplexity(const v1::LlmSpec& spec);

// Gives the node's number. The binary of the node `compile` must be one that the emulator runs.
int AddPerplexity(WorkerSteps& steps, const records::Job& job, const v1::LlmBuild& build, const std::string& soc,
                  int compile);

// It sets the diagnosis if the perplexity misses the gate.
void ShowPerplexity(const v1::LlmSpec& spec, const v1::TaskResult& result, v1::Target& target);

}  // namespace hexforge
