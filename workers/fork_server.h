// The warm start: a Python process that has imported one toolchain, and forks for each step.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "common/os/installation.h"
#include "common/os/subprocess.h"
#include "hexforge/v1/toolchain.pb.h"

namespace hexforge {

// The process gets none of the worker's environment and no task, so a step inherits nothing of another. Thread-safe.
class ForkServer {
 public:
  struct Options {
    // Has bin/python and qnn/.
    std::filesystem::path toolchain;
    // Has the package hexforge_toolchain.
    std::filesystem::path python_folder = ToolchainPythonFolder();
  };

  // Waits for the toolchain's description, but not for its imports. INVALID_ARGUMENT if the folder is no toolchain.
  static absl::StatusOr<std::unique_ptr<ForkServer>> Start(Options options, std::stop_token stop = {});

  const v1::Toolchain& toolchain() const { return introduction_.toolchain; }
  // What a step must be able to read.
  const std::vector<std::filesystem::path>& paths() const { return introduction_.paths; }

  // Waits for the imports, and starts the process again if it has died. FAILED_PRECONDITION if the toolchain has
  // changed or does not load.
  absl::Status Revive(std::stop_token stop);
  // A Sandbox::Launcher.
  absl::Status Fork(const Fd& control);

 private:
  struct Introduction {
    v1::Toolchain toolchain;
    std::vector<std::filesystem::path> paths;
  };

  explicit ForkServer(Options options) : options_(std::move(options)) {}
  absl::StatusOr<Introduction> StartProcess(std::stop_token stop) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status AwaitImports(std::stop_token stop) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Options options_;
  Introduction introduction_;
  absl::Mutex mutex_;
  std::optional<Subprocess> process_ ABSL_GUARDED_BY(mutex_);
  Fd requests_ ABSL_GUARDED_BY(mutex_);
  // What the process has printed. It is closed once the imports have ended.
  Fd import_log_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace hexforge
