#include "client/cli/llm_text.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "common/qnn/accuracy/figures.h"
#include "common/text/units.h"

namespace hexforge {
namespace {

void AddBuild(const v1::LlmBuild& build, Rows& rows) {
  const std::string graphs = build.prefill_len() == 0
                                 ? "kv_forward"
                                 : absl::StrCat("prefill_forward (", build.prefill_len(), " tokens) and kv_forward");
  rows.push_back({"graphs", absl::StrCat(graphs, ", for a context of ", build.context_len())});
  rows.push_back({"recipe", absl::StrCat(build.recipe(), build.precision().empty() ? "" : " at ", build.precision(),
                                         ", key-value cache of ", build.cache_bits(), " bits")});
}

void AddText(std::string heading, const std::string& text, Rows& rows) {
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    rows.push_back({std::exchange(heading, std::string(1, ' ')), std::string(line)});
  }
}

void AddGeneration(const v1::GenerationSpec& spec, const v1::Generation& generation, Rows& rows) {
  rows.push_back({"ran on", absl::StrCat(generation.device(),
                                         generation.emulated() ? " (emulated: not a real NPU, so no speed)" : "")});
  if (!generation.twin().empty()) rows.push_back({"ran", absl::StrCat("a twin of the binary, ", generation.twin())});
  const std::string prompt = spec.prompt().empty() ? "the built-in question" : spec.prompt();
  AddText("prompt", absl::StrCat(prompt, " (", generation.prompt_tokens(), " tokens)"), rows);
  AddText("answer", generation.text(), rows);
  if (generation.compared_tokens() > 0) {
    AddText("float model", generation.float_text(), rows);
    std::string text = absl::StrFormat("%.1f%% of %d tokens, fed the float model's answer",
                                       100 * generation.agreement(), generation.compared_tokens());
    if (generation.min_agreement() > 0) {
      absl::StrAppendFormat(&text, "; %s the gate of %g%%", generation.passed() ? "passed" : "missed",
                            100 * generation.min_agreement());
    }
    rows.push_back({"agreement", text});
  }
  if (generation.has_time_to_first_token()) {
    const double milliseconds = absl::ToDoubleMilliseconds(FromProto(generation.time_to_first_token()));
    rows.push_back({"first token", absl::StrFormat("after %.0f ms", milliseconds)});
  }
  if (generation.has_tokens_per_second()) {
    rows.push_back({"then", absl::StrFormat("%.1f tokens a second", generation.tokens_per_second())});
  }
}

}  // namespace

void AddLanguageModel(const v1::Job& job, const v1::Target& target, Rows& rows) {
  if (target.has_llm_build()) AddBuild(target.llm_build(), rows);
  if (!target.has_generation()) return;
  AddGeneration(job.has_llm() ? job.llm().generation() : job.run().generation(), target.generation(), rows);
  if (!target.has_perplexity()) return;
  rows.push_back(
      {"perplexity", absl::StrFormat("%s, on the emulator; the gate is %g%%", PerplexityText(target.perplexity()),
                                     target.perplexity().max_increase_percent())});
}

}  // namespace hexforge
