#include "server/jobs/llm/generation.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "common/ids/ids.h"
#include "common/os/status.h"
#include "common/qnn/binaries/runtime.h"
#include "common/qnn/diagnosis/advice.h"
#include "common/qnn/kits/recipe.h"
#include "common/text/units.h"
#include "server/jobs/kind/results.h"
#include "server/jobs/kind/spec_checks.h"
#include "server/jobs/llm/model_checks.h"
#include "server/jobs/llm/sizing.h"

namespace hexforge {
namespace {

constexpr size_t kMaxPromptBytes = 64 << 10;
// The emulator takes seconds for each.
constexpr int kEmulatedTokens = 8;
constexpr int kHardwareTokens = 64;
// It is the default gate.
constexpr double kPoorAgreement = 0.5;

}  // namespace

absl::Status CleanGeneration(v1::GenerationSpec& spec) {
  HF_RETURN_IF_ERROR(CheckCount("bytes of prompt", spec.prompt().size(), kMaxPromptBytes));
  HF_RETURN_IF_ERROR(Require(spec.prompt().find('\0') == std::string::npos, "the prompt has a null character"));
  HF_RETURN_IF_ERROR(Require(spec.max_new_tokens() >= 0, "the number of new tokens cannot be negative"));
  HF_RETURN_IF_ERROR(
      Require(spec.min_agreement() >= 0 && spec.min_agreement() <= 1, "the gate on agreement goes from 0 to 1"));
  HF_RETURN_IF_ERROR(Require(!spec.any_agreement() || spec.min_agreement() == 0, "any_agreement rules out a gate"));
  return CleanDeviceChoice(*spec.mutable_on());
}

GenerationPlanner::GenerationPlanner(PlanBuilder& plan, const v1::GenerationSpec& spec, const v1::LlmBuild& build,
                                     std::string soc, Venue venue)
    : plan_(plan), spec_(spec), build_(build), soc_(std::move(soc)) {
  emulated_ =
      venue == Venue::kWorker || plan.IsEmulated(plan.ChooseDevice(spec.on(), soc_, kLanguageModelFormat), soc_);
  on_worker_ = venue == Venue::kWorker;
  max_new_tokens_ = spec.max_new_tokens() > 0 ? spec.max_new_tokens() : emulated_ ? kEmulatedTokens : kHardwareTokens;
}

std::optional<v1::Diagnosis> GenerationPlanner::Require(const BinaryTraits& binary, int64_t phone_memory_bytes) {
  if (emulated_ && binary.shared_weights) {
    return MakeDiagnosis(Cause::kEmulatorUnsupported, "Qualcomm's emulator cannot run graphs that share their weights.",
                         "Run it --on hardware, or give the model to `hexforge llm`, which builds a twin for the "
                         "emulator.");
  }
  if (on_worker_) return std::nullopt;
  v1::ValidationSpec where;
  where.set_on(spec_.on());
  const DeviceRun run = StartDeviceRun(plan_, where, soc_, binary);
  needs_ = run.needs;
  needs_.set_runner(kLlamaRunner);
  // A label may be on both kinds of device, and the binary suits one.
  needs_.set_emulated(emulated_);
  if (run.problem || emulated_) return run.problem;

  records::Needs any_size;
  any_size.set_pool(soc_);
  *any_size.mutable_device() = needs_;
  const std::vector<Runner> phones = plan_.fleet().Able(any_size);
  needs_.set_memory_bytes(phone_memory_bytes);
  needs_.set_measures(true);
  const auto is_enough = [&](const Runner& phone) { return WhatDeviceLacks(*phone.device, needs_).empty(); };
  if (phones.empty() || std::ranges::any_of(phones, is_enough)) return std::nullopt;
  return MakeDiagnosis(Cause::kDeviceTooSmall,
                       absl::StrCat("The model needs a phone with about ", FormatBytes(phone_memory_bytes), " of RAM. ",
                                    phones[0].device->serial(), " has ", FormatBytes(phones[0].device->memory_bytes()),
                                    ", and no other ", soc_, " has enough."),
                       "Use a larger phone.");
}

int GenerationPlanner::AddReference(WorkerSteps& steps, const Files& files, const records::LlmModel& model) const {
  records::Node node;
  v1::LlmReferenceTask& task = *node.mutable_work()->mutable_task()->mutable_llm_reference();
  task.mutable_build()->set_recipe(build_.recipe());
  task.mutable_build()->set_prefill_len(build_.prefill_len());
  task.mutable_build()->set_context_len(build_.context_len());
  task.set_prompt(spec_.prompt());
  task.set_max_new_tokens(max_new_tokens_);
  AddModelFiles(node, files);
  return steps.Add(v1::STEP_KIND_REFERENCE, std::move(node), ReferenceMemory(model), "Running");
}

int GenerationPlanner::AddRun(WorkerSteps& steps, records::Node node, int reference,
                              const records::LlmModel& model) const {
  v1::LlmGenerateTask& task = *node.mutable_work()->mutable_task()->mutable_llm_generate();
  task.set_soc(soc_);
  *task.mutable_build() = build_;
  task.set_max_new_tokens(max_new_tokens_);
  AddSource(node, reference, "reference");
  if (!on_worker_) return plan_.AddDeviceStep(std::move(node), soc_, needs_);
  node.mutable_work()->mutable_needs()->set_pool(soc_);
  // It holds less than the compile did, which kept the quantized graphs beside the binary.
  return steps.Add(v1::STEP_KIND_CHECK, std::move(node), CompileMemory(model, build_), "Checking");
}

void ShowGeneration(const v1::GenerationSpec& spec, bool has_float_model, const v1::TaskResult& result,
                    v1::Target& target) {
  AddNotices(result, target);
  v1::Generation& generation = *target.mutable_generation() = result.generation();
  generation.set_passed(false);
  if (!has_float_model) {
    return AddNotice(Notice::kNoFloatModel, "The answer is not checked, as there is no float model: add --model.",
                     target);
  }
  const double gate = spec.min_agreement() > 0 || spec.any_agreement() ? spec.min_agreement() : kPoorAgreement;
  generation.set_min_agreement(gate);
  if (generation.compared_tokens() == 0) {
    *target.mutable_diagnosis() = MakeDiagnosis(
        Cause::kNothingProven, "No token was compared, so nothing is known of the binary.", "Try another --prompt.");
    return;
  }
  generation.set_passed(generation.agreement() >= gate);
  const std::string share = absl::StrFormat("The binary predicts %.1f%% of the float model's %d tokens",
                                            100 * generation.agreement(), generation.compared_tokens());
  if (!generation.passed()) {
    *target.mutable_diagnosis() =
        MakeDiagnosis(Cause::kAgreementBelowGate, absl::StrFormat("%s, below the gate of %g%%.", share, 100 * gate),
                      GeneralAdvice("poor_answer"));
  } else if (generation.agreement() < kPoorAgreement) {
    AddNotice(Notice::kPoorAgreement, share + ". Calibration on text like the prompt may raise that.", target);
  }
}

}  // namespace hexforge
