#include "client/cli/hub_model.h"

#include "absl/strings/strip.h"
#include "client/cli/shelf.h"
#include "common/os/environment.h"
#include "common/qnn/language_models/file_names.h"
#include "common/qnn/models/hub/hub_config.h"
#include "common/qnn/models/model_info.h"
#include "common/text/printable.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

constexpr char kPrefix[] = "hf:";

absl::StatusOr<v1::ModelInfo> ReadConfig(const fs::path& path) {
  HF_ASSIGN_OR_RETURN(const MappedFile file, AsWrongInput(MappedFile::Open(path)));
  return ReadModelInfo(file.bytes());
}

// Before any weights are touched.
absl::Status CheckConfig(const fs::path& path) {
  HF_ASSIGN_OR_RETURN(const v1::ModelInfo model, ReadConfig(path));
  if (model.format() != v1::MODEL_FORMAT_HUB) {
    return absl::InvalidArgumentError("its config.json is neither transformers' nor timm's");
  }
  if (model.problems().empty()) return absl::OkStatus();
  const v1::Diagnosis& problem = model.problems(0);
  return absl::InvalidArgumentError(absl::StrCat(problem.summary(), " ", problem.fix(), " [", problem.cause(), "]"));
}

absl::Status Attach(const Shelf& shelf, const std::string& config_name, const std::string& title, v1::Graph& graph,
                    JobRequest& request) {
  HF_ASSIGN_OR_RETURN(const fs::path config, shelf.Take(config_name));
  HF_RETURN_IF_ERROR(CheckConfig(config));
  HF_ASSIGN_OR_RETURN(std::vector<std::string> names, HubWeights(shelf));
  if (names[0] != "model.safetensors" && shelf.names.contains(kHubWeightsIndex)) names.emplace_back(kHubWeightsIndex);
  for (const char* name : {kHubPreprocessor, kHubTokenizer}) {
    if (shelf.names.contains(name)) names.emplace_back(name);
  }
  HF_RETURN_IF_ERROR(request.Attach(config, *graph.mutable_model(), Printable(title, 200) + ".json"));
  for (const std::string& name : names) {
    HF_ASSIGN_OR_RETURN(const fs::path path, shelf.Take(name));
    HF_RETURN_IF_ERROR(request.Attach(path, *graph.add_external_data(), name));
  }
  return absl::OkStatus();
}

absl::Status AttachFromAnywhere(const std::string& model, const fs::path& base, v1::Graph& graph, JobRequest& request) {
  // No shell expands it after the prefix.
  const fs::path path = model.starts_with("~/") ? fs::path(Variable("HOME")) / model.substr(2) : base / model;
  std::error_code error;
  if (model.empty() || !fs::exists(path, error)) {
    HF_ASSIGN_OR_RETURN(const Shelf shelf, OpenHub(*request.context, model));
    const absl::string_view name = absl::StripSuffix(model, "/");
    return Attach(shelf, kHubConfig,
                  fs::path(std::string(name.substr(0, std::min(name.find('@'), name.find("/tree/"))))).filename(),
                  graph, request);
  }
  const fs::path config = fs::is_directory(path, error) ? path / kHubConfig : path;
  HF_ASSIGN_OR_RETURN(const Shelf shelf, OpenFolder(config.parent_path()));
  const fs::path folder = fs::canonical(fs::absolute(config, error).parent_path(), error);
  return Attach(shelf, config.filename(), config.filename() == kHubConfig ? folder.filename() : config.stem(), graph,
                request);
}

}  // namespace

bool IsHubModel(const std::string& typed, const fs::path& base) {
  std::error_code error;
  const fs::path path = base / typed;
  if (!fs::exists(path, error)) return typed.starts_with(kPrefix);
  if (fs::is_directory(path, error)) return fs::exists(path / kHubConfig, error);
  return path.extension() == ".json" && ReadConfig(path).value_or(v1::ModelInfo()).format() == v1::MODEL_FORMAT_HUB;
}

absl::Status AttachHubModel(const std::string& typed, const fs::path& base, v1::Graph& graph, JobRequest& request) {
  return Annotate(AttachFromAnywhere(std::string(absl::StripPrefix(typed, kPrefix)), base, graph, request), typed);
}

}  // namespace hexforge
