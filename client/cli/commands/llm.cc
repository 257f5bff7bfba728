// `hexforge llm`.

#include "client/cli/llm/llm_request.h"
#include "client/cli/registry.h"

namespace hexforge {
namespace {

void AddFlags(const FlagGroup& group, LlmFlags& flags) {
  constexpr int kMost = 1 << 30;
  group.Add("MODEL", "", flags.source.model, "A Hugging Face name or folder, or Meta's folder or .pth").Required();
  group.Add("--soc", "SOC[,SOC]", flags.socs, "The SoCs to compile for: see hexforge socs").Required();
  group.Add("--mode", "MODE", flags.mode, "hybrid (the default): a prefill and a decode graph; kv: only the latter");
  group.Add("--prefill-len", "N", flags.prefill_len, "Tokens that the prefill graph reads at once (32)")
      .Within(1, kMost);
  group.Add("--context-len", "N", flags.context_len, "The most tokens of prompt and answer (1024)").Within(1, kMost);
  group.Add("--precision", "P", flags.precision, "16a8w, 16a4w or 16a4w_block; by default the model's own recipe");
  group.Add("--shards", "N", flags.shards, "Context binaries to split it into; by default by its size")
      .Within(1, kMost);
  group.Add("--calibration", "F.txt", flags.calibration, "Text like its real input; else a short built-in one is used");
  group.Add("--params", "F", flags.source.params, "Meta's params.json, if it is not beside the checkpoint");
  group.Add("--tokenizer", "F", flags.source.tokenizer, "Its tokenizer.json or tokenizer.model, if that is elsewhere");
  const FlagGroup validation = group.Under("Checking against the float model (by default on the emulator, and cached)");
  validation.Switch("--validate", flags.validate, "Run each binary on a farm's device; --no-validate checks nothing");
  AddGenerationFlags(validation, flags.generation);
  validation.Add("--inputs", "F.txt", flags.inputs, "Held-out text, on which the emulator measures the perplexity");
  validation.Add("--max-perplexity-increase", "PERCENT", flags.max_perplexity_increase, "The gate for that (50%)");
  validation.Add("--on", "WHERE", flags.on, "hardware, emulator, or a device's label or serial");
  AddSubmissionFlags(group, flags.submission);
}

Outcome Llm(const Context& context, const LlmFlags& flags) {
  // A missing config is told before a long download.
  HF_RETURN_IF_ERROR(Remote::Open(context).status());
  HF_ASSIGN_OR_RETURN(const JobRequest request, BuildLlmRequest(context, flags));
  return CarryOut(context, flags.submission, request);
}

const Registration kLlm(
    {.name = "llm",
     .summary = "Export a language model, and check it on a few tokens",
     .examples = {"llm HuggingFaceTB/SmolLM2-135M-Instruct --soc SM8650,SXR2230P --context-len 128 -o out",
                  "llm ./my-fine-tune --soc SM8750 --calibration chats.txt --prompt \"Why is the sky blue?\"",
                  "llm consolidated.00.pth --params params.json --tokenizer tokenizer.model --soc SM8650 -o out"},
     .stops_cleanly = true,
     .summarizes = true},
    AddFlags, Llm);

}  // namespace
}  // namespace hexforge
