#include "server/jobs/llm/build.h"

#include <algorithm>
#include <array>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/qnn/language_models/recipes.h"
#include "common/qnn/models/problem.h"
#include "server/jobs/llm/sizing.h"

namespace hexforge {
namespace {

constexpr int kUsualContextLen = 1024;
constexpr int kUsualPrefillLen = 32;
constexpr int kMinContextLen = 16;
constexpr int kCacheBits = 8;
constexpr std::array kPrecisions = {"16a8w", "16a4w", "16a4w_block"};

void SettleLengths(const v1::LlmSpec& spec, const records::LlmModel& model, SettledBuild& settled) {
  const auto refuse = [&](absl::string_view summary, absl::string_view fix) {
    settled.problems.push_back(MakeDiagnosis(Cause::kBadLengths, summary, fix));
  };
  const int trained = model.trained_context_len();
  const int longest = trained > 0 ? std::min(trained, kMaxContextLen) : kMaxContextLen;
  const int context = spec.context_len() != 0 ? spec.context_len() : std::min(kUsualContextLen, longest);
  settled.build.set_context_len(context);
  if (context < kMinContextLen || context > longest) {
    return refuse(
        absl::StrCat("A context of ", context, " tokens cannot work",
                     trained > 0 && context > trained ? absl::StrCat(": the model was trained for ", trained) : "",
                     "."),
        absl::StrCat("Give a --context-len from ", kMinContextLen, " to ", longest, "."));
  }
  if (spec.mode() == v1::LLM_MODE_KV) {
    if (spec.prefill_len() != 0) refuse("In kv mode there is no prefill graph.", "Drop --prefill-len, or --mode kv.");
    return;
  }
  const int prefill = spec.prefill_len() != 0 ? spec.prefill_len() : std::min(kUsualPrefillLen, context / 2);
  settled.build.set_prefill_len(prefill);
  if (prefill < 2) {
    refuse("A prefill graph reads at least 2 tokens at once.", "Raise --prefill-len, or use --mode kv.");
  } else if (prefill >= context) {
    refuse(absl::StrCat("A prefill of ", prefill, " tokens leaves no room for a prompt in a context of ", context, "."),
           "A prompt can have --context-len less --prefill-len tokens: raise the first, or lower the second.");
  }
}

void SettlePrecision(const v1::LlmSpec& spec, const LlmRecipe& recipe, SettledBuild& settled) {
  settled.precision = spec.precision().empty() ? recipe.precision : spec.precision();
  if (settled.precision != recipe.precision) settled.build.set_precision(settled.precision);
  if (!absl::c_linear_search(kPrecisions, settled.precision)) {
    settled.problems.push_back(
        MakeDiagnosis(Cause::kPrecisionUnsupported,
                      absl::StrCat("A language model cannot have the precision ", Quoted(spec.precision()), "."),
                      absl::StrCat("Choose one of ", absl::StrJoin(kPrecisions, ", "), ". This model's own is ",
                                   recipe.precision, ".")));
  }
  settled.build.set_cache_bits(kCacheBits);
  if (recipe.cache_bits == kCacheBits) return;
  AddNotice(Notice::kCacheNarrowed,
            absl::StrCat("The key-value cache has 8 bits, not the ", recipe.cache_bits, " of the recipe ", recipe.name,
                         ": ExecuTorch's export fails with the wider cache."),
            settled.notices);
}

}  // namespace

SettledBuild SettleBuild(const v1::LlmSpec& spec, const records::LlmModel& model) {
  SettledBuild settled;
  const LlmRecipe* recipe = RecipeNamed(model.recipe());
  if (recipe == nullptr) {
    settled.problems.push_back(MakeDiagnosis(Cause::kUnsupportedArchitecture,
                                             "The server no longer has this model's recipe.", "Submit it again."));
    return settled;
  }
  settled.build.set_recipe(recipe->name);
  SettleLengths(spec, model, settled);
  SettlePrecision(spec, *recipe, settled);
  settled.shards = spec.shards() != 0 ? spec.shards() : ChooseShards(model, settled.precision);
  if (settled.shards < 1 || settled.shards > model.layers()) {
    settled.problems.push_back(
        MakeDiagnosis(Cause::kBadShards, absl::StrCat("The model cannot be split into ", settled.shards, " shards."),
                      absl::StrCat("Give --shards from 1 to ", model.layers(), ", the number of its layers.")));
  }
  return settled;
}

}  // namespace hexforge
