#include "common/sandbox/sandbox.h"

#include <algorithm>
#include <optional>

#include "absl/strings/match.h"
#include "common/os/installation.h"
#include "common/os/log.h"
#include "common/os/status.h"
#include "common/sandbox/inside/plan.h"
#include "common/sandbox/inside/root.h"
#include "common/sandbox/supervisor.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

// The kernel's own limits lie just past the step's, so that the supervisor sees which one was passed.
constexpr int64_t kSpareProcesses = 16;

constexpr absl::string_view kHowToAllow =
    "It needs Linux 5.14 or later and user namespaces. On Ubuntu 24.04, allow them with `sudo sysctl "
    "kernel.apparmor_restrict_unprivileged_userns=0` or an AppArmor profile; elsewhere see the sysctls "
    "user.max_user_namespaces and kernel.unprivileged_userns_clone. docs/sandbox.md has the profile, and the options "
    "for containers.";

fs::path KeeperProgram() { return InstallationPrefix() / "libexec/hexforge/hexforge-sandbox"; }

fs::path Absolute(const fs::path& path) {
  std::error_code error;
  return fs::absolute(path, error);
}

SandboxPlan MakePlan(const Command& command, const Confinement& confinement, const fs::path& temporary) {
  SandboxPlan plan{
      .temporary_folder = temporary,
      .working_folder = command.folder.empty() ? temporary : Absolute(command.folder),
      .environment = {"HOME=" + temporary.string(), "TMPDIR=" + temporary.string()},
      .temporary_bytes = confinement.limits.memory_bytes,
      .file_bytes = confinement.limits.output_bytes + 1,
      .processes = confinement.limits.processes + kSpareProcesses,
  };
  for (const fs::path& path : confinement.read_only) plan.read_only.push_back(Absolute(path));
  for (const fs::path& path : confinement.writable) plan.writable.push_back(Absolute(path));
  for (const auto& [name, value] : command.environment) plan.environment.push_back(absl::StrCat(name, "=", value));
  return plan;
}

}  // namespace

absl::StatusOr<Sandbox> Sandbox::Create(Options options) {
  Sandbox sandbox(options.isolation != Isolation::kNone, options.use_cgroups ? ClaimCgroups() : OwnCgroups());
  if (sandbox.Try().ok()) return sandbox;
  // A cgroup can be writable and still take no process.
  if (!Sandbox(false, sandbox.cgroups_).Try().ok()) sandbox.cgroups_ = {};
  const absl::Status tried = sandbox.Try();
  if (tried.ok()) return sandbox;
  sandbox.isolated_ = false;
  // If this fails too, isolation is not what is wrong.
  HF_RETURN_IF_ERROR(Annotate(sandbox.Try(), "cannot start steps"));
  const std::string refusal = absl::StrCat("the kernel refuses the sandbox (", tried.message(), "). ", kHowToAllow);
  if (options.isolation == Isolation::kRequired) {
    return absl::FailedPreconditionError(
        absl::StrCat(refusal, " If you trust every model, --allow-unsandboxed runs steps without it."));
  }
  LogWarning("steps run without a sandbox, so a model can do all that this user can: ", refusal);
  return sandbox;
}

absl::Status Sandbox::Try() const {
  HF_ASSIGN_OR_RETURN(const StepOutcome outcome, Run({}, {}));
  if (outcome.ending == StepEnding::kExited && outcome.exit_status == 0) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("an empty step ended with status ", outcome.exit_status));
}

absl::StatusOr<StepOutcome> Sandbox::Run(const Command& command, Confinement confinement) const {
  Command keeper{.argv = command.argv, .environment = {{"PATH", "/usr/bin:/bin"}}, .inherit_environment = false};
  if (!keeper.argv.empty() && absl::StrContains(keeper.argv[0], '/')) {
    keeper.argv[0] = confinement.read_only.emplace_back(Absolute(command.folder / keeper.argv[0]));
  }
  keeper.argv.insert(keeper.argv.begin(), KeeperProgram());
  std::optional<Subprocess> process;
  const auto launch = [&](const Fd& control) {
    keeper.descriptors[3] = control.get();
    absl::StatusOr<Subprocess> started = Subprocess::Start(keeper);
    if (!started.ok()) return started.status();
    process.emplace(*std::move(started));
    return absl::OkStatus();
  };
  return RunForked(launch, confinement, command);
}

absl::StatusOr<StepOutcome> Sandbox::RunForked(const Launcher& launch, const Confinement& confinement,
                                               const Command& command) const {
  std::optional<TempFolder> temporary;
  if (!isolated_) {
    HF_ASSIGN_OR_RETURN(TempFolder folder, TempFolder::Create());
    temporary.emplace(std::move(folder));
  }
  SandboxPlan plan = MakePlan(command, confinement, temporary ? temporary->path() : "/tmp");
  plan.isolated = isolated_;
  if (temporary) plan.writable.push_back(temporary->path());
  StepCgroups cgroups;
  HF_RETURN_IF_ERROR(cgroups.Make(cgroups_, confinement.limits.memory_bytes, plan.processes));
  plan.cgroups = cgroups.folders();
  return Supervise(launch, plan, confinement, cgroups);
}

bool IsVisibleInSandbox(const fs::path& path, std::vector<fs::path> read_only) {
  const auto real = [](const fs::path& name) {
    std::error_code error;
    return (fs::weakly_canonical(Absolute(name), error) / "").string();
  };
  std::ranges::copy(SystemPaths(), std::back_inserter(read_only));
  return std::ranges::any_of(read_only, [&](const fs::path& shown) { return real(path).starts_with(real(shown)); });
}

}  // namespace hexforge
