#include "common/text/units.h"
#include "tests/server/batch_fixture.h"

namespace hexforge {
namespace {

using absl::StatusCode;

constexpr char kSuite[] = "socs: [SM8650]\nmodels: [a.onnx]";

// Lets something else happen between a caller's reads and its first write.
class OvertakenDatabase : public Database {
 public:
  OvertakenDatabase(Database& real, std::function<void()> overtake) : real_(real), overtake_(std::move(overtake)) {}

  absl::Status Write(Body body) override {
    if (overtake_) std::exchange(overtake_, nullptr)();
    return real_.Write(body);
  }
  absl::Status Read(Body body) override { return real_.Read(body); }
  Subscription Subscribe(const std::string& topic) override { return real_.Subscribe(topic); }

 private:
  Database& real_;
  std::function<void()> overtake_;
};

class RequestIdTest : public BatchTest {
 protected:
  v1::Job Try(const v1::Job& request) { return TrySubmit(request, "ci").value(); }

  v1::SubmitBatchRequest Nightly() {
    v1::SubmitBatchRequest request = BatchRequest(kSuite);
    request.set_request_id("ci");
    return request;
  }
  v1::Batch TryBatch() { return batches().Submit(kProject, "tester", Nightly()).value(); }

  void FailEveryStep(const std::string& cause, v1::Fault fault) {
    tamper_ = [=](const v1::Task&, v1::TaskResult& result) {
      result.Clear();
      result.mutable_failure()->set_cause(cause);
      result.mutable_failure()->set_fault(fault);
    };
    for (int attempt = 0; attempt < options_.scheduler.max_attempts; ++attempt) {
      Drive();
      Work(worker_);
      Pass(absl::Seconds(16));
    }
    Drive();
    tamper_ = [](const v1::Task&, v1::TaskResult&) {};
  }

  void ExpectARetryToPass(const v1::Job& first, const v1::Job& request) {
    const v1::Job second = Try(request);
    EXPECT_NE(second.id(), first.id());
    EXPECT_EQ(Try(request).id(), second.id()) << "a lost answer must not make two live jobs";
    Drain(worker_);
    EXPECT_EQ(Try(request).id(), second.id());
    EXPECT_EQ(Get(second).state(), v1::STATE_SUCCEEDED);
    EXPECT_NE(Get(first).state(), v1::STATE_SUCCEEDED);
  }

  void ExpectARetryToPass(const v1::Batch& first) {
    const v1::Batch second = TryBatch();
    EXPECT_NE(second.id(), first.id());
    EXPECT_EQ(TryBatch().id(), second.id());
    EXPECT_EQ(Complete(second).outcome(), v1::OUTCOME_PASSED);
    EXPECT_EQ(TryBatch().id(), second.id());
  }
};

TEST_F(RequestIdTest, ARetryOfACancelledJobPasses) {
  const v1::Job first = Try(Request());
  ASSERT_OK(core_->jobs.Cancel(kProject, first.id()));
  ExpectARetryToPass(first, Request());
}

TEST_F(RequestIdTest, ARetryAfterAMachinesFaultPasses) {
  const v1::Job first = Try(Request());
  FailEveryStep("disk_full", v1::FAULT_MACHINE);
  ExpectARetryToPass(first, Request());
}

TEST_F(RequestIdTest, ARetryAfterAWorkersLimitPasses) {
  const v1::Job first = Try(Request());
  FailEveryStep("memory_limit_exceeded", v1::FAULT_MODEL);
  ExpectARetryToPass(first, Request());
}

TEST_F(RequestIdTest, ARetryOfAJobThatTimedOutMayRaiseItsTimeout) {
  v1::Job request = Request();
  *request.mutable_timeout() = ToProto(absl::Seconds(1));
  const v1::Job first = Try(request);
  ASSERT_TRUE(Claim(worker_));
  Pass(absl::Seconds(2));
  *request.mutable_timeout() = ToProto(absl::Seconds(60));
  ExpectARetryToPass(first, request);
}

TEST_F(RequestIdTest, AJobThatTheModelFailedKeepsItsId) {
  const v1::Job first = Try(Request());
  FailEveryStep("unsupported_op", v1::FAULT_MODEL);
  EXPECT_EQ(Try(Request()).id(), first.id());
  EXPECT_THAT(TrySubmit(Request(1), "ci"), FailsWith(StatusCode::kAlreadyExists, first.id()));
}

// An interrupted client repeats its submission to learn the id, and cancels that, while the first is in preflight.
TEST_F(RequestIdTest, ASlowSubmissionDoesNotReviveTheJobThatItsRepeatMadeAndCancelled) {
  v1::SubmitJobRequest request;
  *request.mutable_job() = Request();
  request.set_request_id("ci");
  for (const char* id_was : {"unused", "a cancelled job's"}) {
    v1::Job cancelled;
    OvertakenDatabase database(*core_->database,
                               [&] { cancelled = core_->jobs.Cancel(kProject, Try(request.job()).id()).value(); });
    // Preflight then has nothing to write.
    ASSERT_OK(core_->jobs.Cancel(kProject, Submit(request.job()).id()));
    const v1::Job slow = Jobs(database, core_->blobs, core_->socs, {}).Submit(kProject, "tester", request).value();
    EXPECT_EQ(slow.id(), cancelled.id()) << id_was;
    EXPECT_EQ(Drain(worker_), 0) << id_was;
  }
}

TEST_F(RequestIdTest, ARetryOfACancelledBatchPasses) {
  const v1::Batch first = TryBatch();
  ASSERT_OK(batches().Cancel(kProject, first.id()));
  ExpectARetryToPass(first);
}

TEST_F(RequestIdTest, ARetryOfABatchThatTimedOutPasses) {
  *batch_options_.mutable_timeout() = ToProto(absl::Seconds(1));
  const v1::Batch first = TryBatch();
  Pass(absl::Seconds(2));
  ASSERT_OK(driver().Sweep());
  ExpectARetryToPass(first);
}

TEST_F(RequestIdTest, ARetryOfABatchAfterAWorkersLimitPasses) {
  const v1::Batch first = TryBatch();
  FailEveryStep("time_limit_exceeded", v1::FAULT_MODEL);
  ExpectARetryToPass(first);
}

TEST_F(RequestIdTest, ABatchThatAModelFailedKeepsItsId) {
  models_["a.onnx"] = "not a model";
  const v1::Batch first = Complete(TryBatch());
  ASSERT_EQ(first.outcome(), v1::OUTCOME_FAILED);
  EXPECT_EQ(TryBatch().id(), first.id());
}

TEST_F(RequestIdTest, ASlowSubmissionDoesNotReviveTheBatchThatItsRepeatMadeAndCancelled) {
  v1::Batch cancelled;
  OvertakenDatabase database(*core_->database,
                             [&] { cancelled = batches().Cancel(kProject, TryBatch().id()).value(); });
  const v1::Batch slow =
      Batches(database, core_->blobs, core_->jobs, core_->socs).Submit(kProject, "tester", Nightly()).value();
  EXPECT_EQ(slow.id(), cancelled.id());
}

}  // namespace
}  // namespace hexforge
