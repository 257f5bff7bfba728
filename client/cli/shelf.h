// The files of a model in a folder here, or in a commit on the Hugging Face hub.
#pragma once

#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "client/cli/command.h"

namespace hexforge {

struct Shelf {
  // Downloads what the cache lacks, and tells the user so.
  absl::StatusOr<std::filesystem::path> Take(const std::string& name) const;
  // But for hidden ones, such as those that macOS leaves on a shared disk.
  std::vector<std::string> EndingIn(const std::string& suffix) const;

  std::set<std::string> names;
  std::function<absl::StatusOr<std::filesystem::path>(const std::string& name)> fetch;
};

absl::StatusOr<Shelf> OpenFolder(const std::filesystem::path& folder);
// For a `model` that is no folder or file here.
absl::StatusOr<Shelf> OpenHub(const Context& context, const std::string& model);

// The names of its safetensors files.
absl::StatusOr<std::vector<std::string>> HubWeights(const Shelf& shelf);

}  // namespace hexforge
