#include "workers/executor.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>

#include "common/sandbox/inside/process_tree.h"
#include "tests/support/expect.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;
using enum Sandbox::Isolation;

// The real fork server, around a double of the compilers.
class ExecutorTest : public testing::Test {
 protected:
  void SetUp() override {
    for (const fs::path& folder : {package_, toolchain_ / "bin", toolchain_ / "qnn/lib/x86_64-linux-clang"}) {
      ASSERT_OK(MakeFolder(folder));
    }
    fs::create_symlink("/usr/bin/python3", toolchain_ / "bin/python");
    fs::copy("tests/workers/double", package_);
    fs::copy("workers/toolchains/hexforge_toolchain/serve.py", package_);
    ASSERT_OK(WriteFileAtomically(package_ / "fingerprint", "f1"));
  }

  absl::Status Start(Sandbox::Options options = {}) {
    HF_ASSIGN_OR_RETURN(Sandbox sandbox, Sandbox::Create(options));
    executor_.emplace(StepExecutor{.sandbox = std::move(sandbox), .limits = {.time = absl::Minutes(1)}});
    HF_ASSIGN_OR_RETURN(executor_->fork_servers.emplace_back(),
                        ForkServer::Start({toolchain_, package_.parent_path()}));
    return absl::OkStatus();
  }

  Attempt MakeAttempt(const std::string& code) {
    const fs::path folder = folder_.path() / absl::StrCat("attempt \"é ", ++attempts_);
    Attempt attempt{.inputs = folder / "in",
                    .outputs = folder / "out",
                    .log = [this](absl::string_view piece) { absl::StrAppend(&log_, piece); },
                    .set_stage = [this](absl::string_view stage) { on_stage_(stage); },
                    .stop = stop_.get_token()};
    attempt.lease.set_toolchain_fingerprint("f1");
    attempt.lease.mutable_task()->mutable_quantize()->set_precision("8a8w");
    EXPECT_OK(MakeFolder(attempt.inputs));
    EXPECT_OK(MakeFolder(attempt.outputs));
    EXPECT_OK(WriteFileAtomically(attempt.inputs / "model.py", "import os, pathlib, socket, time\n" + code));
    return attempt;
  }

  v1::TaskResult Execute(const std::string& code) {
    log_.clear();
    return (*executor_)(MakeAttempt(code));
  }

  // `code` works without a sandbox, and in one fails with `error`.
  void ExpectBlocked(const std::string& code, const std::string& error) {
    ASSERT_OK(Start());
    EXPECT_EQ(Execute(code).failure().fault(), v1::FAULT_MODEL);
    EXPECT_THAT(log_, HasSubstr(error));
    ASSERT_OK(Start({kNone}));
    EXPECT_FALSE(Execute(code).has_failure()) << log_;
  }

  // This process's only child.
  static pid_t ForkServerPid() { return Descendants("/proc", getpid()).at(0).pid; }

  static void KillForkServer() {
    const pid_t pid = ForkServerPid();
    kill(pid, SIGKILL);
    siginfo_t ended{};
    waitid(P_PID, pid, &ended, WEXITED | WNOWAIT);
  }

  const TempFolder folder_ = *TempFolder::Create();
  const fs::path toolchain_ = folder_.path() / "toolchain";
  const fs::path package_ = folder_.path() / "python/hexforge_toolchain";
  std::optional<StepExecutor> executor_;
  int attempts_ = 0;
  std::string log_;
  std::function<void(absl::string_view)> on_stage_ = [](absl::string_view) {};
  std::stop_source stop_;
};

TEST_F(ExecutorTest, GivesAStepItsTaskAndTakesItsStagesLogAndFiles) {
  ASSERT_OK(Start());
  std::vector<std::string> stages;
  on_stage_ = [&](absl::string_view stage) { stages.emplace_back(stage); };
  const Attempt attempt = MakeAttempt(R"(
set_stage("one\nline")
print("né")
(outputs / "a").write_text(task["quantize"]["precision"])
result["files"] = [{"name": "a"}])");
  const v1::TaskResult result = (*executor_)(attempt);
  EXPECT_EQ(result.ShortDebugString(), R"(files { name: "a" })");
  EXPECT_EQ(ReadFile(attempt.outputs / "a").value(), "8a8w");
  EXPECT_EQ(log_, "né\n");
  EXPECT_THAT(stages, testing::ElementsAre("one line"));
}

TEST_F(ExecutorTest, RunsStepsSideBySide) {
  ASSERT_OK(Start());
  const Attempt waiting = MakeAttempt("set_stage('waiting')\nwhile not (inputs / 'go').exists(): time.sleep(0.01)");
  on_stage_ = [&](absl::string_view) {
    EXPECT_FALSE(Execute("pass").has_failure());
    EXPECT_OK(WriteFileAtomically(waiting.inputs / "go", ""));
  };
  EXPECT_FALSE((*executor_)(waiting).has_failure());
}

TEST_F(ExecutorTest, AStepCannotConnect) {
  const Fd listener(socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof(address);
  ASSERT_EQ(bind(listener.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
  ASSERT_EQ(listen(listener.get(), 4), 0);
  ASSERT_EQ(getsockname(listener.get(), reinterpret_cast<sockaddr*>(&address), &size), 0);
  ExpectBlocked(absl::StrCat("socket.socket().connect(('127.0.0.1', ", ntohs(address.sin_port), "))"),
                "PermissionError");
}

TEST_F(ExecutorTest, AStepCannotReadTheTokenFile) {
  ASSERT_OK(WriteFileAtomically(folder_.path() / "client.toml", "made-up", 0600));
  ExpectBlocked("assert (inputs.parent.parent / 'client.toml').read_text() == 'made-up'", "FileNotFoundError");
}

TEST_F(ExecutorTest, AStepCannotReadTheEnvironmentOfAnotherProcess) {
  ASSERT_OK_AND_ASSIGN(const Subprocess holder, Subprocess::Start({.argv = {"sleep", "600"},
                                                                   .environment = {{"HEXFORGE_TOKEN", "made-up"}},
                                                                   .inherit_environment = false}));
  ExpectBlocked(absl::StrCat("assert 'made-up' in open('/proc/", holder.pid(), "/environ').read()"),
                "FileNotFoundError");
  ExpectBlocked("open(f'/proc/{os.getppid()}/environ').read()", "PermissionError");
}

TEST_F(ExecutorTest, AStepInheritsNoVariableAndNoSocket) {
  setenv("HEXFORGE_TEST_TOKEN", "made-up", 1);
  ASSERT_OK(Start());
  unsetenv("HEXFORGE_TEST_TOKEN");
  EXPECT_FALSE(Execute(R"(
print(open("/proc/self/environ").read())
print([n for n in range(1024) if os.path.exists(f"/proc/self/fd/{n}")])
print([os.readlink(f"/proc/self/fd/{n}") for n in range(4)]))")
                   .has_failure());
  EXPECT_THAT(log_, HasSubstr("QNN_SDK_ROOT"));
  EXPECT_THAT(log_, Not(HasSubstr("made-up")));
  EXPECT_THAT(log_, HasSubstr("[0, 1, 2, 3]"));
  EXPECT_THAT(log_, Not(HasSubstr("socket:")));
}

TEST_F(ExecutorTest, AStepCannotChangeItsInputsOrTheToolchain) {
  ExpectBlocked("open(inputs / 'model.py', 'a')", "Read-only");
  ExpectBlocked("open(os.environ['QNN_SDK_ROOT'] + '/new', 'w')", "Read-only");
}

TEST_F(ExecutorTest, AStepLeavesNothingForTheNext) {
  const std::string leave = "pathlib.Path(inputs.parent.parent, 'left').touch()\n";
  const std::string look =
      "print(pathlib.Path(inputs.parent.parent, 'left').exists(), hasattr(os, 'left'), "
      "os.path.exists(os.environ['TMPDIR'] + '/left'))";
  for (const Sandbox::Isolation isolation : {kRequired, kNone}) {
    ASSERT_OK(Start({isolation}));
    Execute("os.left = 1\npathlib.Path(os.environ['TMPDIR'], 'left').touch()\n" + leave);
    Execute(look);
    EXPECT_EQ(log_, isolation == kNone ? "True False False\n" : "False False False\n");
  }
}

TEST_F(ExecutorTest, GoesOnAfterAHangAMemoryHogAndACrash) {
  for (const bool use_cgroups : {true, false}) {
    ASSERT_OK(Start({.use_cgroups = use_cgroups}));
    executor_->limits.memory_bytes = 64 << 20;
    EXPECT_EQ(Execute("hog = b'x' * (128 << 20)\ntime.sleep(600)").failure().cause(), "memory_limit_exceeded");
  }
  EXPECT_EQ(Execute("os.abort()").failure().fault(), v1::FAULT_MODEL);
  EXPECT_THAT(log_, HasSubstr("SIGABRT"));
  EXPECT_EQ(Execute("os._exit(0)").failure().fault(), v1::FAULT_MODEL);
  EXPECT_THAT(log_, HasSubstr("no usable result"));
  EXPECT_FALSE(Execute("pass").has_failure());
  executor_->limits.time = absl::Milliseconds(100);
  EXPECT_EQ(Execute("time.sleep(600)").failure().cause(), "time_limit_exceeded");
}

TEST_F(ExecutorTest, AStepThatCrashesRunsAgainWithoutShortcutsUnlessItIsACheck) {
  ASSERT_OK(Start());
  const std::string crashes_once = "if not again: os.abort()";
  EXPECT_FALSE(Execute(crashes_once).has_failure()) << log_;
  Attempt check = MakeAttempt(crashes_once);
  check.lease.mutable_task()->mutable_run();
  EXPECT_THAT((*executor_)(check).failure().summary(), HasSubstr("SIGABRT"));
}

TEST_F(ExecutorTest, AStopEndsTheWholeStep) {
  ASSERT_OK(Start());
  on_stage_ = [&](absl::string_view) { stop_.request_stop(); };
  EXPECT_THAT(Execute("os.fork()\nset_stage('asleep')\ntime.sleep(600)").failure().summary(), HasSubstr("stopped"));
  EXPECT_TRUE(Eventually([] { return Descendants("/proc", getpid()).size() == 1; }));
}

TEST_F(ExecutorTest, AForkServerThatDiesInMidStepIsTheMachinesFaultAndIsRestarted) {
  ASSERT_OK(Start());
  on_stage_ = [](absl::string_view) { KillForkServer(); };
  EXPECT_EQ(Execute("set_stage('asleep')\ntime.sleep(600)").failure().fault(), v1::FAULT_MACHINE);
  EXPECT_FALSE(Execute("pass").has_failure()) << log_;
}

TEST_F(ExecutorTest, AToolchainThatChangedIsNotUsedUnderItsOldFingerprint) {
  ASSERT_OK(Start());
  ASSERT_OK(WriteFileAtomically(package_ / "fingerprint", "f2"));
  KillForkServer();
  absl::Status lost;
  executor_->on_toolchain_lost = [&](const absl::Status& status) { lost = status; };
  const v1::Diagnosis failure = Execute("pass").failure();
  EXPECT_EQ(failure.fault(), v1::FAULT_MACHINE);
  EXPECT_THAT(failure.summary(), HasSubstr("has changed"));
  EXPECT_THAT(lost, FailsWith(absl::StatusCode::kFailedPrecondition, "restart the worker"));
}

TEST_F(ExecutorTest, RefusesAToolchainThatStartsAThreadOrCannotBeImported) {
  ASSERT_OK(WriteFileAtomically(package_ / "tasks.py",
                                "import threading\nwarm = threading.Thread(target=threading.Event().wait).start"));
  // It is described before it is imported.
  ASSERT_OK(Start());
  EXPECT_THAT(executor_->fork_servers[0]->Revive({}), FailsWith(absl::StatusCode::kFailedPrecondition, "2 threads"));
  ASSERT_OK(WriteFileAtomically(package_ / "tasks.py", "import absent"));
  ASSERT_OK(Start());
  EXPECT_THAT(executor_->fork_servers[0]->Revive({}),
              FailsWith(absl::StatusCode::kFailedPrecondition, "No module named 'absent'"));
}

}  // namespace
}  // namespace hexforge
