#include "server/jobs/llm/model_checks.h"

#include <set>

#include "common/os/status.h"
#include "common/qnn/language_models/file_names.h"
#include "common/qnn/language_models/weights.h"
#include "common/qnn/models/problem.h"
#include "server/jobs/kind/plan_builder.h"
#include "server/jobs/kind/spec_checks.h"
#include "server/store/memo.h"

namespace hexforge {

absl::Status CheckLayout(const Files& files, bool may_lack_model) {
  HF_RETURN_IF_ERROR(CheckCount("files of a language model", files.size(), kMaxListItems));
  std::set<std::string> names;
  int configs = 0;
  int checkpoints = 0;
  int shards = 0;
  for (const v1::File& file : files) {
    const std::string& name = file.name();
    const bool is_config = name == kHubConfig || name == kMetaConfig;
    HF_RETURN_IF_ERROR(
        Require((is_config || IsWeightsFile(name) || IsTokenizerFile(name)) && !absl::StrContains(name, '/'),
                Quoted(name), " is not the name of a language model's file"));
    HF_RETURN_IF_ERROR(Require(names.insert(name).second, "two files are named ", Quoted(name)));
    configs += is_config;
    checkpoints += name.ends_with(kMetaWeightsSuffix);
    shards += name.ends_with(kHubWeightsSuffix);
  }
  HF_RETURN_IF_ERROR(Require(names.contains(kHubTokenizer) != names.contains(kMetaTokenizer),
                             "a language model needs one tokenizer: tokenizer.json or tokenizer.model"));
  if (may_lack_model && configs + checkpoints + shards == 0) return absl::OkStatus();
  const bool whole = names.contains(kHubConfig) ? shards > 0 && checkpoints == 0 : shards == 0 && checkpoints == 1;
  return Require(configs == 1 && whole,
                 "a language model needs config.json and .safetensors files, or params.json and one .pth");
}

bool HasWeights(const Files& files) {
  return absl::c_any_of(files, [](const v1::File& file) { return IsWeightsFile(file.name()); });
}

absl::StatusOr<LlmConfig> CheckModelFiles(BlobStore& store, const Files& files, records::Job& job) {
  static auto& sound_weights = *new Memo<bool>(10'000);
  LlmConfig config;
  for (const v1::File& file : files) {
    const std::string key = absl::StrCat(job.project(), "/", file.sha256(), "/", file.name());
    if (IsTokenizerFile(file.name()) || sound_weights.Find(key)) continue;
    HF_ASSIGN_OR_RETURN(const MappedFile mapped, store.Map({job.project(), file.sha256()}));
    const bool is_config = !IsWeightsFile(file.name());
    if (is_config) config = ReadLlmConfig(file.name(), mapped.bytes());
    const std::optional<v1::Diagnosis> problem = is_config ? config.problem : CheckWeights(file.name(), mapped.bytes());
    if (problem) *job.mutable_view()->add_problems() = *problem;
    if (!problem && !is_config) sound_weights.Add(key, true);
  }
  if (config.problem) return config;
  records::LlmModel& model = *job.mutable_llm();
  model.set_recipe(config.recipe->name);
  model.set_parameters(config.parameters);
  model.set_layers(config.layers);
  model.set_trained_context_len(config.trained_context_len);
  return config;
}

void AddModelFiles(records::Node& node, Files files) {
  std::sort(files.begin(), files.end(), [](const v1::File& a, const v1::File& b) { return a.name() < b.name(); });
  for (const v1::File& file : files) AddInput(node, file, "model/" + file.name());
}

}  // namespace hexforge
