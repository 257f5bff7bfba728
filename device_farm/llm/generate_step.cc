#include "device_farm/llm/generate_step.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "absl/strings/strip.h"
#include "common/ids/ids.h"
#include "common/os/file.h"
#include "common/os/status.h"
#include "common/qnn/binaries/binary.h"
#include "common/text/json.h"
#include "common/text/printable.h"
#include "device_farm/llm/runner_output.h"
#include "device_farm/runs/blame.h"

namespace hexforge {
namespace {

constexpr char kBinary[] = "binary/model.pte";
constexpr char kReference[] = "reference/reference.json";
constexpr char kPromptTokens[] = "inputs/prompt.raw";
// The prompt, and all but the last token of the float model's answer.
constexpr char kForcedTokens[] = "inputs/forced.raw";
constexpr char kText[] = "answer.txt";
constexpr char kLogits[] = "logits.raw";
constexpr int64_t kTextBytes = 1 << 20;

class Step {
 public:
  Step(Bench& bench, v1::Generation& generation) : bench_(bench), generation_(generation) {}

  MaybeFailure Run() {
    const RunnerProgram& runner = *RuntimeOf(kLanguageModelFormat).for_language_models;
    const absl::StatusOr<Kit> kit = bench_.equipped().find_kit(v1::BACKEND_HTP, /*direct=*/false, runner);
    if (!kit.ok()) return BlameDevice(kit.status());
    const absl::StatusOr<TempFolder> folder = TempFolder::Create(attempt_.outputs);
    if (!folder.ok()) return BlamePlan(folder.status());
    plan_ = {.bundles = {kit->bundle}, .invocation = kit->runner, .folder = folder->path()};
    if (const absl::Status status = Plan(); !status.ok()) return BlamePlan(status);
    generation_.set_device(bench_.description().serial());
    generation_.set_emulated(emulated_);
    generation_.set_prompt_tokens(reference_.prompt_tokens_size());
    generation_.set_float_text(PrintableLines(reference_.text()));
    generation_.set_compared_tokens(reference_.answer_tokens_size());
    std::string answer;
    if (MaybeFailure failure = Answer(answer)) return failure;
    generation_.set_text(PrintableLines(answer));
    if (reference_.answer_tokens().empty()) return std::nullopt;
    // A binary that gave the float model's answer has been fed it already. Two tokens that are each part of a character
    // can read the same.
    if (answer != reference_.text() || answer.empty() || absl::StrContains(answer, "\uFFFD")) return Compare();
    generation_.set_agreement(1);
    return std::nullopt;
  }

 private:
  absl::Status Plan() {
    HF_ASSIGN_OR_RETURN(const std::string json, ReadFile(attempt_.inputs / kReference));
    HF_RETURN_IF_ERROR(FromJson(json, reference_));
    HF_ASSIGN_OR_RETURN(const v1::BinaryInfo info, InspectBinary(attempt_.inputs / kBinary));
    HF_ASSIGN_OR_RETURN(binary_, ReadDecoderBinary(info));
    std::vector<int64_t> tokens(reference_.prompt_tokens().begin(), reference_.prompt_tokens().end());
    tokens.insert(tokens.end(), reference_.answer_tokens().begin(), reference_.answer_tokens().end());
    if (reference_.prompt_tokens().empty() || std::ssize(tokens) > binary_.context_len) {
      return absl::InvalidArgumentError("the prompt and its answer do not fit its context");
    }
    if (std::ranges::min(tokens) < 0 || std::ranges::max(tokens) >= binary_.vocabulary_size) {
      return absl::InvalidArgumentError("the tokenizer has tokens that the binary lacks");
    }
    Bundle binary{.folder = "binary"};
    Bundle tokenizer{.folder = "tokenizer"};
    for (const v1::File& file : attempt_.lease.task().inputs()) {
      if (file.name() == kReference) continue;
      (file.name() == kBinary ? binary : tokenizer)
          .files.push_back({attempt_.inputs / file.name(), {file.sha256(), file.size_bytes()}});
    }
    Bundle inputs{.folder = "inputs"};
    HF_RETURN_IF_ERROR(AddTokens(kPromptTokens, tokens, reference_.prompt_tokens_size(), inputs));
    HF_RETURN_IF_ERROR(AddTokens(kForcedTokens, tokens, ForcedCount(), inputs));
    plan_.bundles.insert(plan_.bundles.end(), {binary, tokenizer, inputs});
    return absl::OkStatus();
  }

  int ForcedCount() const { return reference_.prompt_tokens_size() + std::max(reference_.answer_tokens_size() - 1, 0); }

  absl::Status AddTokens(const std::filesystem::path& name, const std::vector<int64_t>& tokens, int count,
                         Bundle& bundle) const {
    const absl::string_view bytes(reinterpret_cast<const char*>(tokens.data()), count * sizeof(tokens[0]));
    return plan_.AddFile(name, bytes, bundle);
  }

  Invocation Command(const char* tokens, int64_t total_len, bool hybrid) const {
    Invocation command = plan_.invocation;
    command.argv.insert(
        command.argv.end(),
        {"--model_path", kBinary, "--tokenizer_path", "tokenizer/" + reference_.tokenizer(), "--tokenized_prompt",
         tokens, "--output_path", OutputPath(kText), "--seq_len",
         absl::StrCat(std::min<int64_t>(total_len, binary_.context_len)), "--eval_mode", hybrid ? "1" : "0"});
    if (emulated_) return command;
    command.argv.insert(command.argv.end(),
                        {"--decoder_model_version", reference_.runner_version(), "--performance_output_path",
                         OutputPath("speed.txt"), "--temperature", "0", "--shared_buffer"});
    return command;
  }

  // The runner exits with 0 even if it cannot load the binary or the tokenizer.
  MaybeFailure BlameSilence() const { return BlameRunner({.exit_status = 1}, bench_.printed()); }

  MaybeFailure Answer(std::string& answer) {
    if (MaybeFailure failure = bench_.Prepare(plan_, kTextBytes)) return failure;
    if (v1::DeviceReadings readings; !emulated_) {
      if (MaybeFailure failure = bench_.AwaitFitness(readings)) return failure;
    }
    const Invocation command = Command(kPromptTokens, int64_t{reference_.prompt_tokens_size()} + task_.max_new_tokens(),
                                       binary_.prefill_len > 0);
    if (MaybeFailure failure = bench_.Run(command, "answering the prompt")) return failure;
    std::string written;
    if (MaybeFailure failure = bench_.ReadOutput(plan_, kText, written)) return failure;
    // It echoes its prompt, which for a file of tokens is that file's name.
    absl::string_view text = written;
    if (!absl::ConsumePrefix(&text, kPromptTokens)) return BlameSilence();
    answer = std::string(text.substr(0, kTextBytes));
    if (emulated_) return std::nullopt;
    ReadSpeed(bench_.printed(), generation_);
    if (!generation_.has_time_to_first_token())
      AddNotice(Notice::kNoLatency, "The runner printed no times: see the log.", bench_.notices());
    return std::nullopt;
  }

  MaybeFailure Compare() {
    const int rows = ForcedCount();
    if (MaybeFailure failure = bench_.Prepare(plan_, kTextBytes + int64_t{4} * rows * binary_.vocabulary_size)) {
      return failure;
    }
    // qnn_llama_runner dumps logits only with the decode graph.
    Invocation command = Command(kForcedTokens, rows + 1, emulated_ && binary_.prefill_len > 0);
    command.argv.insert(command.argv.end(), {"--dump_logits_path", OutputPath(kLogits)});
    if (emulated_)
      command.argv.insert(command.argv.end(), {"--decode_from", absl::StrCat(generation_.prompt_tokens())});
    if (MaybeFailure failure = bench_.Run(command, "reading the float model's answer")) return failure;
    std::string dump;
    if (MaybeFailure failure = bench_.ReadOutput(plan_, kLogits, dump)) return failure;
    if (dump.empty()) return BlameSilence();
    const auto predicted = ReadPredictions(dump, binary_, rows, generation_.compared_tokens());
    if (!predicted.ok()) return BlameDevice(predicted.status());
    const int same = std::inner_product(predicted->begin(), predicted->end(), reference_.answer_tokens().begin(), 0,
                                        std::plus(), std::equal_to());
    generation_.set_agreement(static_cast<double>(same) / generation_.compared_tokens());
    return std::nullopt;
  }

  Bench& bench_;
  v1::Generation& generation_;
  const Attempt& attempt_ = bench_.attempt();
  const v1::LlmGenerateTask& task_ = attempt_.lease.task().llm_generate();
  const bool emulated_ = bench_.description().emulated();
  // Only its bundles, invocation and folder are set.
  RunPlan plan_;
  v1::LlmReference reference_;
  DecoderBinary binary_;
};

}  // namespace

MaybeFailure GenerateStep(Bench& bench, v1::TaskResult& result) {
  return Step(bench, *result.mutable_generation()).Run();
}

}  // namespace hexforge
