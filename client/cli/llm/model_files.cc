#include "client/cli/llm/model_files.h"

#include <functional>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "client/cli/progress.h"
#include "client/hub/snapshot.h"
#include "common/os/file.h"
#include "common/os/status.h"
#include "common/qnn/language_models/config.h"
#include "common/qnn/language_models/file_names.h"
#include "common/qnn/models/json_walk.h"
#include "common/text/encoding.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

constexpr char kWeightsIndex[] = "model.safetensors.index.json";
constexpr char kOnlyWeights[] = "model.safetensors";

// A folder here, or a commit on the hub.
struct Shelf {
  absl::StatusOr<fs::path> Take(const std::string& name) const {
    if (names.contains(name)) return fetch(name);
    return absl::InvalidArgumentError(absl::StrCat("it lacks ", name));
  }

  // But for hidden ones, such as those that macOS leaves on a shared disk.
  std::vector<std::string> EndingIn(const std::string& suffix) const {
    std::vector<std::string> found;
    for (const std::string& name : names) {
      if (name.ends_with(suffix) && !name.starts_with('.')) found.push_back(name);
    }
    return found;
  }

  std::set<std::string> names;
  std::function<absl::StatusOr<fs::path>(const std::string& name)> fetch;
};

absl::StatusOr<Shelf> OpenFolder(const fs::path& folder) {
  Shelf shelf{.fetch = [folder](const std::string& name) { return folder / name; }};
  std::error_code error;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    shelf.names.insert(entry->path().filename());
  }
  if (error) return absl::InvalidArgumentError(absl::StrCat("the folder cannot be read: ", error.message()));
  return shelf;
}

absl::Status CheckConfig(const std::string& name, const fs::path& path) {
  HF_ASSIGN_OR_RETURN(const MappedFile file, AsWrongInput(MappedFile::Open(path)));
  const std::optional<v1::Diagnosis> problem = ReadLlmConfig(name, file.bytes()).problem;
  if (!problem) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(problem->summary(), " ", problem->fix(), " [", problem->cause(), "]"));
}

// A model may keep a second copy of its weights, in another layout, beside those that its index names.
absl::StatusOr<std::vector<std::string>> HubWeights(const Shelf& shelf) {
  if (shelf.names.contains(kOnlyWeights)) return std::vector<std::string>{kOnlyWeights};
  std::vector<std::string> names = shelf.EndingIn(kHubWeightsSuffix);
  if (names.empty()) {
    return absl::InvalidArgumentError("it has no .safetensors weights: save it with transformers' save_pretrained");
  }
  if (!shelf.names.contains(kWeightsIndex)) return names;
  HF_ASSIGN_OR_RETURN(const fs::path index, shelf.Take(kWeightsIndex));
  HF_ASSIGN_OR_RETURN(const MappedFile file, AsWrongInput(MappedFile::Open(index)));
  std::set<std::string> listed;
  const auto keep = [&](const JsonValue& value) {
    if (value.PathIs({"weight_map", "*"})) listed.emplace(value.text);
    return value.text;
  };
  if (std::string storage; !WalkJson(AsUtf8(file.bytes(), storage), keep).ok() || listed.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(kWeightsIndex, " is damaged"));
  }
  return std::vector(listed.begin(), listed.end());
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
  Progress progress(context);
  const auto show = [&](const std::string& file_name, int64_t done_bytes, int64_t size_bytes) {
    v1::File file;
    file.set_name(file_name);
    file.set_size_bytes(size_bytes);
    progress.ShowTransfer("downloading", file, done_bytes);
  };
  const HubObserver observer{context.stop, [&](const std::string& line) { progress.Say(line); }, show};
  const absl::StatusOr<HubSnapshot> snapshot = HubSnapshot::Open(source.model, observer);
  HF_RETURN_IF_ERROR(Annotate(snapshot.status(), "no such folder or file here"));
  return Gather({snapshot->names, [&](const std::string& file) { return snapshot->Fetch(file, observer); }},
                {.model = source.model, .params = source.params, .tokenizer = source.tokenizer});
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
