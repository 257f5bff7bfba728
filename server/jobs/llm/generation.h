// Letting a language model's binary answer a prompt, wherever it was built.
#pragma once

#include <optional>
#include <string>

#include "server/cache/blobs.h"
#include "server/jobs/kind/device_run.h"
#include "server/jobs/llm/worker_steps.h"

namespace hexforge {

// INVALID_ARGUMENT past a limit.
absl::Status CleanGeneration(v1::GenerationSpec& spec);

// Who runs the binary. A worker has only the emulator, and what it finds is cached.
enum class Venue { kFarm, kWorker };

// Plans one target's generation. The calls come in the order in which they stand here.
class GenerationPlanner {
 public:
  // Chooses between hardware and the emulator.
  GenerationPlanner(PlanBuilder& plan, const v1::GenerationSpec& spec, const v1::LlmBuild& build, std::string soc,
                    Venue venue);

  bool emulated() const { return emulated_; }

  // Set if it is known already that no device will run the binary. `phone_memory_bytes` is the RAM that hardware needs.
  std::optional<v1::Diagnosis> Require(const BinaryTraits& binary, int64_t phone_memory_bytes);

  // These give the node's number. `node` has the binary, as `binary/model.pte`.
  int AddReference(WorkerSteps& steps, const Files& files, const records::LlmModel& model) const;
  int AddRun(WorkerSteps& steps, records::Node node, int reference, const records::LlmModel& model) const;

 private:
  PlanBuilder& plan_;
  const v1::GenerationSpec& spec_;
  const v1::LlmBuild& build_;
  const std::string soc_;
  bool emulated_ = false;
  bool on_worker_ = false;
  int max_new_tokens_ = 0;
  records::DeviceNeeds needs_;
};

// For the result of an LlmGenerateTask. It sets the diagnosis if the agreement misses the gate.
// `has_float_model` tells an answer that nothing was to be compared with from a comparison of no tokens.
void ShowGeneration(const v1::GenerationSpec& spec, bool has_float_model, const v1::TaskResult& result,
                    v1::Target& target);

}  // namespace hexforge
