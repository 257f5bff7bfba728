// From the flags of `hexforge llm`, or of `hexforge run` for a language model, to a job and its files.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/cli/llm/model_files.h"
#include "client/cli/submission.h"

namespace hexforge {

// In both structs, each field is the flag of that name, as typed.
struct GenerationFlags {
  bool given() const { return prompt || max_new_tokens > 0 || min_agreement; }

  std::optional<std::string> prompt;
  int max_new_tokens = 0;
  std::optional<std::string> min_agreement;
};

struct LlmFlags {
  ModelSource source;
  std::vector<std::string> socs;
  std::string mode;
  int prefill_len = 0;
  int context_len = 0;
  std::string precision;
  int shards = 0;
  std::optional<std::string> calibration;
  std::optional<std::string> inputs;
  std::optional<std::string> max_perplexity_increase;
  std::optional<bool> validate;
  std::optional<std::string> on;
  GenerationFlags generation;
  SubmissionFlags submission;
};

void AddGenerationFlags(const FlagGroup& group, GenerationFlags& flags);

// Finds or downloads the model, and hashes its files. What only the server can judge is left to it.
absl::StatusOr<JobRequest> BuildLlmRequest(const Context& context, const LlmFlags& flags);

// For a RunSpec. `float_model` is as `ModelSource.model`, and brings a tokenizer if none is given.
absl::Status AttachGeneration(const Context& context, const GenerationFlags& flags, const std::string& on,
                              const std::optional<std::string>& tokenizer,
                              const std::optional<std::string>& float_model, JobRequest& request);

}  // namespace hexforge
