#include "common/qnn/language_models/config.h"

#include <cmath>
#include <map>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/ids/ids.h"
#include "common/qnn/language_models/file_names.h"
#include "common/qnn/models/json_walk.h"
#include "common/qnn/models/problem.h"
#include "common/text/encoding.h"

namespace hexforge {
namespace {

// With these, no count of parameters overflows.
constexpr int64_t kMostLayers = 1024;
constexpr int64_t kMostHeads = 1024;
constexpr int64_t kMostWidth = 1 << 20;
constexpr int64_t kMostTokens = 1 << 30;

struct Sizes {
  int64_t Parameters() const {
    return width * (2 * vocabulary + layers * (2 * (heads + cache_heads) * head_width + 3 * hidden_width));
  }

  int64_t width = 0;
  int64_t hidden_width = 0;
  int64_t layers = 0;
  int64_t heads = 0;
  int64_t cache_heads = 0;
  int64_t head_width = 0;
  int64_t vocabulary = 0;
  int64_t context = 0;
};

class Reader {
 public:
  explicit Reader(absl::string_view name) : name_(name) {}

  LlmConfig Read(absl::string_view bytes) && {
    Parse(bytes);
    const bool meta = name_ == kMetaConfig;
    const std::string type = meta ? "llama" : values_["model_type"];
    CheckArchitecture(type);
    const Sizes sizes = meta ? MetaSizes() : HubSizes();
    if (sizes.heads % sizes.cache_heads != 0) Damaged("its key-value heads do not divide its attention heads");
    if (problem_) return {.problem = std::move(problem_)};
    return {.recipe = ChooseRecipe(type, sizes.Parameters()),
            .parameters = sizes.Parameters(),
            .layers = static_cast<int>(sizes.layers),
            .vocabulary_size = static_cast<int>(sizes.vocabulary),
            .trained_context_len = static_cast<int>(sizes.context)};
  }

 private:
  void Refuse(Cause cause, absl::string_view summary, absl::string_view fix) {
    if (!problem_) problem_ = MakeDiagnosis(cause, summary, fix);
  }

  void Damaged(absl::string_view how) {
    Refuse(Cause::kBadModelFile, absl::StrCat(name_, " does not describe a language model: ", how, "."),
           "Give the model's own files, as they were saved.");
  }

  void Parse(absl::string_view bytes) {
    if (std::ssize(bytes) > kMaxLlmConfigBytes) return Damaged("it is larger than 1 MiB");
    const auto keep = [&](const JsonValue& value) {
      if (!value.path.empty() && (value.is_string || value.text != "null")) {
        values_[value.path[0]] = std::string(value.text);
      }
      return value.text;
    };
    std::string storage;
    if (!WalkJson(AsUtf8(bytes, storage), keep).ok()) Damaged("it is not whole JSON");
  }

  void CheckArchitecture(const std::string& type) {
    const std::string supported =
        absl::StrCat("The model types with a recipe are ", absl::StrJoin(SupportedModelTypes(), ", "),
                     ". For another model, export it yourself and use `hexforge compile`.");
    const std::string& head = values_["architectures"];
    if (type.empty()) {
      Refuse(Cause::kUnsupportedArchitecture, absl::StrCat(name_, " names no model_type."), supported);
    } else if (ChooseRecipe(type, 0) == nullptr) {
      Refuse(Cause::kUnsupportedArchitecture,
             absl::StrCat("ExecuTorch has no recipe for the model type ", Quoted(type), "."), supported);
    } else if (absl::StrContains(head, "For") && !head.ends_with("ForCausalLM")) {
      Refuse(Cause::kUnsupportedArchitecture, absl::StrCat("A ", Quoted(head), " does not generate text."), supported);
    } else if (values_.contains("moe_args") || values_.contains("vision_chunk_size")) {
      Refuse(Cause::kUnsupportedArchitecture, "This Llama has experts or reads pictures.", supported);
    } else if (values_.contains("quantization_config") || values_.contains("quantization_args")) {
      Refuse(Cause::kAlreadyQuantized,
             "The model's weights are quantized already, in a form that the NPU does not take.",
             "Give the float model that they came from.");
    }
  }

  // After a problem it gives 1, so that the sums go on.
  int64_t Size(const std::string& key, int64_t most, std::optional<int64_t> otherwise = std::nullopt) {
    const auto found = values_.find(key);
    if (found == values_.end() && otherwise) return *otherwise;
    int64_t size = 0;
    if (found != values_.end() && absl::SimpleAtoi(found->second, &size) && size >= 1 && size <= most) return size;
    Damaged(found == values_.end()
                ? absl::StrCat("it lacks ", key)
                : absl::StrCat(key, " is ", Quoted(found->second), ", not a whole number from 1 to ", most));
    return 1;
  }

  Sizes HubSizes() {
    Sizes sizes{.width = Size("hidden_size", kMostWidth),
                .hidden_width = Size("intermediate_size", kMostWidth),
                .layers = Size("num_hidden_layers", kMostLayers),
                .heads = Size("num_attention_heads", kMostHeads),
                .vocabulary = Size("vocab_size", kMostTokens),
                .context = Size("max_position_embeddings", kMostTokens, 0)};
    sizes.cache_heads = Size("num_key_value_heads", kMostHeads, sizes.heads);
    sizes.head_width = Size("head_dim", kMostWidth, sizes.width / sizes.heads);
    return sizes;
  }

  Sizes MetaSizes() {
    Sizes sizes{.width = Size("dim", kMostWidth),
                .layers = Size("n_layers", kMostLayers),
                .heads = Size("n_heads", kMostHeads),
                .vocabulary = Size("vocab_size", kMostTokens)};
    sizes.cache_heads = Size("n_kv_heads", kMostHeads, sizes.heads);
    sizes.head_width = Size("head_dim", kMostWidth, sizes.width / sizes.heads);
    // Meta gives a rule for the feed-forward width, in place of the width.
    double factor = 0;
    if (!absl::SimpleAtod(values_["ffn_dim_multiplier"], &factor) || !(factor > 0 && factor < 16)) factor = 1;
    const int64_t step = Size("multiple_of", kMostWidth, 256);
    const auto least = static_cast<int64_t>(factor * std::floor(8.0 * static_cast<double>(sizes.width) / 3));
    sizes.hidden_width = Size("hidden_dim", kMostWidth, (least + step - 1) / step * step);
    return sizes;
  }

  const absl::string_view name_;
  // By top-level key. Of a list or an object, the last value in it.
  std::map<std::string, std::string> values_;
  std::optional<v1::Diagnosis> problem_;
};

}  // namespace

LlmConfig ReadLlmConfig(absl::string_view name, absl::string_view bytes) { return Reader(name).Read(bytes); }

}  // namespace hexforge
