// `hexforge up`: the whole service on one machine.

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "client/cli/registry.h"
#include "client/cli/sign_in_link.h"
#include "client/cli/supervised.h"
#include "client/cli/toolchain_setup.h"
#include "client/connection/connection.h"
#include "common/os/environment.h"
#include "common/os/installation.h"
#include "common/os/log.h"
#include "common/os/stop.h"
#include "common/sandbox/sandbox.h"
#include "common/text/printable.h"
#include "common/text/units.h"
#include "hexforge/v1/fleet_service.pb.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

using Arguments = std::vector<std::string>;

constexpr absl::Duration kStopTimeout = absl::Seconds(15);

struct UpFlags {
  // DefaultDataFolder() if empty.
  std::string data;
  int port = 50551;
  int http_port = 50580;
  // Passed on as typed, unless empty, to the programs that take them.
  std::string blob_budget;
  std::string keep_jobs;
  std::string keep_logs;
  std::string lease_time;
  std::string soc_file;
  std::string slots;
  std::string step_memory;
  std::string step_timeout;
  std::string kits;
  std::vector<std::string> boards;
  std::string ssh_config;
  bool no_adb = false;
  bool allow_unsandboxed = false;
};

void AddFlags(const FlagGroup& group, UpFlags& flags) {
  group.Add("--data", "DIR", flags.data, "Where it keeps everything (" + DefaultDataFolder().string() + ")");
  group.Add("--port", "N", flags.port, "The gRPC port (50551); 0 picks one").Within(0, 65535);
  group.Add("--http-port", "N", flags.http_port, "The HTTP port (50580); 0 picks one").Within(0, 65535);
  group.Add("--blob-budget", "SIZE", flags.blob_budget, "The most disk for inputs and cached results, such as 50G");
  group.Add("--keep-jobs", "TIME", flags.keep_jobs, "How long an ended job is kept, such as 90d (forever)");
  group.Add("--keep-logs", "TIME", flags.keep_logs, "How long an ended step's log is kept, such as 30d (forever)");
  group.Add("--lease-time", "TIME", flags.lease_time, "How long a silent worker or farm keeps its steps");
  group.Add("--soc-file", "FILE", flags.soc_file, "A TOML file that adds SoCs").OrVariable("HEXFORGE_SOC_FILE");
  group.Add("--slots", "N", flags.slots, "How many steps the worker runs at once");
  group.Add("--step-memory", "SIZE", flags.step_memory, "The most memory for one step, such as 8G");
  group.Add("--step-timeout", "TIME", flags.step_timeout, "The most time for one step, such as 30m");
  group.Add("--kits", "DIR", flags.kits,
            "The runners and libraries to push to devices (" + DefaultKitsFolder().string() + ")");
  group.Add("--board", "[USER@]HOST[:PORT]", flags.boards, "A Linux board to reach over ssh");
  group.Add("--ssh-config", "FILE", flags.ssh_config, "ssh's settings for the boards, in place of yours");
  group.Switch("--no-adb", flags.no_adb, "Use only the emulator, and leave adb alone");
  group.Switch("--allow-unsandboxed", flags.allow_unsandboxed,
               "If the kernel refuses the sandbox, go on without it. Models can then run any code");
}

Arguments Sibling(const std::string& program, const std::vector<std::pair<std::string, std::string>>& options,
                  const std::vector<std::pair<std::string, bool>>& switches = {}) {
  Arguments argv = {InstallationPrefix() / "bin" / program};
  for (const auto& [flag, value] : options) {
    if (!value.empty()) argv.insert(argv.end(), {flag, value});
  }
  for (const auto& [flag, on] : switches) {
    if (on) argv.push_back(flag);
  }
  return argv;
}

std::string PortOf(const std::string& address) { return address.substr(address.rfind(':') + 1); }

// Changes whenever the file is replaced. Empty while there is none.
std::string FileIdentity(const fs::path& path) {
  struct stat info{};
  if (stat(path.c_str(), &info) != 0) return "";
  return absl::StrCat(info.st_ino, " ", info.st_mtim.tv_sec, " ", info.st_mtim.tv_nsec);
}

// Empty if the server does not answer, which the next look may mend.
template <typename Request, typename Response>
Response Look(Channel& channel, std::stop_token stop) {
  Response response;
  channel.Run({.request = Request(), .response = response, .timeout = absl::Seconds(2), .stop = stop}).IgnoreError();
  return response;
}

class LocalService {
 public:
  LocalService(const Context& context, const UpFlags& flags, const fs::path& data)
      : context_(context),
        flags_(flags),
        data_(data),
        server_(ServerArguments(absl::StrCat(flags.port), absl::StrCat(flags.http_port))),
        worker_(Sibling("hexforge-worker",
                        {{"--config", data / "worker.toml"},
                         {"--work", data / "worker"},
                         {"--drain-time", "0"},
                         {"--slots", flags.slots},
                         {"--step-memory", flags.step_memory},
                         {"--step-timeout", flags.step_timeout}},
                        {{"--allow-unsandboxed", flags.allow_unsandboxed}, {"--announce-early", true}})),
        farm_(FarmArguments()) {}

  // The worker and the farm go first, so that they can hand their steps back.
  ~LocalService() {
    const absl::Time deadline = absl::Now() + kStopTimeout;
    worker_.AskToStop();
    farm_.AskToStop();
    worker_.AwaitStop(deadline);
    farm_.AwaitStop(deadline);
    server_.AskToStop();
    server_.AwaitStop(absl::Now() + kStopTimeout);
  }

  // CANCELLED after a stop.
  absl::Status Run() {
    // Any other toolchain is someone else's to look after.
    if (DefaultToolchainFolder() == HomeToolchainFolder()) HF_RETURN_IF_ERROR(SetUpToolchain(context_.stop));
    HF_ASSIGN_OR_RETURN(const ClientConfig config, StartServer());
    HF_RETURN_IF_ERROR(StartWorkerAndFarm(config));
    HF_RETURN_IF_ERROR(SayReady(config));
    return SuperviseUntil({&server_, &worker_, &farm_}, absl::Milliseconds(200), [] { return false; });
  }

 private:
  Arguments ServerArguments(const std::string& port, const std::string& http_port) const {
    return Sibling("hexforge-server", {{"--data", data_},
                                       {"--port", port},
                                       {"--http-port", http_port},
                                       {"--client-config", data_ / "admin.toml"},
                                       {"--blob-budget", flags_.blob_budget},
                                       {"--keep-jobs", flags_.keep_jobs},
                                       {"--keep-logs", flags_.keep_logs},
                                       {"--lease-time", flags_.lease_time},
                                       {"--soc-file", flags_.soc_file}});
  }

  Arguments FarmArguments() const {
    Arguments argv = Sibling("hexforge-farm",
                             {{"--config", data_ / "worker.toml"},
                              {"--work", data_ / "farm"},
                              {"--drain-time", "0"},
                              {"--kits", flags_.kits},
                              {"--ssh-config", flags_.ssh_config},
                              {"--soc-file", flags_.soc_file},
                              {"--step-memory", flags_.step_memory},
                              {"--step-timeout", flags_.step_timeout}},
                             {{"--allow-unsandboxed", flags_.allow_unsandboxed}, {"--no-adb", flags_.no_adb}});
    for (const std::string& board : flags_.boards) argv.push_back("--board=" + board);
    return argv;
  }

  absl::Status SuperviseUntil(const std::vector<Supervised*>& programs, absl::Duration pause,
                              absl::FunctionRef<bool()> done) const {
    do {
      for (Supervised* program : programs) HF_RETURN_IF_ERROR(program->KeepRunning());
      if (done()) return absl::OkStatus();
    } while (SleepUnlessStopped(context_.stop, pause));
    return absl::CancelledError("stopped");
  }

  absl::StatusOr<ClientConfig> StartServer() {
    // An earlier run's files keep the tokens, but their port may be anyone's by now.
    const std::string old_admin = FileIdentity(data_ / "admin.toml");
    const std::string old_worker = FileIdentity(data_ / "worker.toml");
    HF_RETURN_IF_ERROR(SuperviseUntil({&server_}, absl::Milliseconds(10), [&] {
      return FileIdentity(data_ / "admin.toml") != old_admin && FileIdentity(data_ / "worker.toml") != old_worker;
    }));
    HF_ASSIGN_OR_RETURN(ClientConfig config, ReadClientConfig(data_ / "admin.toml"));
    server_.MarkWorking();
    server_.set_argv(ServerArguments(PortOf(config.address), config.http_address.empty()
                                                                 ? absl::StrCat(flags_.http_port)
                                                                 : PortOf(config.http_address)));
    return config;
  }

  absl::Status StartWorkerAndFarm(const ClientConfig& config) {
    const std::unique_ptr<Channel> channel = OpenChannel(config);
    const absl::Time start = absl::Now();
    return SuperviseUntil({&server_, &worker_, &farm_}, absl::Milliseconds(25),
                          [&] { return HasEmulator(*channel, start) && HasWorker(*channel, start); });
  }

  bool HasEmulator(Channel& channel, absl::Time since) {
    const auto listed = Look<v1::ListDevicesRequest, v1::ListDevicesResponse>(channel, context_.stop);
    const bool found = std::ranges::any_of(listed.devices(), [&](const v1::Device& device) {
      return device.emulated() && device.soc().empty() && FromProto(device.report_time()) >= since;
    });
    if (found) farm_.MarkWorking();
    return found;
  }

  bool HasWorker(Channel& channel, absl::Time since) {
    const auto listed = Look<v1::ListPoolsRequest, v1::ListPoolsResponse>(channel, context_.stop);
    const bool found = std::ranges::any_of(
        listed.pools(), [&](const v1::Pool& pool) { return FromProto(pool.report_time()) >= since; });
    if (found) worker_.MarkWorking();
    return found;
  }

  absl::Status SayReady(const ClientConfig& config) const {
    HF_ASSIGN_OR_RETURN(const std::string link, NewSignInLink(config, "", context_.stop));
    const fs::path file = data_ / "client.toml";
    HF_ASSIGN_OR_RETURN(const std::string text, ReadFile(data_ / "admin.toml"));
    HF_RETURN_IF_ERROR(WriteFileAtomically(file, text, 0600));
    std::string ready = absl::StrCat("Hexforge is ready at ", config.address, ". Ctrl-C stops it.\n");
    if (std::error_code error; !fs::equivalent(data_, DefaultDataFolder(), error)) {
      absl::StrAppend(&ready, "To use it, set HEXFORGE_CONFIG to ", Printable(file.string(), 4096), "\n");
    }
    context_.out << ready << "Dashboard: " << link << "\n" << std::flush;
    return absl::OkStatus();
  }

  const Context& context_;
  const UpFlags& flags_;
  const fs::path data_;
  Supervised server_;
  Supervised worker_;
  Supervised farm_;
};

// A server that runs by itself keeps its token in client.toml, which must not be taken for stale.
bool HasServer(const fs::path& data) {
  // The server of an `up` that was killed dies a moment after it.
  for (const absl::Time deadline = absl::Now() + absl::Seconds(2); absl::Now() < deadline;) {
    if (!absl::IsFailedPrecondition(LockFile(data / "server.lock").status())) return false;
    absl::SleepFor(absl::Milliseconds(20));
  }
  return true;
}

absl::StatusOr<Fd> TakeDataFolder(const fs::path& data) {
  std::error_code error;
  const bool is_new = !fs::exists(data, error);
  HF_RETURN_IF_ERROR(MakeSyncedFolder(data));
  // It will hold tokens and models.
  if (is_new) fs::permissions(data, fs::perms::owner_all, error);
  absl::StatusOr<Fd> lock = LockFile(data / "up.lock");
  if (absl::IsFailedPrecondition(lock.status()) || (lock.ok() && HasServer(data))) {
    return absl::FailedPreconditionError(absl::StrCat(
        data.string(), " is in use by another hexforge up or server: stop that one, or give another --data"));
  }
  if (lock.ok()) fs::remove(data / "client.toml", error);
  return lock;
}

// Hexforge's other variables describe some other service: its stores, its address, its tokens. Those that stay are
// listed, so that a new one is dropped too.
void DropOtherServicesVariables() {
  constexpr absl::string_view kLocal[] = {"HEXFORGE_CONFIG",   "HEXFORGE_HOME",          "HEXFORGE_LOG_FORMAT",
                                          "HEXFORGE_SOC_FILE", "HEXFORGE_TOOLCHAIN_DIR", "HEXFORGE_TOOLS_DIR",
                                          "HEXFORGE_UV"};
  std::vector<std::string> names;
  for (const auto& [name, value] : AllVariables()) {
    if (name.starts_with("HEXFORGE_") && std::ranges::count(kLocal, name) == 0) names.push_back(name);
  }
  for (const std::string& name : names) unsetenv(name.c_str());
  if (!names.empty()) LogWarning("ignoring ", absl::StrJoin(names, ", "), ": this service is local");
}

Outcome Up(const Context& context, const UpFlags& flags) {
  InitLog("up");
  DropOtherServicesVariables();
  std::error_code error;
  const fs::path data = fs::absolute(flags.data.empty() ? DefaultDataFolder() : fs::path(flags.data), error);
  HF_ASSIGN_OR_RETURN(const Fd lock, AsWrongInput(TakeDataFolder(data)));
  // The worker would refuse too, but only after the toolchain's download. The cgroups are left for it to claim.
  if (!flags.allow_unsandboxed) HF_RETURN_IF_ERROR(Sandbox::Create({.use_cgroups = false}).status());
  const absl::Status ended = LocalService(context, flags, data).Run();
  if (absl::IsCancelled(ended)) return Exit::kPassed;
  return ended;
}

const Registration kUp({.name = "up",
                        .summary = "Run a server, a worker and a farm, in the foreground",
                        .examples = {"up", "up --data /srv/hexforge --port 0 --blob-budget 50G"},
                        .uses_server = false,
                        .prints_json = false,
                        .stops_cleanly = true},
                       AddFlags, Up);

}  // namespace
}  // namespace hexforge
