// The built-in emulator: a device whose runners are sandboxed processes of this host.

#include <algorithm>
#include <mutex>
#include <utility>

#include "absl/strings/match.h"
#include "common/os/digest.h"
#include "common/os/file.h"
#include "common/os/installation.h"
#include "common/os/status.h"
#include "common/qnn/kits/recipe.h"
#include "common/sandbox/failure.h"
#include "common/sandbox/resources.h"
#include "common/sandbox/sandbox.h"
#include "device_farm/transports/transport.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

struct LocalDeviceOptions {
  Sandbox sandbox;
  // The farm's. Each open device has a folder of its own in `emulator` there.
  fs::path work_folder;
  int64_t memory_bytes = 0;
};

// A runner reads its bundles, writes its outputs and sees nothing else: not even the golden values.
class LocalDevice : public Device {
 public:
  explicit LocalDevice(LocalDeviceOptions options) : options_(std::move(options)) {}
  ~LocalDevice() override { RemoveTree(run_); }

  absl::Status Prepare(const std::vector<Bundle>& bundles, int64_t output_bytes, const Log&, std::stop_token) override {
    RemoveTree(run_);
    read_only_ = {run_};
    output_bytes_ = output_bytes;
    HF_RETURN_IF_ERROR(MakeFolder(outputs_));
    for (const Bundle& bundle : bundles) {
      HF_RETURN_IF_ERROR(MakeFolder(run_ / bundle.folder));
      for (const BundleFile& file : bundle.files) HF_RETURN_IF_ERROR(Link(file.path, run_ / bundle.folder));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Ending> Run(const Invocation& invocation, const Log& log, std::stop_token stop) override {
    // Outputs of the wrong size deserve a better message than a limit's.
    constexpr int64_t kSpareOutputBytes = int64_t{1} << 30;
    Confinement confinement{.read_only = read_only_,
                            .writable = {outputs_},
                            .limits = {.memory_bytes = options_.memory_bytes,
                                       .time = invocation.timeout,
                                       .output_bytes = 2 * output_bytes_ + kSpareOutputBytes},
                            .on_log = log,
                            .stop = stop};
    confinement.read_only.insert(confinement.read_only.end(), invocation.host_folders.begin(),
                                 invocation.host_folders.end());
    Command command{.argv = invocation.argv, .environment = invocation.environment, .folder = run_};
    command.argv[0] = (run_ / command.argv[0]).lexically_normal().string();
    HF_ASSIGN_OR_RETURN(const StepOutcome outcome, options_.sandbox.Run(command, confinement));

    // The step logs its own failure.
    confinement.on_log = nullptr;
    std::optional<v1::Diagnosis> failure = StepFailure(outcome, confinement);
    if (failure && failure->fault() == v1::FAULT_MACHINE) return absl::AbortedError(failure->summary());
    if (outcome.ending != StepEnding::kExited) return Ending{.passed_limit = std::move(failure)};
    return Ending{.exit_status = outcome.exit_status};
  }

  absl::StatusOr<FileSizes> ListOutputs(std::stop_token) override {
    FileSizes sizes;
    std::error_code error;
    for (fs::directory_iterator entry(outputs_, error); !error && entry != fs::directory_iterator();
         entry.increment(error)) {
      // A link would lead out of the sandbox.
      if (!fs::is_regular_file(entry->symlink_status(error))) continue;
      sizes[entry->path().filename().string()] = static_cast<int64_t>(entry->file_size(error));
    }
    HF_RETURN_IF_ERROR(absl::ErrnoToStatus(error.value(), absl::StrCat("cannot list ", outputs_.string())));
    return sizes;
  }

  absl::Status Pull(const std::vector<std::string>& outputs, const fs::path& folder, std::stop_token) override {
    for (const std::string& name : outputs) {
      std::error_code error;
      fs::rename(outputs_ / name, folder / name, error);
      HF_RETURN_IF_ERROR(
          absl::ErrnoToStatus(error.value(), absl::StrCat("cannot move ", name, " to ", folder.string())));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Link(const fs::path& file, const fs::path& folder) {
    std::error_code error;
    // A step may have thousands of inputs: too many to show to the sandbox one by one.
    if (absl::StartsWith(file.string(), (options_.work_folder / "").string())) {
      fs::create_hard_link(file, folder / file.filename(), error);
      if (!error) return absl::OkStatus();
    }
    fs::create_symlink(file, folder / file.filename(), error);
    read_only_.push_back(file);
    return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot link ", file.string(), " into ", folder.string()));
  }

  const LocalDeviceOptions options_;
  const fs::path run_ = options_.work_folder / "emulator" / RandomHex(8);
  const fs::path outputs_ = run_ / kOutputFolder;
  // Of the current run.
  std::vector<fs::path> read_only_;
  int64_t output_bytes_ = 0;
};

class EmulatorTransport : public Transport {
 public:
  std::string Name() const override { return "emulator"; }
  bool IsBuiltIn() const override { return true; }

  int StepsAtOnce() const override {
    const Resources host = AvailableResources();
    return static_cast<int>(
        std::clamp<int64_t>(host.memory_bytes / std::max<int64_t>(memory_bytes_, 1), 1, host.cores));
  }

  std::vector<TransportFlag> Flags() override {
    return {{"--no-emulator", &left_out, "Do not offer the built-in emulator"},
            {"--step-memory", &memory_, "The built-in emulator's memory limit", "SIZE"},
            {"--allow-unsandboxed", &allow_unsandboxed_,
             "If the kernel refuses the sandbox, warn and run the emulator with limits only"}};
  }

  absl::Status ReadFlags() override {
    HF_ASSIGN_OR_RETURN(memory_bytes_, ParseSizeFlag("--step-memory", memory_));
    return absl::OkStatus();
  }

  absl::Status Start(const FarmHost& host) override {
    for (const fs::path& secret : host.secrets) {
      if (secret.empty() || !IsVisibleInSandbox(secret, {host.toolchain, ToolchainPythonFolder()})) continue;
      return absl::InvalidArgumentError(
          absl::StrCat("the emulator could read ", secret.string(), ": keep it outside /usr and the toolchain"));
    }
    using enum Sandbox::Isolation;
    HF_ASSIGN_OR_RETURN(Sandbox sandbox, Sandbox::Create({allow_unsandboxed_ ? kPreferred : kRequired}));
    options_ = LocalDeviceOptions{std::move(sandbox), host.work_folder, memory_bytes_};
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Listing>> List(std::stop_token) override { return std::vector<Listing>{{Name()}}; }

  absl::StatusOr<Identity> Identify(const std::string&, std::stop_token) override {
    return Identity{
        .abi = kEmulatorAbi, .product = "Qualcomm's HTP emulator", .has_glibc = true, .memory_bytes = memory_bytes_};
  }

  std::unique_ptr<Device> Open(const std::string&, const Identity&) override {
    // What a farm that was killed has left. Only by its first step is the folder surely this farm's.
    std::call_once(cleared_, [&] { RemoveTree(options_->work_folder / "emulator"); });
    return std::make_unique<LocalDevice>(*options_);
  }

 private:
  std::string memory_ = "4G";
  int64_t memory_bytes_ = 0;
  bool allow_unsandboxed_ = false;
  std::optional<LocalDeviceOptions> options_;
  std::once_flag cleared_;
};

}  // namespace

std::unique_ptr<Transport> MakeEmulatorTransport() { return std::make_unique<EmulatorTransport>(); }

}  // namespace hexforge
