#include "tests/server/service.h"

namespace hexforge {
namespace {

using testing::HasSubstr;

constexpr int64_t kGiB = int64_t{1} << 30;

class StepMemoryTest : public ServiceTest {
 protected:
  v1::Worker Start(const std::string& name, int gib, const std::vector<std::string>& socs = {}) {
    v1::Worker worker = Worker(name, socs);
    worker.set_step_memory_bytes(gib * kGiB);
    Announce(alive_.emplace_back(worker));
    return worker;
  }

  void Stop(const v1::Worker& worker) {
    std::erase_if(alive_, [&](const v1::Worker& each) { return each.id() == worker.id(); });
    v1::AnnounceRequest request;
    *request.mutable_worker() = worker;
    request.set_leaving(true);
    ASSERT_OK(core_->scheduler.Announce(request));
  }

  // As the sandbox reports it.
  void RunOutOfMemory(const v1::Worker& worker) {
    v1::TaskResult result;
    result.mutable_failure()->set_fault(v1::FAULT_MODEL);
    result.mutable_failure()->set_cause("memory_limit_exceeded");
    result.mutable_failure()->set_summary("Too much for " + worker.name() + ".");
    const std::optional<v1::Lease> lease = Claim(worker);
    ASSERT_TRUE(lease) << worker.name();
    ASSERT_OK(Finish(*lease, result));
  }
};

TEST_F(StepMemoryTest, AStepMovesToALargerWorkerAndItsResultIsCached) {
  const v1::Worker small = Start("small", 1);
  const v1::Worker twin = Start("twin", 1);
  const v1::Worker large = Start("large", 8);
  const v1::Job job = Submit(Request());
  RunOutOfMemory(small);
  EXPECT_THAT(Get(job).waiting_reason(), HasSubstr("more memory than on small"));
  Pass(absl::Minutes(1));
  EXPECT_EQ(Drain(small) + Drain(twin), 0);
  EXPECT_EQ(Drain(large), 1);
  EXPECT_EQ(Get(job).state(), v1::STATE_SUCCEEDED);
  EXPECT_EQ(Submit(Request()).state(), v1::STATE_SUCCEEDED);
}

TEST_F(StepMemoryTest, AStepThatOutgrowsEveryWorkerFailsWithTheLargestLimit) {
  for (int gib = 1; gib <= 6; ++gib) Start(absl::StrCat("w", gib), gib);
  const v1::Job job = Submit(Request());
  for (const v1::Worker& worker : alive_) RunOutOfMemory(worker);
  EXPECT_EQ(Get(job).state(), v1::STATE_FAILED);
  EXPECT_THAT(Get(job).targets(0).diagnosis().summary(), HasSubstr("Too much for w6."));
}

TEST_F(StepMemoryTest, ALargerWorkerOfAnotherPoolIsNotWaitedFor) {
  const v1::Worker small = Start("small", 1);
  Start("large", 8, {"SM8550"});
  const v1::Job job = Submit(Request());
  RunOutOfMemory(small);
  EXPECT_EQ(Get(job).targets(0).diagnosis().cause(), "memory_limit_exceeded");
}

TEST_F(StepMemoryTest, AStepFailsOnceTheLargerWorkerHasLeft) {
  const v1::Worker small = Start("small", 1);
  for (const bool says_so : {true, false}) {
    const v1::Worker large = Start("large", 8);
    const v1::Job job = Submit(Request());
    RunOutOfMemory(small);
    ASSERT_EQ(Get(job).state(), v1::STATE_RUNNING);
    says_so ? Stop(large) : alive_.pop_back();
    Pass(2 * options_.scheduler.lease_time);
    const v1::Diagnosis diagnosis = Get(job).targets(0).diagnosis();
    EXPECT_EQ(diagnosis.cause(), "memory_limit_exceeded");
    EXPECT_THAT(diagnosis.summary(), HasSubstr("has left"));
  }
}

TEST_F(StepMemoryTest, AStepOutwaitsARestartOfTheLargerWorker) {
  const v1::Worker small = Start("small", 1);
  const v1::Worker large = Start("large", 8);
  const v1::Job job = Submit(Request());
  RunOutOfMemory(small);
  Stop(large);
  Pass(absl::Seconds(5));
  EXPECT_EQ(Drain(Start("large", 8)), 1);
  EXPECT_EQ(Get(job).state(), v1::STATE_SUCCEEDED);
}

TEST_F(StepMemoryTest, ARunMovesToAFarmWhoseEmulatorHasMoreMemory) {
  const v1::Worker worker = Start("w", 4);
  std::vector<v1::Worker> farms;
  for (const int gib : {1, 8}) {
    v1::Worker& farm = farms.emplace_back(Farm("emulator", "", /*emulated=*/true));
    farm.set_name(absl::StrCat("farm", gib));
    farm.mutable_devices(0)->set_memory_bytes(gib * kGiB);
    Announce(farm);
  }
  v1::Job job = Request();
  job.mutable_compile()->mutable_validation()->set_on("emulator");
  job = Submit(job);
  Drain(worker);
  RunOutOfMemory(farms[0]);
  EXPECT_EQ(Drain(farms[1]), 1);
  EXPECT_EQ(Get(job).state(), v1::STATE_SUCCEEDED);
}

}  // namespace
}  // namespace hexforge
