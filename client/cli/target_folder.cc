#include "client/cli/target_folder.h"

#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/connection/jobs.h"
#include "common/os/digest.h"
#include "common/os/file.h"
#include "common/os/status.h"
#include "common/qnn/binaries/runtime.h"
#include "common/qnn/estimates/latency.h"
#include "common/qnn/models/source_format.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

using Names = std::set<std::string>;

constexpr char kRecipeEnding[] = ".recipe.toml";

bool HasContent(const fs::path& path, const std::string& sha256, int64_t size_bytes) {
  std::error_code error;
  return std::cmp_equal(fs::file_size(path, error), size_bytes) && !error &&
         DigestFile(path).value_or(FileDigest()).sha256 == sha256;
}

bool IsInput(const v1::Job& job, const fs::path& path) {
  std::vector<v1::File> inputs(job.llm().files().begin(), job.llm().files().end());
  inputs.insert(inputs.end(), {job.llm().calibration(), job.compile().recipe()});
  for (const v1::Graph& graph : job.compile().graphs()) {
    inputs.insert(inputs.end(),
                  {graph.model(), graph.calibration(), graph.inputs(), graph.tokenizer(), graph.encodings()});
    inputs.insert(inputs.end(), graph.external_data().begin(), graph.external_data().end());
  }
  return absl::c_any_of(inputs,
                        [&](const v1::File& file) { return HasContent(path, file.sha256(), file.size_bytes()); });
}

Names FilesIn(const fs::path& folder) {
  Names names;
  std::error_code error;
  for (fs::directory_iterator next(folder, error), end; !error && next != end; next.increment(error)) {
    if (std::error_code ignored; next->is_regular_file(ignored)) names.insert(next->path().filename());
  }
  return names;
}

// Those of `files` that are contexts of the binary, with their manifests. Their names do not say whose they are.
Names ContextsOf(const fs::path& binary, const Names& files) {
  Names candidates = files;
  std::erase_if(candidates, [](const std::string& name) { return !name.ends_with(".bin") && !name.ends_with(".dlc"); });
  if (candidates.empty()) return {};
  Names contexts;
  const v1::BinaryInfo info = InspectBinary(binary).value_or(v1::BinaryInfo());
  for (const v1::Payload& payload : info.payloads()) {
    for (const std::string& name : candidates) {
      if (!HasContent(binary.parent_path() / name, payload.sha256(), payload.size_bytes())) continue;
      contexts.insert({name, fs::path(name).replace_extension(".json").string()});
    }
  }
  return contexts;
}

// The recipe and the quantized models that would be taken for the binary's.
Names SourcesOf(const v1::Job& job, const std::string& binary) {
  Names names;
  for (const SourceFormat* format : SourceFormats()) {
    absl::string_view stem = binary;
    if (!absl::ConsumeSuffix(&stem, absl::StripPrefix(BinaryName(format->id), "model"))) continue;
    const std::string quantized = QuantizedModelName(format->id);
    names.insert({absl::StrCat(stem, kRecipeEnding), absl::StrCat(stem, ".", quantized)});
    for (const v1::Graph& graph : job.compile().graphs()) {
      names.insert(absl::StrCat(stem, ".", graph.name(), ".", quantized));
    }
  }
  return names;
}

Names StaleFiles(const v1::Job& job, const v1::Target& target, const fs::path& folder) {
  const bool failed = HasFailedBinary(job, target);
  Names binaries(target.binary_names().begin(), target.binary_names().end());
  std::erase_if(binaries, [&](const std::string& name) { return IsInput(job, folder / name); });
  Names files = FilesIn(folder);
  Names stale = binaries;
  for (const v1::File& file : target.artifacts()) {
    stale.insert(file.name());
    // A target that passed is about to replace it. But a recipe may hold the user's edits.
    const bool is_other_recipe =
        file.name().ends_with(kRecipeEnding) && !HasContent(folder / file.name(), file.sha256(), file.size_bytes());
    if (!failed && !is_other_recipe) files.erase(file.name());
  }
  for (const std::string& binary : binaries) {
    stale.merge(ContextsOf(folder / binary, files));
    stale.merge(SourcesOf(job, binary));
    // A job that goes on will replace it.
    if (failed || IsFinal(job.state())) stale.insert(binary + kCostsEnding);
  }
  std::erase_if(stale, [&](const std::string& name) {
    return !files.contains(name) || IsInput(job, folder / name) ||
           (name.ends_with(kRecipeEnding) && IsInput(job, folder / (name + kPreviousSuffix)));
  });
  for (const std::string& other : files) {
    const auto loads = [&](const Runtime* runtime) { return other.ends_with(runtime->binary_ending); };
    if (binaries.contains(other) || std::ranges::none_of(Runtimes(), loads)) continue;
    for (const std::string& name : ContextsOf(folder / other, stale)) stale.erase(name);
  }
  return stale;
}

}  // namespace

bool HasFailedBinary(const v1::Job& job, const v1::Target& target) {
  return !job.has_run() && target.state() != v1::STATE_SUCCEEDED;
}

v1::Job WithoutResults(v1::Job job) {
  for (v1::Target& target : *job.mutable_targets()) {
    target.set_state(v1::STATE_CANCELLED);
    target.clear_artifacts();
  }
  return job;
}

absl::StatusOr<std::vector<std::string>> SetAsideOlder(const v1::Job& job, const v1::Target& target,
                                                       const fs::path& folder) {
  const Names stale = job.has_run() ? Names() : StaleFiles(job, target, folder);
  for (const std::string& name : stale) HF_RETURN_IF_ERROR(SetAside(folder / name));
  return std::vector<std::string>(stale.begin(), stale.end());
}

absl::Status SetAside(const fs::path& path) {
  const fs::path previous = path.string() + kPreviousSuffix;
  std::error_code error;
  if (fs::is_directory(path, error)) RemoveTree(previous);
  fs::rename(path, previous, error);
  if (!error) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("cannot set the older ", path.string(), " aside: ", error.message()));
}

}  // namespace hexforge
