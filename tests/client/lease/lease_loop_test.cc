#include "client/lease/lease_loop.h"

#include <atomic>
#include <thread>

#include "absl/synchronization/notification.h"
#include "client/connection/blobs.h"
#include "client/connection/jobs.h"
#include "common/os/digest.h"
#include "common/os/stop.h"
#include "common/text/json.h"
#include "hexforge/v1/fleet_service.pb.h"
#include "tests/client/real_server.h"
#include "tests/client/tiny_onnx.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

v1::TaskResult Binary(const Attempt& attempt, const std::string& bytes = "binary") {
  EXPECT_OK(WriteFileAtomically(attempt.outputs / "model_ctx.onnx", bytes));
  v1::TaskResult result;
  result.add_files()->set_name("model_ctx.onnx");
  result.mutable_compile()->set_binary("model_ctx.onnx");
  result.mutable_compile()->set_partitions(1);
  return result;
}

class LeaseLoopTest : public RealServerTest {
 protected:
  void Start(const std::vector<std::string>& server_flags = {}) {
    StartServer(server_flags);
    user_ = Connect();
    loop_ = LeaseLoop::Create(Options()).value();
    ASSERT_OK(WriteFileAtomically(Path("model.onnx"), TinyOnnx()));
    model_ = DescribeFile(Path("model.onnx"), "model.onnx").value();
    ASSERT_TRUE(Eventually([&] {
      return !user_->Ask<v1::ListToolchainsResponse>(v1::ListToolchainsRequest(), {})->toolchains().empty();
    }));
  }

  LeaseLoop::Options Options() const {
    LeaseLoop::Options options{
        .server = Config("worker.toml"), .work_folder = Path("work"), .drain = drain_.get_token()};
    EXPECT_OK(FromJson(R"({"name": "w", "slots": 1, "stepMemoryBytes": "8000000000", "toolchains": [{"name": "t",
        "versions": {"qnn": "2.51.0", "onnx": "1.20.0", "onnxruntime": "1.24.0"},
        "compilers": [{"format": "MODEL_FORMAT_ONNX", "precisions": ["fp16"], "backends": ["BACKEND_HTP"]}]}]})",
                       options.worker));
    options.worker.mutable_toolchains(0)->set_fingerprint(Sha256Hex("t"));
    return options;
  }

  std::jthread Serve(Executor execute) {
    return std::jthread(
        [this, execute = std::move(execute)](std::stop_token stop) { EXPECT_OK(loop_->Serve("", execute, stop)); });
  }

  std::string Submit() {
    v1::Job job;
    job.mutable_timeout()->set_seconds(120);
    job.mutable_compile()->add_socs("SM8650");
    job.mutable_compile()->set_no_validate(true);
    *job.mutable_compile()->add_graphs()->mutable_model() = model_.file;
    EXPECT_OK(UploadFiles(*user_, {model_}));
    return SubmitJob(*user_, job, "").value().id();
  }

  v1::Job Await(const std::string& id) {
    return WatchJob(*user_, id, [](const v1::Job&) { return absl::OkStatus(); }).value();
  }

  std::string Log(const std::string& id, bool follow = false) {
    std::string log;
    EXPECT_OK(StreamLogs(*user_, id, follow, [&](const v1::StreamLogsResponse& piece) {
      log += piece.data();
      return absl::OkStatus();
    }));
    return log;
  }

  std::stop_source drain_;
  std::unique_ptr<Connection> user_;
  std::unique_ptr<LeaseLoop> loop_;
  LocalFile model_;
};

TEST_F(LeaseLoopTest, AStepGetsItsInputsAndPublishesItsFilesAndItsWholeLog) {
  Start();
  const std::string log = std::string(1'500'000, 'x') + "the end\n";
  std::jthread slot = Serve([&](const Attempt& attempt) {
    EXPECT_EQ(ReadFile(attempt.inputs / attempt.lease.task().compile().graphs(0).model()).value(), TinyOnnx());
    attempt.log(log);
    return Binary(attempt);
  });
  const v1::Job job = Await(Submit());
  ASSERT_EQ(job.state(), v1::STATE_SUCCEEDED) << ToJson(job);
  EXPECT_EQ(job.targets(0).artifacts(0).sha256(), Sha256Hex("binary"));
  EXPECT_TRUE(Log(job.id()).find(log) != std::string::npos);
  slot = {};
  EXPECT_TRUE(fs::is_empty(Path("work/attempts")));
}

TEST_F(LeaseLoopTest, ACancelStopsTheAttempt) {
  Start();
  std::atomic<bool> stopped = false;
  const std::jthread slot = Serve([&](const Attempt& attempt) {
    attempt.set_stage("thinking");
    stopped = !SleepUnlessStopped(attempt.stop, absl::Minutes(2));
    return Binary(attempt);
  });
  const std::string id = Submit();
  ASSERT_TRUE(Eventually([&] { return GetJob(*user_, id)->steps(0).stage() == "thinking"; }));
  ASSERT_OK(CancelJob(*user_, id));
  EXPECT_TRUE(Eventually([&] { return stopped.load(); }));
}

TEST_F(LeaseLoopTest, WorkThatEndsWhileTheServerIsAwayIsPublishedOnceAndItsFollowersSeeIt) {
  Start();
  std::atomic<int> runs = 0;
  absl::Notification server_gone;
  const std::jthread slot = Serve([&](const Attempt& attempt) {
    ++runs;
    attempt.log("before\n");
    server_gone.WaitForNotification();
    attempt.log("after\n");
    return Binary(attempt);
  });
  const std::string id = Submit();
  std::string followed;
  std::jthread follower([&] { followed = Log(id, true); });
  std::jthread watcher([&] { EXPECT_EQ(Await(id).state(), v1::STATE_SUCCEEDED); });
  EXPECT_TRUE(Eventually([&] { return Log(id).find("before") != std::string::npos; }));
  KillServer();
  server_gone.Notify();
  StartServer();
  watcher.join();
  follower.join();
  EXPECT_EQ(runs, 1);
  EXPECT_THAT(followed, HasSubstr("before\nafter\n"));
  EXPECT_EQ(followed, Log(id));
}

TEST_F(LeaseLoopTest, AStopHandsTheStepBack) {
  Start();
  absl::Notification started;
  std::jthread slot = Serve([&](const Attempt& attempt) {
    started.Notify();
    SleepUnlessStopped(attempt.stop, absl::Minutes(2));
    return Binary(attempt, "half");
  });
  const std::string id = Submit();
  ASSERT_TRUE(started.WaitForNotificationWithTimeout(absl::Minutes(1)));
  slot = {};
  EXPECT_EQ(GetJob(*user_, id)->steps(0).state(), v1::STATE_QUEUED);
  slot = Serve([](const Attempt& attempt) { return Binary(attempt, "whole"); });
  EXPECT_EQ(Await(id).targets(0).artifacts(0).sha256(), Sha256Hex("whole"));
}

TEST_F(LeaseLoopTest, ADrainKeepsTheRunningStepsLeaseAndClaimsNoOther) {
  Start();
  absl::Notification started;
  absl::Notification may_end;
  std::jthread slot = Serve([&](const Attempt& attempt) {
    started.Notify();
    SleepUnlessStopped(drain_.get_token(), absl::Minutes(2));
    attempt.set_stage("still at it");
    may_end.WaitForNotification();
    return Binary(attempt);
  });
  const std::string running = Submit();
  ASSERT_TRUE(started.WaitForNotificationWithTimeout(absl::Minutes(1)));
  v1::Job other;
  other.set_no_cache(true);
  *other.mutable_compile() = GetJob(*user_, running)->compile();
  const std::string waiting = SubmitJob(*user_, other, "").value().id();
  drain_.request_stop();
  EXPECT_TRUE(Eventually([&] { return GetJob(*user_, running)->steps(0).stage() == "still at it"; }));
  may_end.Notify();
  slot.join();
  EXPECT_EQ(Await(running).state(), v1::STATE_SUCCEEDED);
  EXPECT_EQ(GetJob(*user_, waiting)->steps(0).attempts(), 0);
}

TEST_F(LeaseLoopTest, ALostInputIsAskedForAgain) {
  Start();
  const std::string id = Submit();
  CorruptBlob(model_.file.sha256());
  const std::jthread slot = Serve([](const Attempt& attempt) { return Binary(attempt); });
  ASSERT_TRUE(Eventually([&] { return GetJob(*user_, id)->missing_inputs_size() == 1; }));
  ASSERT_OK(UploadFiles(*user_, {model_}));
  EXPECT_EQ(Await(id).state(), v1::STATE_SUCCEEDED);
}

TEST_F(LeaseLoopTest, AnOutputReachedByALinkIsNeverUploaded) {
  Start({"--max-attempts", "2"});
  const std::jthread slot = Serve([&](const Attempt& attempt) {
    v1::TaskResult result = Binary(attempt);
    if (attempt.lease.attempt() == 1) {
      fs::create_symlink(Path("model.onnx"), attempt.outputs / "link");
      result.add_files()->set_name("link");
    } else {
      fs::create_directory_symlink(Path(""), attempt.outputs / "folder");
      result.add_files()->set_name("folder/model.onnx");
    }
    return result;
  });
  const v1::Job job = Await(Submit());
  EXPECT_EQ(job.targets(0).diagnosis().fault(), v1::FAULT_MACHINE);
  EXPECT_THAT(job.targets(0).diagnosis().summary(), HasSubstr("is not a regular file"));
}

// The first is over the budget. The second is not, but for the job's own model.
TEST_F(LeaseLoopTest, AResultThatCanNeverFitIsMadeOnlyOnceAndIsTheMachinesFault) {
  Start({"--blob-budget", "1M"});
  for (const int bytes : {2 << 20, (1 << 20) - 1}) {
    const std::jthread slot = Serve([&](const Attempt& attempt) { return Binary(attempt, std::string(bytes, 'x')); });
    const v1::Job job = Await(Submit());
    EXPECT_EQ(job.targets(0).diagnosis().fault(), v1::FAULT_MACHINE);
    EXPECT_EQ(job.targets(0).diagnosis().cause(), "server_storage_full");
    ASSERT_EQ(job.steps(0).attempts(), 1);
  }
}

TEST_F(LeaseLoopTest, FilesThatFitOnlyOneAtATimeAreNotWaitedFor) {
  Start({"--blob-budget", "1M"});
  const std::jthread slot = Serve([](const Attempt& attempt) {
    v1::TaskResult result = Binary(attempt, std::string(600'000, 'x'));
    EXPECT_OK(WriteFileAtomically(attempt.outputs / "more", std::string(600'000, 'y')));
    result.add_files()->set_name("more");
    return result;
  });
  const v1::Job job = Await(Submit());
  EXPECT_EQ(job.targets(0).diagnosis().cause(), "server_storage_full");
  EXPECT_EQ(job.steps(0).attempts(), 1);
}

TEST_F(LeaseLoopTest, AResultWaitsUntilAFullBudgetHasRoomAndIsNotMadeAgain) {
  Start({"--blob-budget", "1M"});
  ASSERT_OK(WriteFileAtomically(Path("filler"), std::string(600'000, 'f')));
  ASSERT_OK(UploadFiles(*user_, {DescribeFile(Path("filler"), "filler").value()}));
  const std::string binary(600'000, 'x');
  const std::jthread slot = Serve([&](const Attempt& attempt) { return Binary(attempt, binary); });
  const std::string id = Submit();
  ASSERT_TRUE(Eventually([&] { return Log(id).find("full of files in use") != std::string::npos; }));
  KillServer();
  StartServer({"--blob-budget", "1M", "--pin-time", "1s"});
  const v1::Job job = Await(id);
  ASSERT_EQ(job.state(), v1::STATE_SUCCEEDED) << ToJson(job);
  EXPECT_EQ(job.targets(0).artifacts(0).sha256(), Sha256Hex(binary));
  EXPECT_EQ(job.steps(0).attempts(), 1);
}

TEST_F(LeaseLoopTest, AWrongTokenOrAFolderInUseEndsIt) {
  Start();
  LeaseLoop::Options options = Options();
  EXPECT_THAT(LeaseLoop::Create(options), FailsWith(absl::StatusCode::kFailedPrecondition, "work folder"));
  options.work_folder = Path("other");
  options.server = {.address = options.server.address, .token = "wrong"};
  EXPECT_EQ(LeaseLoop::Create(options).value()->Serve("", nullptr, {}).code(), absl::StatusCode::kUnauthenticated);
}

}  // namespace
}  // namespace hexforge
