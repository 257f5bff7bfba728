#include "device_farm/kits/kits.h"

#include "common/os/installation.h"
#include "common/os/status.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

constexpr char kKitFolder[] = "kit";

}  // namespace

absl::StatusOr<Kit> Kits::Find(const KitQuery& query) {
  HF_ASSIGN_OR_RETURN(const ShelvedKit found, shelf_.Find(query));
  const std::string libraries = absl::StrCat("./", kKitFolder);
  Kit kit{.bundle = {.folder = kKitFolder},
          .runner = {.argv = {absl::StrCat(libraries, "/", query.Runner())},
                     .environment = {{"LD_LIBRARY_PATH", libraries}, {"ADSP_LIBRARY_PATH", libraries}}}};
  HF_ASSIGN_OR_RETURN(const Recipe recipe, FindRecipe(query));
  for (const std::string& word : recipe.runners.at(query.Runner()).arguments) kit.runner.argv.push_back(word);
  for (int index = 0; const v1::File& file : found.info.files()) {
    kit.bundle.files.push_back({found.paths[index++], {file.sha256(), file.size_bytes()}});
  }
  return kit;
}

absl::StatusOr<Kit> Kits::InPython(const std::string& module) const {
  const fs::path& toolchain = shelf_.toolchain();
  const fs::path python = toolchain / "bin/python";
  std::error_code error;
  const fs::path packages = fs::weakly_canonical(ToolchainPythonFolder(), error);
  for (const fs::path& file : {python, packages / "hexforge_toolchain/__init__.py"}) {
    if (!IsFilledFile(file))
      return absl::NotFoundError(absl::StrCat("no kit: ", file.string(), " is missing: run `hexforge setup`"));
  }
  return Kit{.bundle = {.folder = kKitFolder},
             .runner = {.argv = {python.string(), "-m", "hexforge_toolchain." + module},
                        .environment = {{"PYTHONPATH", packages.string()},
                                        {"LD_LIBRARY_PATH", (toolchain / "qnn/lib/x86_64-linux-clang").string()}},
                        .host_folders = {toolchain, packages}}};
}

std::vector<v1::KitInfo> Kits::ListFor(const std::string& abi, const v1::Soc& soc) {
  std::vector<v1::KitInfo> infos;
  for (const Recipe& recipe : RecipesFor(soc.htp_version())) {
    if (recipe.kit.abi != abi || (recipe.kit.backend == v1::BACKEND_LPAI && soc.lpai_version() == 0)) continue;
    if (const auto kit = shelf_.FindWithAnyRunner(recipe); kit.ok()) infos.emplace_back(kit->info).clear_files();
  }
  return infos;
}

}  // namespace hexforge
