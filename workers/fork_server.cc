#include "workers/fork_server.h"

#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "absl/time/clock.h"
#include "common/os/log.h"
#include "common/os/status.h"
#include "common/sandbox/inside/kernel_file.h"
#include "common/sandbox/inside/message.h"
#include "common/text/json.h"
#include "common/text/printable.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

constexpr absl::Duration kImportPatience = absl::Minutes(10);
constexpr char kQnnLibraries[] = "qnn/lib/x86_64-linux-clang";

Command ServerCommand(const ForkServer::Options& options, const Fd& socket, const Fd& log) {
  const fs::path& toolchain = options.toolchain;
  Command command{
      // Unbuffered, so that a crash loses none of the log; and with no module from the user's or the working folder.
      .argv = {toolchain / "bin/python", "-u", "-s", "-P", "-B", "-m", "hexforge_toolchain.serve",
               InstallationPrefix() / "libexec/hexforge/libhexforge_forks.so"},
      .environment = {{"PATH", (toolchain / "bin").string() + ":/usr/bin:/bin"},
                      {"PYTHONPATH", options.python_folder},
                      {"LD_LIBRARY_PATH", toolchain / kQnnLibraries},
                      {"QNN_SDK_ROOT", toolchain / "qnn"},
                      // Compilers copy the weights again and again, and would take a fault for each 4 KiB of each copy.
                      {"GLIBC_TUNABLES", "glibc.malloc.hugetlb=1"},
                      {"LANG", "C.UTF-8"},
                      {"HOME", "/nonexistent"},
                      {"USER", "hexforge"},
                      {"CUDA_VISIBLE_DEVICES", ""}},
      .inherit_environment = false,
      .folder = "/",
      .descriptors = {{STDOUT_FILENO, log.get()}, {STDERR_FILENO, log.get()}, {3, socket.get()}},
  };
  for (const char* library : {"OMP", "MKL", "OPENBLAS"})
    command.environment[absl::StrCat(library, "_NUM_THREADS")] = "1";
  return command;
}

// The end of a traceback names its error.
std::string EndOf(const Fd& log) {
  std::string text(800, '\0');
  const off_t start = std::max<off_t>(lseek(log.get(), 0, SEEK_END) - std::ssize(text), 0);
  text.resize(std::max<ssize_t>(pread(log.get(), text.data(), text.size(), start), 0));
  return text.empty() ? "it printed nothing" : (start > 0 ? "..." : "") + Printable(text);
}

absl::StatusOr<SocketMessage> AwaitMessage(const Fd& socket, const Fd& log, std::stop_token stop) {
  const absl::Time deadline = absl::Now() + kImportPatience;
  for (pollfd polled{socket.get(), POLLIN, 0}; poll(&polled, 1, 50) <= 0;) {
    if (stop.stop_requested()) return absl::CancelledError("stopped");
    if (absl::Now() > deadline) return absl::DeadlineExceededError("its imports do not end");
  }
  absl::StatusOr<SocketMessage> message = ReceiveMessage(socket.get());
  if (!message.ok()) return absl::FailedPreconditionError("its Python failed: " + EndOf(log));
  return message;
}

// A fork copies one thread, and with it the locks that the others hold.
absl::Status CheckOneThread(pid_t pid) {
  const int64_t threads = NumberAfter(ReadKernelFile(absl::StrCat("/proc/", pid, "/status")), "Threads:").value_or(0);
  if (threads == 1) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("its imports left ", threads, " threads, so it cannot fork safely"));
}

}  // namespace

absl::StatusOr<std::unique_ptr<ForkServer>> ForkServer::Start(Options options, std::stop_token stop) {
  for (const char* part : {"bin/python", kQnnLibraries}) {
    if (access((options.toolchain / part).c_str(), X_OK) == 0) continue;
    return absl::InvalidArgumentError(absl::StrCat(options.toolchain.string(), " is not a toolchain: it has no usable ",
                                                   part, ". `hexforge setup` installs one."));
  }
  for (fs::path* folder : {&options.toolchain, &options.python_folder}) {
    std::error_code error;
    *folder = fs::weakly_canonical(fs::absolute(*folder, error), error);
  }
  std::unique_ptr<ForkServer> server(new ForkServer(std::move(options)));
  const absl::MutexLock lock(&server->mutex_);
  HF_ASSIGN_OR_RETURN(server->introduction_,
                      Annotate(server->StartProcess(stop), "cannot load " + server->options_.toolchain.string()));
  return server;
}

absl::StatusOr<ForkServer::Introduction> ForkServer::StartProcess(std::stop_token stop) {
  HF_ASSIGN_OR_RETURN(auto sockets, MakeSocketPair());
  Fd log(memfd_create("imports", MFD_CLOEXEC));
  if (!log.valid()) return ErrnoError("cannot make a log");
  HF_ASSIGN_OR_RETURN(Subprocess process, Subprocess::Start(ServerCommand(options_, sockets.second, log)));
  sockets.second = Fd();
  HF_ASSIGN_OR_RETURN(const SocketMessage message, AwaitMessage(sockets.first, log, stop));
  Introduction introduction;
  HF_RETURN_IF_ERROR(FromJson(message.fields[0], introduction.toolchain));
  // Each may be a link to elsewhere.
  introduction.paths = {options_.toolchain, options_.toolchain / "qnn", options_.toolchain / kQnnLibraries};
  introduction.paths.insert(introduction.paths.end(), message.fields.begin() + 1, message.fields.end());
  process_.emplace(std::move(process));
  requests_ = std::move(sockets.first);
  import_log_ = std::move(log);
  return introduction;
}

absl::Status ForkServer::AwaitImports(std::stop_token stop) {
  if (!process_ || !import_log_.valid()) return absl::OkStatus();
  absl::Status status = AwaitMessage(requests_, import_log_, stop).status();
  if (absl::IsCancelled(status)) return status;
  if (status.ok()) status = CheckOneThread(process_->pid());
  import_log_ = Fd();
  if (!status.ok()) process_.reset();
  return Annotate(status, "cannot load " + options_.toolchain.string());
}

absl::Status ForkServer::Revive(std::stop_token stop) {
  const absl::MutexLock lock(&mutex_);
  HF_RETURN_IF_ERROR(AwaitImports(stop));
  if (process_ && !process_->Wait(absl::ZeroDuration())) return absl::OkStatus();
  LogWarning("the fork server of ", toolchain().name(), " has died; starting it again");
  process_.reset();
  absl::StatusOr<Introduction> introduction = StartProcess(stop);
  HF_RETURN_IF_ERROR(Annotate(introduction.status(), "cannot load " + options_.toolchain.string()));
  if (introduction->toolchain.fingerprint() == toolchain().fingerprint()) return AwaitImports(stop);
  // Its results would be cached under the old toolchain's keys.
  process_.reset();
  return absl::FailedPreconditionError(options_.toolchain.string() + " has changed: restart the worker");
}

absl::Status ForkServer::Fork(const Fd& control) {
  const absl::MutexLock lock(&mutex_);
  if (process_ && SendMessage(requests_.get(), {"fork"}, {control.get()}).ok()) return absl::OkStatus();
  process_.reset();
  return absl::UnavailableError("the fork server has died");
}

}  // namespace hexforge
