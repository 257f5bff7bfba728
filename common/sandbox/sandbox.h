// Runs untrusted code with no network, few files, and limits. docs/sandbox.md says what it can and cannot do.
#pragma once

#include <filesystem>
#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "common/os/file.h"
#include "common/os/subprocess.h"
#include "common/sandbox/cgroup.h"
#include "common/sandbox/confinement.h"

namespace hexforge {

// Thread-safe. Every run gets a new sandbox, and none of its processes outlives the call or the caller.
class Sandbox {
 public:
  enum class Isolation { kRequired, kPreferred, kNone };

  struct Options {
    Isolation isolation = Isolation::kRequired;
    // If false, or if no cgroup is delegated to this process, memory and processes are watched through /proc.
    bool use_cgroups = true;
  };

  // Tries a sandbox. If the kernel refuses, that is FAILED_PRECONDITION with how to allow it; or for kPreferred, a
  // warning in the log and limits only. Call it before starting any other process: that would keep cgroup v2 from it.
  static absl::StatusOr<Sandbox> Create(Options options);

  bool isolated() const { return isolated_; }
  bool has_memory_cgroup() const { return !cgroups_.memory.folder.empty(); }

  // Runs a command to its end. It gets PATH, HOME, TMPDIR and `command.environment`, never this process's variables or
  // `command.descriptors`. Its program is visible if named by a path, and its folder is its /tmp unless given.
  //
  // CANCELLED after a stop. Any other error is the machine's fault.
  absl::StatusOr<StepOutcome> Run(const Command& command, Confinement confinement) const;

  // The same for code that is loaded already: `launch` hands the socket to a process that calls EnterSandbox with it.
  // Of `command`, only the folder and the environment count.
  using Launcher = std::function<absl::Status(const Fd& control)>;
  absl::StatusOr<StepOutcome> RunForked(const Launcher& launch, const Confinement& confinement,
                                        const Command& command = {}) const;

 private:
  Sandbox(bool isolated, OwnCgroups cgroups) : isolated_(isolated), cgroups_(std::move(cgroups)) {}
  absl::Status Try() const;

  bool isolated_;
  OwnCgroups cgroups_;
};

// Whether a step that is given `read_only` could read `path`.
bool IsVisibleInSandbox(const std::filesystem::path& path, std::vector<std::filesystem::path> read_only);

}  // namespace hexforge
