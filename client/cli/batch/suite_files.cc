#include "client/cli/batch/suite_files.h"

#include "client/cli/compile_request.h"
#include "client/cli/hub_model.h"
#include "client/cli/llm/model_files.h"
#include "common/os/environment.h"
#include "common/os/file.h"
#include "common/qnn/language_models/file_names.h"
#include "common/text/printable.h"
#include "common/text/suggest.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMostSuiteBytes = 2 << 20;
constexpr size_t kMostMistakes = 50;
constexpr size_t kMostNeighbours = 2000;

fs::path Resolve(const fs::path& folder, const std::string& typed) {
  return typed.starts_with("~/") ? fs::path(Variable("HOME", folder / "~")) / typed.substr(2) : folder / typed;
}

// Empty if it is there.
std::string WhyMissing(const fs::path& folder, const v1::SuitePath& named) {
  const fs::path path = Resolve(folder, named.path());
  std::error_code error;
  if (named.kind() == v1::PATH_KIND_LANGUAGE_MODEL || fs::is_regular_file(path, error)) return "";
  if (named.kind() == v1::PATH_KIND_MODEL && named.path().starts_with("hf:")) return "";
  if (fs::is_directory(path, error)) {
    if (named.if_folder() == v1::FOLDER_KIND_PICTURES) return "";
    if (named.if_folder() == v1::FOLDER_KIND_TOKENIZER) {
      return fs::exists(path / kHubTokenizer, error)
                 ? ""
                 : absl::StrCat("the folder '", named.path(), "' has no ", kHubTokenizer);
    }
    if (named.kind() == v1::PATH_KIND_FILE) return absl::StrCat("'", named.path(), "' is a folder; name a file");
    return absl::StrCat("'", named.path(),
                        "' is a folder; add `llm: true` if it holds a language model, or else put hf: before it");
  }
  std::vector<std::string> names;
  for (fs::directory_iterator next(path.parent_path(), error), end;
       !error && next != end && names.size() < kMostNeighbours; next.increment(error)) {
    names.push_back(next->path().filename());
  }
  const std::vector<std::string> near = NearestChoices(path.filename().string(), names);
  const std::string missing = absl::StrCat("there is no file '", named.path(), "'");
  if (near.empty()) return missing + "; a path starts at the suite's folder";
  return absl::StrCat(missing, "; did you mean '", fs::path(named.path()).replace_filename(near[0]).string(), "'?");
}

absl::Status Attach(const Context& context, const fs::path& folder, v1::SuitePath& named, JobRequest& request) {
  const fs::path path = Resolve(folder, named.path());
  if (named.if_folder() == v1::FOLDER_KIND_PICTURES) return request.AttachSamples(path, *named.add_files());
  if (std::error_code error; named.if_folder() == v1::FOLDER_KIND_TOKENIZER && fs::is_directory(path, error)) {
    return request.Attach(path / kHubTokenizer, *named.add_files());
  }
  if (named.kind() == v1::PATH_KIND_FILE) return request.Attach(path, *named.add_files());
  if (named.kind() == v1::PATH_KIND_LANGUAGE_MODEL) {
    const std::string model = named.path().starts_with("~/") ? path.string() : named.path();
    HF_ASSIGN_OR_RETURN(const ModelFiles files,
                        FindModelFiles(context, {.model = model, .base = folder, .in_batch = true}));
    for (const auto& [name, file] : files) HF_RETURN_IF_ERROR(request.Attach(file, *named.add_files(), name));
    return absl::OkStatus();
  }
  v1::Graph graph;
  HF_RETURN_IF_ERROR(IsHubModel(named.path(), folder) ? AttachHubModel(named.path(), folder, graph, request)
                                                      : AttachModel(path, graph, request));
  *named.add_files() = graph.model();
  named.mutable_files()->MergeFrom(graph.external_data());
  return absl::OkStatus();
}

absl::Status Refuse(Remote& remote, const std::vector<std::string>& mistakes) {
  if (mistakes.empty()) return absl::OkStatus();
  for (const std::string& mistake : mistakes) remote.progress().Say(mistake);
  return absl::InvalidArgumentError(absl::StrCat("the suite has ", mistakes.size() >= kMostMistakes ? "at least " : "",
                                                 mistakes.size(), mistakes.size() == 1 ? " mistake" : " mistakes",
                                                 "; nothing was started"));
}

}  // namespace

absl::StatusOr<LocalSuite> LoadSuite(const Context& context, Remote& remote, const fs::path& path) {
  v1::CheckSuiteRequest request;
  HF_ASSIGN_OR_RETURN(*request.mutable_text(), AsWrongInput(ReadFile(path, kMostSuiteBytes)));
  request.set_file_name(Printable(path.string(), 300));
  HF_ASSIGN_OR_RETURN(const auto checked, remote.connection().Ask<v1::CheckSuiteResponse>(request, context.stop));
  const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
  const auto place = [&](const v1::SuitePath& named) { return absl::StrCat(request.file_name(), ":", named.line()); };
  std::vector<std::string> mistakes;
  for (const v1::SuiteMistake& mistake : checked.mistakes()) mistakes.push_back(mistake.message());
  for (const v1::SuitePath& named : checked.paths()) {
    if (mistakes.size() == kMostMistakes) break;
    const std::string missing = WhyMissing(folder, named);
    if (!missing.empty()) mistakes.push_back(absl::StrCat(place(named), ": ", missing));
  }
  HF_RETURN_IF_ERROR(Refuse(remote, mistakes));

  LocalSuite local;
  local.suite.set_text(request.text());
  local.suite.set_file_name(request.file_name());
  *local.suite.mutable_paths() = checked.paths();
  JobRequest attached(context);
  for (v1::SuitePath& named : *local.suite.mutable_paths()) {
    HF_RETURN_IF_ERROR(Annotate(Attach(context, folder, named, attached), place(named)));
  }
  local.files = std::move(attached.files);
  local.scratch = std::move(attached.scratch);
  return local;
}

}  // namespace hexforge
