#include "server/scheduler/locality.h"

#include "tests/server/service.h"

namespace hexforge {
namespace {

// The tests' clock stands still, so a step stays new until they move it.
class LocalityTest : public ServiceTest {
 protected:
  void SetUp() override {
    ServiceTest::SetUp();
    Announce(keeper_);
    Announce(worker_);
    kept_ = LargeRequest(0);
    Submit(kept_);
    ASSERT_EQ(Drain(keeper_), 1);
  }

  v1::Job LargeRequest(int seed) {
    // A second doc string, of 4 MiB.
    const std::string padding = std::string("\x32\x80\x80\x80\x02") + std::string(kLeastLocalBytes, ' ');
    v1::Job job = Request();
    *job.mutable_compile()->mutable_graphs(0)->mutable_model() = Upload("net.onnx", TinyModel(seed) + padding);
    job.set_no_cache(true);
    return job;
  }

  std::string Queue(const v1::Job& request) { return Submit(request).steps(0).id(); }

  std::string RunNext(const v1::Worker& worker) {
    const v1::Lease lease = Claim(worker).value();
    EXPECT_OK(Finish(lease, Result(lease)));
    return lease.step_id();
  }

  const v1::Worker keeper_ = Worker("keeper");
  // Its model is on `keeper_`.
  v1::Job kept_;
};

TEST_F(LocalityTest, AStepIsLeftForTheFreeWorkerThatHasItsInputsButNotForABusyOne) {
  const std::string first = Queue(kept_);
  const std::string second = Queue(kept_);
  EXPECT_FALSE(Claim(worker_));
  EXPECT_EQ(Claim(keeper_).value().step_id(), first);
  EXPECT_EQ(Claim(worker_).value().step_id(), second);
}

TEST_F(LocalityTest, NeitherAStepNorASlotWaitsLongForAWorkerThatDoesNotCome) {
  const std::string old = Queue(kept_);
  ++now_seconds_;
  EXPECT_EQ(RunNext(worker_), old);

  const v1::Worker third = Worker("third");
  Announce(third);
  const std::string always_new = Queue(kept_);
  EXPECT_FALSE(Claim(third));
  v1::ClaimStepRequest claim;
  claim.set_worker_id(third.id());
  claim.set_lease_id("lease");
  claim.mutable_wait()->set_seconds(60);
  EXPECT_EQ(core_->scheduler.Claim(kProject, claim, [] { return false; }).value().lease().step_id(), always_new);
}

TEST_F(LocalityTest, NothingIsLeftForAWorkerThatFailedTheStepOrWasRestarted) {
  const std::string failed = Queue(kept_);
  ASSERT_OK(FailWith(Claim(keeper_).value(), v1::FAULT_MACHINE));
  EXPECT_EQ(RunNext(worker_), failed);

  const v1::Job other = LargeRequest(1);
  Queue(other);
  RunNext(keeper_);
  Announce(Worker(keeper_.name()));
  const std::string step = Queue(other);
  EXPECT_EQ(RunNext(worker_), step);
}

TEST_F(LocalityTest, AStepIsOvertakenOnlySoOften) {
  const std::string foreign = Queue(LargeRequest(1));
  for (int i = 0; i < kMostOvertakers + 3; ++i) Queue(kept_);
  for (int i = 0; i < kMostOvertakers; ++i) EXPECT_NE(RunNext(keeper_), foreign);
  EXPECT_EQ(RunNext(keeper_), foreign);
}

TEST_F(LocalityTest, PriorityAndTurnsComeFirst) {
  const std::string local = Queue(kept_);
  v1::Job request = LargeRequest(1);
  request.set_submitter("newcomer");
  const std::string newcomers = Queue(request);
  request = LargeRequest(2);
  request.set_priority(1);
  const std::string urgent = Queue(request);
  for (const std::string& step : {urgent, newcomers, local}) EXPECT_EQ(RunNext(keeper_), step);

  // Nor does the other slot fill itself with what is less urgent.
  Queue(Request(3));
  Queue(request);
  EXPECT_FALSE(Claim(worker_));
}

TEST_F(LocalityTest, AQuantizedModelIsCompiledWhereItWasMade) {
  v1::Job request = Request(1);
  request.mutable_compile()->mutable_options()->set_precision("8a8w");
  request.mutable_compile()->mutable_graphs(0)->set_calibration_stand_in(v1::CALIBRATION_STAND_IN_RANDOM);
  Submit(request);
  const v1::Lease quantize = Claim(worker_).value();
  v1::TaskResult result;
  *result.add_files() = Upload("quantized.onnx", std::string(kLeastLocalBytes, 'q'));
  ASSERT_OK(Finish(quantize, result));
  EXPECT_FALSE(Claim(keeper_));
  EXPECT_TRUE(Claim(worker_).value().task().has_compile());
}

}  // namespace
}  // namespace hexforge
