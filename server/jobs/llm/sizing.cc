#include "server/jobs/llm/sizing.h"

#include <algorithm>

namespace hexforge {
namespace {

constexpr int64_t kMiB = 1 << 20;
// A step's share of the toolchain, once it has imported ExecuTorch's code for language models.
constexpr int64_t kToolchainBytes = 1080 * kMiB;

int Graphs(const v1::LlmBuild& build) { return build.prefill_len() > 0 ? 2 : 1; }

// A config can claim any size, and no machine has this much.
int64_t Parameters(const records::LlmModel& model) { return std::min(model.parameters(), int64_t{1} << 44); }

}  // namespace

int ChooseShards(const records::LlmModel& model, const std::string& precision) {
  // It gives the counts that ExecuTorch uses for Llama 3.2: one for the 1B, and three for the 3B.
  constexpr int64_t kShardBytes = 768 * kMiB;
  return static_cast<int>(std::min<int64_t>(WeightBytes(model, precision) / kShardBytes + 1, model.layers()));
}

int64_t CalibrationMemory(const records::LlmModel& model, const v1::LlmBuild& build) {
  // It reads a whole context at once: logits for each token, and attention for each pair of them.
  const int64_t context = build.context_len();
  const int64_t activations = context * (Parameters(model) / 1000 + 12 * context * model.layers());
  return kToolchainBytes + 10 * Parameters(model) + 32 * kMiB * model.layers() + activations;
}

int64_t CompileMemory(const records::LlmModel& model, const v1::LlmBuild& build) {
  return kToolchainBytes + 6 * Parameters(model) + Graphs(build) * (4 * Parameters(model) + 16 * kMiB * model.layers());
}

int64_t ReferenceMemory(const records::LlmModel& model) { return kToolchainBytes + 8 * Parameters(model); }

int64_t WeightBytes(const records::LlmModel& model, const std::string& precision) {
  return precision.starts_with("16a4w") ? Parameters(model) / 2 : Parameters(model);
}

int64_t PhoneMemory(int64_t binary_bytes, int layers, int context_len) {
  constexpr int64_t kAndroidBytes = 2048 * kMiB;
  // A key and a value, in the widest of the models that have a recipe.
  constexpr int64_t kCacheBytesPerToken = 4096;
  // The runner holds the file while QNN copies it to the NPU's memory.
  return kAndroidBytes + 2 * binary_bytes + kCacheBytesPerToken * layers * context_len;
}

}  // namespace hexforge
