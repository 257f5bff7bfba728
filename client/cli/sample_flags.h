// The flags that say how pictures and text become samples. Each field is the flag of that name, as typed.
#pragma once

#include <optional>
#include <string>

#include "client/cli/submission.h"

namespace hexforge {

struct SampleFlags {
  std::optional<std::string> mean;
  std::optional<std::string> std;
  int resize = 0;
  std::optional<std::string> tokenizer;
};

// All but --tokenizer, which `run` has for language models too.
void AddPictureFlags(const FlagGroup& group, SampleFlags& flags);
absl::Status SetWaysToRead(const SampleFlags& flags, v1::Graph& graph, JobRequest& request);

}  // namespace hexforge
