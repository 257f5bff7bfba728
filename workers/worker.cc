#include "workers/worker.h"

#include <algorithm>
#include <functional>
#include <thread>

#include "absl/strings/str_join.h"
#include "common/os/digest.h"
#include "common/os/installation.h"
#include "common/os/log.h"
#include "common/os/status.h"
#include "common/text/printable.h"
#include "common/text/units.h"
#include "workers/executor.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

void FillDefaults(WorkerOptions& options) {
  if (options.work_folder.empty()) options.work_folder = HomeFolder() / "worker";
  if (options.name.empty()) options.name = DefaultWorkerName(options.work_folder);
  const Resources resources = AvailableResources();
  options.slots = PlanSlots(resources, options.slots);
  if (options.slots.memory_bytes > resources.memory_bytes / options.slots.count) {
    LogWarning("the slots together may use more than the ", FormatBytes(resources.memory_bytes), " that there are");
  }
}

absl::Status CheckHiddenFromSteps(const std::vector<fs::path>& secrets, const ForkServer& server) {
  for (const fs::path& secret : secrets) {
    if (secret.empty() || !IsVisibleInSandbox(secret, server.paths())) continue;
    return absl::InvalidArgumentError(absl::StrCat("every model could read ", secret.string(),
                                                   ": move it out of /usr, the toolchain and its Python folders"));
  }
  return absl::OkStatus();
}

absl::Status LoadToolchains(const WorkerOptions& options, const ClientConfig& config, StepExecutor& executor,
                            std::stop_token stop) {
  std::vector<fs::path> folders = options.toolchains;
  if (folders.empty()) {
    folders = AddedToolchainFolders();
    folders.insert(folders.begin(), DefaultToolchainFolder());
  }
  for (const fs::path& folder : folders) {
    absl::StatusOr<std::unique_ptr<ForkServer>> started = ForkServer::Start({folder}, stop);
    // Nobody asked for such a one, whose SDK may be gone.
    const bool is_optional = options.toolchains.empty() && folder != folders[0];
    if (started.ok() && (!options.announce_early || is_optional)) {
      if (absl::Status imported = (*started)->Revive(stop); !imported.ok()) started = std::move(imported);
    }
    if (!started.ok() && is_optional && !stop.stop_requested()) {
      LogWarning(started.status().message());
      continue;
    }
    HF_ASSIGN_OR_RETURN(std::unique_ptr<ForkServer> server, std::move(started));
    HF_RETURN_IF_ERROR(
        CheckHiddenFromSteps({config.file, config.token_file, config.tls.key_file, options.work_folder}, *server));
    const auto is_same = [&](const std::unique_ptr<ForkServer>& other) {
      return other->toolchain().fingerprint() == server->toolchain().fingerprint();
    };
    if (std::ranges::any_of(executor.fork_servers, is_same)) continue;
    LogInfo("loaded ", server->toolchain().name(), " from ", folder.string());
    executor.fork_servers.push_back(std::move(server));
  }
  return absl::OkStatus();
}

v1::Worker Describe(const WorkerOptions& options, const StepExecutor& executor) {
  v1::Worker worker;
  worker.set_name(Printable(options.name));
  for (const std::string& soc : options.socs) worker.add_socs(Printable(soc));
  for (const auto& server : executor.fork_servers) *worker.add_toolchains() = server->toolchain();
  worker.set_slots(options.slots.count);
  worker.set_step_memory_bytes(options.slots.memory_bytes);
  return worker;
}

// A refusal by the server or a lost toolchain ends every slot, and their steps are handed back.
absl::Status ServeSlots(LeaseLoop& loop, StepExecutor executor, int slots, std::stop_token stop) {
  std::stop_source ending;
  absl::Status reason;
  // Only one call of request_stop returns true, so only one thread writes the reason.
  const auto end = [&](const absl::Status& status) {
    if (!status.ok() && ending.request_stop()) reason = status;
  };
  const std::stop_callback on_stop(stop, [&] { ending.request_stop(); });
  executor.on_toolchain_lost = end;
  std::vector<std::jthread> threads(slots);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] { end(loop.Serve("", std::cref(executor), ending.get_token())); });
  }
  for (const std::unique_ptr<ForkServer>& server : executor.fork_servers) {
    // One that is still importing may yet fail.
    if (const absl::Status loaded = server->Revive(ending.get_token()); !absl::IsCancelled(loaded)) end(loaded);
  }
  threads.clear();
  return reason;
}

}  // namespace

std::string DefaultWorkerName(const fs::path& work_folder) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(work_folder, error), error) / "";
  return absl::StrCat(HostName(), "-", Sha256Hex(real.string()).substr(0, 6));
}

absl::Status RunWorker(WorkerOptions options, const Shutdown& shutdown) {
  FillDefaults(options);
  const absl::StatusOr<ClientConfig> config = LoadClientConfig(options.config);
  if (!config.ok()) return absl::InvalidArgumentError(config.status().message());
  using enum Sandbox::Isolation;
  HF_ASSIGN_OR_RETURN(Sandbox sandbox, Sandbox::Create({options.allow_unsandboxed ? kPreferred : kRequired}));
  StepExecutor executor{.sandbox = std::move(sandbox),
                        .limits = {.memory_bytes = options.slots.memory_bytes, .time = options.step_timeout},
                        .threads = options.slots.threads};
  if (const absl::Status loaded = LoadToolchains(options, *config, executor, shutdown.drain); !loaded.ok()) {
    return shutdown.drain.stop_requested() ? absl::OkStatus() : loaded;
  }
  HF_ASSIGN_OR_RETURN(const std::unique_ptr<LeaseLoop> loop, LeaseLoop::Create({.server = *config,
                                                                                .worker = Describe(options, executor),
                                                                                .work_folder = options.work_folder,
                                                                                .drain = shutdown.drain}));
  LogInfo(options.name, " serves ", options.socs.empty() ? "every SoC" : absl::StrJoin(options.socs, ", "), " for ",
          config->address, ": ", options.slots.count, options.slots.count == 1 ? " slot" : " slots", " of ",
          FormatBytes(options.slots.memory_bytes), executor.sandbox.has_memory_cgroup() ? " (cgroup)" : " (watched)",
          executor.sandbox.isolated() ? ", sandboxed" : ", not sandboxed");
  return ServeSlots(*loop, std::move(executor), options.slots.count, shutdown.stop);
}

}  // namespace hexforge
