#include "client/cli/llm/llm_request.h"

#include "client/cli/flag_values.h"
#include "common/qnn/language_models/file_names.h"
#include "common/text/enum_words.h"
#include "common/text/printable.h"

namespace hexforge {
namespace {

absl::Status SetGeneration(const GenerationFlags& flags, const std::string& on, v1::GenerationSpec& spec) {
  if (flags.prompt && Typed(*flags.prompt).empty()) return absl::InvalidArgumentError("--prompt is empty");
  spec.set_prompt(PrintableLines(flags.prompt.value_or("")));
  spec.set_on(Typed(on));
  spec.set_max_new_tokens(flags.max_new_tokens);
  HF_ASSIGN_OR_RETURN(const double gate, ParseAgreement(flags.min_agreement.value_or("0")));
  spec.set_min_agreement(gate);
  spec.set_any_agreement(flags.min_agreement && gate == 0);
  return absl::OkStatus();
}

absl::Status SetSpec(const LlmFlags& flags, v1::LlmSpec& spec) {
  for (const std::string& soc : SplitSocs(flags.socs)) spec.add_socs(soc);
  if (spec.socs().empty()) return absl::InvalidArgumentError("--soc needs a SoC, such as SM8650: see hexforge socs");
  HF_ASSIGN_OR_RETURN(const auto mode, ParseWord<v1::LlmMode>("--mode", flags.mode));
  spec.set_mode(mode);
  spec.set_prefill_len(flags.prefill_len);
  spec.set_context_len(flags.context_len);
  spec.set_precision(Typed(flags.precision));
  spec.set_shards(flags.shards);
  if (flags.max_perplexity_increase) {
    HF_ASSIGN_OR_RETURN(const double percent,
                        ParseNumber(*flags.max_perplexity_increase, "%", "--max-perplexity-increase 10%"));
    spec.set_max_perplexity_increase(percent);
  }
  const bool adjusted = flags.on || flags.generation.given();
  spec.set_no_validate(flags.validate == false);
  if (spec.no_validate() && adjusted) {
    return absl::InvalidArgumentError(
        "--no-validate rules out --prompt, --max-new-tokens, --min-agreement and --on: drop it, or them");
  }
  if (flags.validate != true && !adjusted) return absl::OkStatus();
  spec.mutable_generation()->set_farm_optional(flags.validate != true);
  return SetGeneration(flags.generation, flags.on.value_or(""), *spec.mutable_generation());
}

}  // namespace

void AddGenerationFlags(const FlagGroup& group, GenerationFlags& flags) {
  group.Add("--prompt", "TEXT", flags.prompt, "What to ask it, as one turn of a chat if the model has that format");
  group.Add("--max-new-tokens", "N", flags.max_new_tokens, "The longest answer (8 on the emulator, 64 on hardware)")
      .Within(1, 1 << 20);
  group.Add("--min-agreement", "PERCENT", flags.min_agreement,
            "Fail if fewer of its tokens are the float model's (50%)");
}

absl::StatusOr<JobRequest> BuildLlmRequest(const Context& context, const LlmFlags& flags) {
  HF_ASSIGN_OR_RETURN(JobRequest request, StartRequest(context, flags.submission));
  v1::LlmSpec& spec = *request.job.mutable_llm();
  HF_RETURN_IF_ERROR(SetSpec(flags, spec));
  if (flags.calibration) {
    HF_RETURN_IF_ERROR(Annotate(request.Attach(*flags.calibration, *spec.mutable_calibration()), "--calibration"));
  }
  if (flags.inputs) HF_RETURN_IF_ERROR(Annotate(request.Attach(*flags.inputs, *spec.mutable_inputs()), "--inputs"));
  HF_ASSIGN_OR_RETURN(const ModelFiles files, FindModelFiles(context, flags.source));
  for (const auto& [name, path] : files) HF_RETURN_IF_ERROR(request.Attach(path, *spec.add_files(), name));
  // The files' names say nothing of which model it is.
  request.job.mutable_labels()->insert({"model", Printable(flags.source.model, 200)});
  return request;
}

absl::Status AttachGeneration(const Context& context, const GenerationFlags& flags, const std::string& on,
                              const std::optional<std::string>& tokenizer,
                              const std::optional<std::string>& float_model, JobRequest& request) {
  v1::RunSpec& spec = *request.job.mutable_run();
  HF_RETURN_IF_ERROR(SetGeneration(flags, on, *spec.mutable_generation()));
  if (!tokenizer && !float_model) return absl::InvalidArgumentError("a prompt needs the model's --tokenizer");
  HF_ASSIGN_OR_RETURN(const ModelFiles files,
                      float_model ? FindModelFiles(context, {.model = *float_model, .tokenizer = tokenizer})
                                  : FindTokenizerFiles(*tokenizer));
  for (const auto& [name, path] : files) {
    const bool is_tokenizer = name == kHubTokenizer || name == kMetaTokenizer;
    v1::File& file = is_tokenizer ? *spec.mutable_tokenizer() : *spec.mutable_graph()->add_external_data();
    HF_RETURN_IF_ERROR(request.Attach(path, file, name));
  }
  return absl::OkStatus();
}

}  // namespace hexforge
