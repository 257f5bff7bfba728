#include "common/qnn/kits/shelf.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/os/file.h"
#include "common/os/installation.h"
#include "common/os/status.h"
#include "common/qnn/kits/library.h"
#include "common/text/printable.h"
#include "common/text/version.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

// FastRPC's, for the compute DSP, which has the HTP, and for the audio DSP, which has the LPAI.
constexpr char kComputeRpc[] = "libcdsprpc.so";
constexpr char kAudioRpc[] = "libadsprpc.so";

// By name, but for hidden entries and names that a message cannot hold.
std::map<std::string, fs::path> EntriesOf(const fs::path& folder) {
  std::map<std::string, fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    if (IsSafeRelativePath(name) && name[0] != '.' && Printable(name) == name) entries.emplace(name, *entry);
  }
  return entries;
}

fs::path Absolute(const fs::path& folder) {
  std::error_code error;
  return folder.empty() ? folder : fs::weakly_canonical(fs::absolute(folder, error), error);
}

// 75 for "arm64-v8a-htp-v75-direct", and 0 for a name without a version.
int VersionInName(absl::string_view name) {
  for (absl::string_view part : absl::StrSplit(name, '-')) {
    if (int version = 0; absl::ConsumePrefix(&part, "v") && absl::SimpleAtoi(part, &version)) return version;
  }
  return 0;
}

std::vector<Ingredient> FilesFor(const Recipe& recipe, const std::string& runner) {
  std::vector<Ingredient> files = recipe.runners.at(runner).files;
  files.insert(files.end(), recipe.libraries.begin(), recipe.libraries.end());
  return files;
}

}  // namespace

bool IsFilledFile(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error) && fs::file_size(path, error) > 0 && !error;
}

KitShelf::KitShelf(const fs::path& toolchain, const fs::path& lab_folder)
    : toolchain_(Absolute(toolchain)), lab_folder_(Absolute(lab_folder)) {}

fs::path KitShelf::InInstallation(const std::string& source) const {
  return absl::StrReplaceAll(source, {{"{toolchain}", toolchain_.string()},
                                      {"{libexec}", (InstallationPrefix() / "libexec/hexforge").string()}});
}

fs::path KitShelf::PathOf(const Recipe& recipe, const Ingredient& file) const {
  if (recipe.name.empty()) return InInstallation(file.source);
  return lab_folder_.empty() ? fs::path() : lab_folder_ / recipe.name / file.name;
}

std::vector<std::string> KitShelf::Missing(const Recipe& recipe, const std::string& runner) const {
  std::vector<std::string> missing;
  for (const Ingredient& file : FilesFor(recipe, runner)) {
    const fs::path path = PathOf(recipe, file);
    if (!IsFilledFile(path)) missing.push_back(recipe.name.empty() ? path.string() : file.name);
  }
  return missing;
}

absl::StatusOr<ShelvedKit> KitShelf::Find(const KitQuery& query) {
  HF_ASSIGN_OR_RETURN(const Recipe recipe, FindRecipe(query));
  const std::string missing = absl::StrJoin(Missing(recipe, query.Runner()), ", ");
  if (missing.empty()) return FindWithAnyRunner(recipe);
  if (recipe.name.empty()) {
    return absl::NotFoundError(
        absl::StrCat("no kit: this installation lacks ", missing, ": run `hexforge setup`, or correct --toolchain"));
  }
  const fs::path folder = lab_folder_.empty() ? "start the farm with --kits DIR; DIR" : lab_folder_;
  return absl::NotFoundError(absl::StrCat("no kit: ", (folder / recipe.name).string(), " lacks ", missing,
                                          ": make it with ", KitCommand(query)));
}

absl::StatusOr<ShelvedKit> KitShelf::FindWithAnyRunner(const Recipe& recipe) {
  ShelvedKit kit;
  kit.info.set_abi(recipe.kit.abi);
  kit.info.set_backend(recipe.kit.backend);
  kit.info.set_htp_version(recipe.kit.htp_version);
  kit.info.set_direct(recipe.kit.direct);
  std::map<std::string, fs::path> by_name;
  for (const auto& [runner, unused] : recipe.runners) {
    if (!Missing(recipe, runner).empty()) continue;
    kit.info.add_runners(runner);
    for (const Ingredient& file : FilesFor(recipe, runner)) by_name.emplace(file.name, PathOf(recipe, file));
  }
  if (by_name.empty()) return absl::NotFoundError("no kit: it has no runner with all its files");
  // Such as the NDK's libc++_shared.so, for a runner that was linked with it.
  if (!recipe.name.empty()) by_name.merge(EntriesOf(lab_folder_ / recipe.name));
  for (const std::string& also : recipe.also) by_name.merge(EntriesOf(InInstallation(also)));

  for (const auto& [name, path] : by_name) {
    if (!IsFilledFile(path)) continue;
    HF_ASSIGN_OR_RETURN(const FileFacts facts, Read(path));
    v1::File& file = *kit.info.add_files();
    file.set_name(name);
    file.set_sha256(facts.digest.sha256);
    file.set_size_bytes(facts.digest.size_bytes);
    kit.paths.push_back(path);
    if (kit.info.qnn_version().empty() || IsOlderQnn(facts.qnn_version, kit.info.qnn_version())) {
      kit.info.set_qnn_version(facts.qnn_version);
    }
  }
  return kit;
}

KitQuery KitShelf::WithRunnerAtHand(KitQuery query) const {
  const Recipe recipe = FindRecipe(query).value_or(Recipe());
  query.runner = recipe.runners.contains(kSmallRunner) ? kSmallRunner : query.Runner();
  for (const auto& [name, runner] : recipe.runners) {
    if (!IsFilledFile(PathOf(recipe, runner.files.front()))) continue;
    query.runner = name;
    break;
  }
  return query;
}

std::vector<ShelvedKit> KitShelf::LabKits() {
  std::vector<ShelvedKit> kits;
  for (const auto& [name, folder] : EntriesOf(lab_folder_)) {
    for (const Recipe& recipe : RecipesFor(VersionInName(name))) {
      if (recipe.name != name) continue;
      if (absl::StatusOr<ShelvedKit> kit = FindWithAnyRunner(recipe); kit.ok()) kits.push_back(*std::move(kit));
    }
  }
  return kits;
}

std::vector<std::string> KitShelf::Check(const KitQuery& query) {
  const absl::StatusOr<Recipe> recipe = FindRecipe(query);
  if (!recipe.ok()) return {std::string(recipe.status().message())};
  std::map<std::string, Ingredient> files;
  for (const auto& [runner, own] : recipe->runners) {
    if (runner != query.Runner() && !IsFilledFile(PathOf(*recipe, own.files.front()))) continue;
    for (const Ingredient& file : FilesFor(*recipe, runner)) files.emplace(file.name, file);
  }
  std::vector<std::string> problems;
  std::map<std::string, std::vector<std::string>> names_by_version;
  for (const auto& [name, file] : files) {
    const fs::path path = PathOf(*recipe, file);
    const absl::StatusOr<FileFacts> facts =
        IsFilledFile(path) ? Read(path) : absl::NotFoundError(name + " is missing or empty");
    if (!facts.ok()) {
      problems.emplace_back(facts.status().message());
      continue;
    }
    if (!facts->qnn_version.empty()) names_by_version[facts->qnn_version].push_back(name);
    const char* rpc_library = recipe->kit.backend == v1::BACKEND_LPAI ? kAudioRpc : kComputeRpc;
    if (!facts->rpc_library.empty() && facts->rpc_library != rpc_library) {
      problems.push_back(
          absl::StrCat(name, " was built for another DSP: it calls ", facts->rpc_library, ", not ", rpc_library));
    }
    if (recipe->kit.backend == v1::BACKEND_HTP && facts->hexagon_version > query.htp_version) {
      problems.push_back(absl::StrCat(name, " is for Hexagon v", facts->hexagon_version, ", not v", query.htp_version));
    }
    // A lab may wrap a runner in a script.
    if (facts->machine == file.machine || (facts->is_script && recipe->runners.contains(name))) continue;
    problems.push_back(absl::StrCat(name, facts->machine.empty() ? " is no ELF file" : " is for " + facts->machine,
                                    ", but must be for ", file.machine));
  }
  if (names_by_version.size() > 1) {
    const auto format = [](std::string* text, const auto& entry) {
      absl::StrAppend(text, entry.first, " (", absl::StrJoin(entry.second, ", "), ")");
    };
    problems.push_back("the libraries must be of one QNN, but are of " +
                       absl::StrJoin(names_by_version, " and ", format));
  }
  if (!recipe->name.empty()) {
    const std::string version = ReadFile(lab_folder_ / recipe->name / kExecutorchVersionFile, 100).value_or("");
    if (std::string problem = CheckExecutorch(version); !problem.empty()) problems.push_back(std::move(problem));
  }
  return problems;
}

std::string KitShelf::CheckExecutorch(absl::string_view version) const {
  version = absl::StripAsciiWhitespace(version);
  for (const auto& [name, unused] : EntriesOf(toolchain_ / "executorch/..")) {
    absl::string_view own = name;
    if (!absl::ConsumePrefix(&own, "executorch-") || !absl::ConsumeSuffix(&own, ".dist-info")) continue;
    if (version.empty() || !IsOlderVersion(version, own)) return "";
    return absl::StrCat("its runners are of ExecuTorch ", Printable(version, 40),
                        ", which may not load what the toolchain compiles: check out v", own);
  }
  return "";
}

absl::StatusOr<KitShelf::FileFacts> KitShelf::Read(const fs::path& file) {
  struct stat status{};
  if (stat(file.c_str(), &status) != 0) return ErrnoError(absl::StrCat("cannot read ", file.string()));
  // Not the time of the last write, which `cp -p` and archives set at will.
  const std::string stamp =
      absl::StrCat(status.st_ino, " ", status.st_size, " ", status.st_ctim.tv_sec, " ", status.st_ctim.tv_nsec);
  const absl::MutexLock lock(&mutex_);
  FileFacts& facts = facts_[file];
  if (facts.stamp == stamp) return facts;

  // Not mapped: a library that is being copied over would shrink under the mapping.
  constexpr size_t kOverlapBytes = 64;
  const bool is_qualcomms = absl::StartsWith(file.filename().string(), "libQnn");
  const bool calls_a_dsp = file.filename() == kDirectRunner || file.filename() == "libqnn_executorch_stub.so";
  FileFacts fresh{.stamp = stamp};
  Sha256 hash;
  std::string window;
  HF_ASSIGN_OR_RETURN(const Fd opened, OpenFile(file, O_RDONLY));
  HF_RETURN_IF_ERROR(ReadPieces(opened, [&](absl::string_view piece) {
    if (fresh.digest.size_bytes == 0) {
      fresh.machine = ElfMachine(piece);
      fresh.hexagon_version = HexagonVersion(piece);
      fresh.is_script = absl::StartsWith(piece, "#!/system/bin/sh") || absl::StartsWith(piece, "#!/bin/sh");
      // The libraries that a program needs are named near its start.
      for (const char* library : {kAudioRpc, kComputeRpc}) {
        if (calls_a_dsp && absl::StrContains(piece, library)) fresh.rpc_library = library;
      }
    }
    hash.Update(piece);
    fresh.digest.size_bytes += std::ssize(piece);
    if (is_qualcomms && fresh.qnn_version.empty()) {
      window.erase(0, window.size() - std::min(window.size(), kOverlapBytes));
      fresh.qnn_version = QnnVersionIn(window.append(piece.data(), piece.size()));
    }
    return absl::OkStatus();
  }));
  fresh.digest.sha256 = hash.Finish();
  return facts = fresh;
}

}  // namespace hexforge
