// The kits on this host: a lab's, each in a folder, and the emulator's, which comes with the installation.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "common/os/digest.h"
#include "common/qnn/kits/recipe.h"
#include "hexforge/v1/kit.pb.h"

namespace hexforge {

// In a kit: the version of the ExecuTorch that its runners were built from, if that is known.
inline constexpr char kExecutorchVersionFile[] = "executorch.version";

struct ShelvedKit {
  // With its files in the order of their names, and the runners that have all their files.
  v1::KitInfo info;
  // One for each of `info.files`.
  std::vector<std::filesystem::path> paths;
};

// Looks at the disk on every call, so a kit can be added or mended meanwhile, but reads only files that have changed.
// Thread-safe.
class KitShelf {
 public:
  // `lab_folder` may be empty.
  KitShelf(const std::filesystem::path& toolchain, const std::filesystem::path& lab_folder);

  // Asks only that each file is there and not empty. NOT_FOUND names all that is missing, and the cure.
  absl::StatusOr<ShelvedKit> Find(const KitQuery& query);
  // The kit if it has any runner.
  absl::StatusOr<ShelvedKit> FindWithAnyRunner(const Recipe& recipe);
  // With the runner whose program is there, so that its lacks can be named. If none is, the small one.
  KitQuery WithRunnerAtHand(KitQuery query) const;
  // Those that have any runner, in the order of their names.
  std::vector<ShelvedKit> LabKits();

  // All that is wrong with a kit, each as a phrase: a missing file, the wrong ELF machine, libraries of two versions,
  // files for another DSP, runners of an older ExecuTorch. It covers the runner that is asked for, and any other that
  // the kit has.
  std::vector<std::string> Check(const KitQuery& query);

  // Why runners of this version of ExecuTorch will not do. Empty if they will, or if a version is not known.
  std::string CheckExecutorch(absl::string_view version) const;

  const std::filesystem::path& toolchain() const { return toolchain_; }

 private:
  struct FileFacts {
    // Changes whenever the file does.
    std::string stamp;
    FileDigest digest;
    std::string machine;
    bool is_script = false;
    std::string qnn_version;
    int hexagon_version = 0;
    // Of a direct runner: the library through which it reaches its DSP.
    std::string rpc_library;
  };

  std::filesystem::path InInstallation(const std::string& source) const;
  std::filesystem::path PathOf(const Recipe& recipe, const Ingredient& file) const;
  std::vector<std::string> Missing(const Recipe& recipe, const std::string& runner) const;
  absl::StatusOr<FileFacts> Read(const std::filesystem::path& file);

  const std::filesystem::path toolchain_;
  const std::filesystem::path lab_folder_;
  absl::Mutex mutex_;
  std::map<std::filesystem::path, FileFacts> facts_ ABSL_GUARDED_BY(mutex_);
};

bool IsFilledFile(const std::filesystem::path& path);

}  // namespace hexforge
