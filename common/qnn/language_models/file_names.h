// What a language model's files are called, in the two layouts of LlmSpec.
#pragma once

#include <array>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/string_view.h"

namespace hexforge {

inline constexpr char kHubConfig[] = "config.json";
inline constexpr char kHubTokenizer[] = "tokenizer.json";
inline constexpr char kHubWeightsSuffix[] = ".safetensors";
inline constexpr char kHubWeightsIndex[] = "model.safetensors.index.json";

inline constexpr char kMetaConfig[] = "params.json";
inline constexpr char kMetaTokenizer[] = "tokenizer.model";
inline constexpr char kMetaWeightsSuffix[] = ".pth";

// They give a tokenizer its chat format, and the tokens that end an answer.
inline constexpr std::array kTokenizerCompanions = {"chat_template.jinja", "generation_config.json",
                                                    "tokenizer_config.json"};

inline bool IsWeightsFile(absl::string_view name) {
  return absl::EndsWith(name, kHubWeightsSuffix) || absl::EndsWith(name, kMetaWeightsSuffix);
}

inline bool IsTokenizerFile(absl::string_view name) {
  return name == kHubTokenizer || name == kMetaTokenizer || absl::c_linear_search(kTokenizerCompanions, name);
}

}  // namespace hexforge
