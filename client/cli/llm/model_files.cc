#include "client/cli/llm/model_files.h"

#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "client/cli/shelf.h"
#include "common/os/file.h"
#include "common/os/status.h"
#include "common/qnn/language_models/config.h"
#include "common/qnn/language_models/file_names.h"
#include "common/text/encoding.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

absl::Status CheckConfig(const std::string& name, const fs::path& path) {
  HF_ASSIGN_OR_RETURN(const MappedFile file, AsWrongInput(MappedFile::Open(path)));
  const std::optional<v1::Diagnosis> problem = ReadLlmConfig(name, file.bytes()).problem;
  if (!problem) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(problem->summary(), " ", problem->fix(), " [", problem->cause(), "]"));
}

absl::StatusOr<std::vector<std::string>> MetaWeights(const Shelf& shelf) {
  std::vector<std::string> names = shelf.EndingIn(kMetaWeightsSuffix);
  if (names.size() == 1) return names;
  return absl::InvalidArgumentError(
      names.empty() ? "it has no .pth checkpoint"
                    : absl::StrCat("it has several checkpoints (", absl::StrJoin(names, ", "), "): name a whole one"));
}

absl::Status AddCompanions(const Shelf& shelf, ModelFiles& files) {
  for (const char* name : kTokenizerCompanions) {
    if (!shelf.names.contains(name)) continue;
    HF_ASSIGN_OR_RETURN(files[name], shelf.Take(name));
  }
  return absl::OkStatus();
}

absl::Status AddTokenizer(const Shelf& shelf, const ModelSource& source, bool meta, ModelFiles& files) {
  if (source.tokenizer) {
    HF_ASSIGN_OR_RETURN(ModelFiles given, FindTokenizerFiles(*source.tokenizer));
    files.merge(given);
    return absl::OkStatus();
  }
  const std::string name = meta && !shelf.names.contains(kHubTokenizer) ? kMetaTokenizer : kHubTokenizer;
  if (!shelf.names.contains(name))
    return absl::InvalidArgumentError(absl::StrCat("it lacks ", name, ": give --tokenizer"));
  HF_ASSIGN_OR_RETURN(files[name], shelf.Take(name));
  return AddCompanions(shelf, files);
}

// `checkpoint` is set if the user named Meta's.
absl::StatusOr<ModelFiles> Gather(const Shelf& shelf, const ModelSource& source, const fs::path& checkpoint = {}) {
  const bool meta = !checkpoint.empty() || source.params || !shelf.names.contains(kHubConfig);
  if (meta && !source.params && !shelf.names.contains(kMetaConfig)) {
    return absl::InvalidArgumentError(checkpoint.empty()
                                          ? "it has neither Hugging Face's config.json nor Meta's params.json"
                                          : "there is no params.json beside it: give --params");
  }
  ModelFiles files;
  const std::string config = meta ? kMetaConfig : kHubConfig;
  HF_ASSIGN_OR_RETURN(files[config], source.params ? fs::path(*source.params) : shelf.Take(config));
  if (!source.in_batch) HF_RETURN_IF_ERROR(CheckConfig(config, files[config]));
  HF_RETURN_IF_ERROR(AddTokenizer(shelf, source, meta, files));
  // One name, so that the checkpoint's own is no part of a key.
  const std::string meta_name = absl::StrCat("checkpoint", kMetaWeightsSuffix);
  if (!checkpoint.empty()) {
    files[meta_name] = checkpoint;
    return files;
  }
  HF_ASSIGN_OR_RETURN(const std::vector<std::string> weights, meta ? MetaWeights(shelf) : HubWeights(shelf));
  for (const std::string& name : weights) {
    HF_ASSIGN_OR_RETURN(files[meta ? meta_name : name], shelf.Take(name));
  }
  return files;
}

absl::StatusOr<ModelFiles> GatherFromHub(const Context& context, const ModelSource& source) {
  HF_ASSIGN_OR_RETURN(const Shelf shelf, OpenHub(context, source.model));
  return Gather(shelf, {.model = source.model, .params = source.params, .tokenizer = source.tokenizer});
}

absl::StatusOr<ModelFiles> GatherFromAnywhere(const Context& context, const ModelSource& source) {
  const fs::path path = source.base / source.model;
  std::error_code error;
  if (source.model.empty() || !fs::exists(path, error)) return GatherFromHub(context, source);
  const bool is_folder = fs::is_directory(path, error);
  const bool is_checkpoint = !is_folder && (path.extension() == kMetaWeightsSuffix || path.extension() == ".pt");
  if (!is_folder && !is_checkpoint && path.extension() != ".json" && path.extension() != kHubWeightsSuffix) {
    return absl::InvalidArgumentError("give a model's folder, Meta's .pth checkpoint, or a name on the hub");
  }
  HF_ASSIGN_OR_RETURN(const Shelf shelf, OpenFolder(is_folder ? path : path.parent_path()));
  return Gather(shelf, source, is_checkpoint ? path : fs::path());
}

}  // namespace

absl::StatusOr<ModelFiles> FindModelFiles(const Context& context, const ModelSource& source) {
  return Annotate(GatherFromAnywhere(context, source), source.model);
}

absl::StatusOr<ModelFiles> FindTokenizerFiles(const fs::path& tokenizer) {
  HF_ASSIGN_OR_RETURN(const MappedFile file, Annotate(AsWrongInput(MappedFile::Open(tokenizer)), "--tokenizer"));
  std::string storage;
  const bool is_json = absl::StartsWith(absl::StripLeadingAsciiWhitespace(AsUtf8(file.bytes(), storage)), "{");
  ModelFiles files = {{is_json ? kHubTokenizer : kMetaTokenizer, tokenizer}};
  HF_ASSIGN_OR_RETURN(const Shelf shelf, OpenFolder(tokenizer.parent_path()));
  HF_RETURN_IF_ERROR(AddCompanions(shelf, files));
  return files;
}

}  // namespace hexforge
