#include "client/cli/shelf.h"

#include <memory>

#include "client/cli/progress.h"
#include "client/hub/snapshot.h"
#include "common/os/file.h"
#include "common/os/status.h"
#include "common/qnn/language_models/file_names.h"
#include "common/qnn/models/json_walk.h"
#include "common/text/encoding.h"

namespace hexforge {

namespace fs = std::filesystem;

absl::StatusOr<fs::path> Shelf::Take(const std::string& name) const {
  if (names.contains(name)) return fetch(name);
  return absl::InvalidArgumentError(absl::StrCat("it lacks ", name));
}

std::vector<std::string> Shelf::EndingIn(const std::string& suffix) const {
  std::vector<std::string> found;
  for (const std::string& name : names) {
    if (name.ends_with(suffix) && !name.starts_with('.')) found.push_back(name);
  }
  return found;
}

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

absl::StatusOr<Shelf> OpenHub(const Context& context, const std::string& model) {
  const auto progress = std::make_shared<Progress>(context);
  const auto show = [progress](const std::string& file_name, int64_t done_bytes, int64_t size_bytes) {
    v1::File file;
    file.set_name(file_name);
    file.set_size_bytes(size_bytes);
    progress->ShowTransfer("downloading", file, done_bytes);
  };
  const HubObserver observer{context.stop, [progress](const std::string& line) { progress->Say(line); }, show};
  HF_ASSIGN_OR_RETURN(const HubSnapshot snapshot,
                      Annotate(HubSnapshot::Open(model, observer), "no such folder or file here"));
  return Shelf{snapshot.names,
               [snapshot, observer](const std::string& file) { return snapshot.Fetch(file, observer); }};
}

// A model may keep a second copy of its weights, in another layout, beside those that its index names.
absl::StatusOr<std::vector<std::string>> HubWeights(const Shelf& shelf) {
  constexpr char kOnlyWeights[] = "model.safetensors";
  if (shelf.names.contains(kOnlyWeights)) return std::vector<std::string>{kOnlyWeights};
  std::vector<std::string> names = shelf.EndingIn(kHubWeightsSuffix);
  if (names.empty()) {
    return absl::InvalidArgumentError("it has no .safetensors weights: save it with transformers' save_pretrained");
  }
  if (!shelf.names.contains(kHubWeightsIndex)) return names;
  HF_ASSIGN_OR_RETURN(const fs::path index, shelf.Take(kHubWeightsIndex));
  HF_ASSIGN_OR_RETURN(const MappedFile file, AsWrongInput(MappedFile::Open(index)));
  std::set<std::string> listed;
  const auto keep = [&](const JsonValue& value) {
    if (value.PathIs({"weight_map", "*"})) listed.emplace(value.text);
    return value.text;
  };
  if (std::string storage; !WalkJson(AsUtf8(file.bytes(), storage), keep).ok() || listed.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(kHubWeightsIndex, " is damaged"));
  }
  return std::vector(listed.begin(), listed.end());
}

}  // namespace hexforge
