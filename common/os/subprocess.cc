#include "common/os/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <deque>
#include <future>
#include <thread>

#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "common/os/environment.h"
#include "common/os/status.h"

namespace hexforge {
namespace {

// The kernel sends the parent-death signal when the thread that forked ends, so every fork runs on one that never does.
class ForkingThread {
 public:
  static pid_t Run(const std::function<pid_t()>& fork_child) {
    static auto& instance = *new ForkingThread;
    std::packaged_task<pid_t()> task(fork_child);
    std::future<pid_t> pid = task.get_future();
    {
      const absl::MutexLock lock(&instance.mutex_);
      instance.tasks_.push_back(std::move(task));
    }
    return pid.get();
  }

 private:
  ForkingThread() {
    std::thread([this] {
      while (true) Next()();
    }).detach();
  }

  std::packaged_task<pid_t()> Next() {
    const auto has_task = [this]() ABSL_NO_THREAD_SAFETY_ANALYSIS { return !tasks_.empty(); };
    const absl::MutexLock lock(&mutex_, absl::Condition(&has_task));
    std::packaged_task<pid_t()> task = std::move(tasks_.front());
    tasks_.pop_front();
    return task;
  }

  absl::Mutex mutex_;
  std::deque<std::packaged_task<pid_t()>> tasks_ ABSL_GUARDED_BY(mutex_);
};

std::vector<std::string> Environment(const Command& command) {
  std::map<std::string, std::string> variables = command.environment;
  if (command.inherit_environment) variables.merge(AllVariables());
  std::vector<std::string> entries;
  entries.reserve(variables.size());
  for (const auto& [name, value] : variables) entries.push_back(absl::StrCat(name, "=", value));
  return entries;
}

std::vector<char*> Pointers(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// Runs between fork and exec, so it allocates nothing. On failure it writes errno to `report`.
[[noreturn]] void BecomeCommand(char** argv, char** envp, const char* folder, std::map<int, int>& descriptors,
                                pid_t parent, int report) {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  signal(SIGPIPE, SIG_DFL);
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(127);

  // Sources move out of the way first: one may have the number that another is to get.
  const int first_spare = std::max(3, descriptors.rbegin()->first + 1);
  report = fcntl(report, F_DUPFD_CLOEXEC, first_spare);
  for (auto& [target, source] : descriptors) source = fcntl(source, F_DUPFD_CLOEXEC, first_spare);
  close_range(3, ~0U, CLOSE_RANGE_CLOEXEC);
  bool ready = *folder == '\0' || chdir(folder) == 0;
  for (const auto& [target, source] : descriptors) ready = ready && dup2(source, target) == target;
  if (ready) execvpe(argv[0], argv, envp);
  const int error = errno;
  [[maybe_unused]] const ssize_t written = write(report, &error, sizeof(error));
  _exit(127);
}

// Whether any became ready before the deadline.
bool PollUntil(pollfd* polled, size_t count, absl::Time deadline) {
  while (true) {
    const absl::Duration left = std::clamp(deadline - absl::Now(), absl::ZeroDuration(), absl::Hours(1));
    const timespec timeout = absl::ToTimespec(left);
    if (ppoll(polled, count, &timeout, nullptr) > 0) return true;
    if (absl::Now() >= deadline) return false;
  }
}

}  // namespace

absl::StatusOr<Pipe> Pipe::Create() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return ErrnoError("cannot make a pipe");
  return Pipe{Fd(ends[0]), Fd(ends[1])};
}

absl::StatusOr<Subprocess> Subprocess::Start(const Command& command) {
  if (command.argv.empty()) return absl::InvalidArgumentError("an empty command");
  const std::string failure = absl::StrCat("cannot run ", command.argv[0]);
  const std::vector<std::string> environment = Environment(command);
  std::vector<char*> argv = Pointers(command.argv);
  std::vector<char*> envp = Pointers(environment);
  HF_ASSIGN_OR_RETURN(const Fd null, OpenFile("/dev/null", O_RDONLY));
  std::map<int, int> descriptors = command.descriptors;
  descriptors.emplace(STDIN_FILENO, null.get());
  HF_ASSIGN_OR_RETURN(Pipe report, Pipe::Create());

  const pid_t pid = ForkingThread::Run([&] {
    const pid_t parent = getpid();
    const pid_t child = fork();
    if (child == 0) {
      BecomeCommand(argv.data(), envp.data(), command.folder.c_str(), descriptors, parent, report.write.get());
    }
    return child < 0 ? -errno : child;
  });
  if (pid < 0) return absl::ErrnoToStatus(-pid, failure);
  Subprocess child(pid, Fd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0))));
  if (!child.pidfd_.valid()) return ErrnoError(failure);
  report.write = Fd();
  int error = 0;
  if (TEMP_FAILURE_RETRY(read(report.read.get(), &error, sizeof(error))) > 0)
    return absl::ErrnoToStatus(error, failure);
  return child;
}

Subprocess::Subprocess(Subprocess&& other) noexcept
    : pid_(other.pid_), pidfd_(std::move(other.pidfd_)), exit_status_(std::exchange(other.exit_status_, 0)) {}

Subprocess::~Subprocess() {
  if (exit_status_) return;
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

void Subprocess::Signal(int signal) {
  if (!exit_status_) kill(pid_, signal);
}

std::optional<int> Subprocess::Wait(absl::Duration timeout) {
  pollfd ended{pidfd_.get(), POLLIN, 0};
  if (!exit_status_ && PollUntil(&ended, 1, absl::Now() + timeout)) {
    // Until the child is reaped, its id cannot name another group.
    kill(-pid_, SIGKILL);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
    exit_status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return exit_status_;
}

absl::StatusOr<CommandResult> RunCommand(Command command, absl::Duration timeout, std::stop_token stop,
                                         const std::function<void(absl::string_view)>& on_output) {
  constexpr size_t kKeptBytes = 16 << 20;
  const absl::Time deadline = absl::Now() + timeout;
  HF_ASSIGN_OR_RETURN(Pipe out, Pipe::Create());
  HF_ASSIGN_OR_RETURN(Pipe err, Pipe::Create());
  command.descriptors[STDOUT_FILENO] = out.write.get();
  command.descriptors[STDERR_FILENO] = err.write.get();
  HF_ASSIGN_OR_RETURN(Subprocess child, Subprocess::Start(command));
  out.write = Fd();
  err.write = Fd();
  const Fd stopped(eventfd(0, EFD_CLOEXEC));
  const std::stop_callback on_stop(stop, [&] { eventfd_write(stopped.get(), 1); });

  CommandResult result;
  const std::array<std::string*, 2> kept = {&result.out, &result.err};
  std::array<pollfd, 4> polled = {{{out.read.get(), POLLIN, 0},
                                   {err.read.get(), POLLIN, 0},
                                   {child.pidfd().get(), POLLIN, 0},
                                   {stopped.get(), POLLIN, 0}}};
  std::array<char, 65536> buffer{};
  while (true) {
    if (absl::Now() >= deadline || !PollUntil(polled.data(), polled.size(), deadline)) {
      return absl::DeadlineExceededError(
          absl::StrCat(command.argv[0], " did not end within ", absl::FormatDuration(timeout)));
    }
    if (stop.stop_requested()) return absl::CancelledError(absl::StrCat(command.argv[0], " was stopped"));
    bool had_output = false;
    for (size_t i = 0; i < kept.size(); ++i) {
      if (polled[i].revents == 0) continue;
      const ssize_t count = TEMP_FAILURE_RETRY(read(polled[i].fd, buffer.data(), buffer.size()));
      if (count <= 0) {
        polled[i].fd = -1;
        continue;
      }
      had_output = true;
      kept[i]->append(buffer.data(), std::min<size_t>(count, kKeptBytes - kept[i]->size()));
      if (on_output) on_output({buffer.data(), static_cast<size_t>(count)});
    }
    // The pipes may stay open in a daemon that the command started, so the command's own end decides.
    if (polled[2].revents != 0) {
      result.exit_status = *child.Wait();
      if (!had_output) return result;
    }
  }
}

}  // namespace hexforge
