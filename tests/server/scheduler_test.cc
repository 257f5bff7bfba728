#include <future>

#include "server/scheduler/inventory.h"
#include "server/scheduler/step_log.h"
#include "tests/server/service.h"

namespace hexforge {
namespace {

using absl::StatusCode;
using testing::HasSubstr;

class SchedulerTest : public ServiceTest {
 protected:
  v1::Job SubmitAs(const std::string& submitter, int priority = 0) {
    v1::Job job = Request(++seeds_);
    job.set_submitter(submitter);
    job.set_priority(priority);
    return Submit(job);
  }

  v1::Job SubmitValidated(const std::string& on) {
    v1::Job job = Request();
    job.mutable_compile()->mutable_validation()->set_on(on);
    job = Submit(job);
    Drain(worker_);
    return job;
  }

  bool NextIs(const v1::Job& job) { return Claim(worker_).value().step_id() == job.steps(0).id(); }

  int seeds_ = 0;
};

TEST_F(SchedulerTest, AWorkerGetsOnlyItsPools) {
  const v1::Worker narrow = Worker("narrow", {"sm8550", "Snapdragon 8 Gen 3"});
  Announce(narrow);
  const v1::Job job = Submit(Request(0, {"SM8750", "SM8650", "SM8550"}));
  EXPECT_EQ(Drain(narrow), 2);
  EXPECT_EQ(Get(job).waiting_reason(), "no worker serves SM8750");
  Announce(worker_);
  EXPECT_EQ(Drain(worker_), 1);
  EXPECT_EQ(Get(job).state(), v1::STATE_SUCCEEDED);
}

TEST_F(SchedulerTest, AJobWaitsForEverUnlessItHasADeadline) {
  const v1::Job patient = Submit(Request());
  v1::Job hurried = Request();
  hurried.mutable_timeout()->set_seconds(60);
  hurried = Submit(hurried);
  Pass(absl::Minutes(10));
  EXPECT_EQ(Get(patient).waiting_reason(), "no worker has connected yet");
  EXPECT_EQ(Get(hurried).targets(0).diagnosis().cause(), "deadline_exceeded");
  EXPECT_THAT(Get(hurried).targets(0).diagnosis().summary(), HasSubstr("no worker has connected yet"));
  Announce(worker_);
  EXPECT_EQ(Drain(worker_), 1);
  EXPECT_EQ(Get(patient).state(), v1::STATE_SUCCEEDED);
}

TEST_F(SchedulerTest, AWaitingJobKnowsHowManyAreAhead) {
  Announce(worker_);
  const v1::Job first = SubmitAs("a");
  EXPECT_EQ(first.waiting_reason(), "next in pool SM8650");
  SubmitAs("a");
  EXPECT_EQ(SubmitAs("a").waiting_reason(), "2 ahead in pool SM8650");
  EXPECT_EQ(SubmitAs("b").waiting_reason(), "1 ahead in pool SM8650");
  SubmitAs("c", 5);
  EXPECT_EQ(Get(first).waiting_reason(), "1 ahead in pool SM8650");
}

TEST_F(SchedulerTest, AListingCountsUpToAThousandAhead) {
  Announce(worker_);
  v1::Job request = Request();
  request.set_no_cache(true);
  const records::Job prepared = core_->jobs.Prepare(kProject, request).value();
  ASSERT_OK(core_->database->Write([&](Transaction& tx) {
    for (int i = 0; i < 1002; ++i) {
      records::Job job = prepared;
      job.mutable_view()->set_id(absl::StrCat("job", i));
      core_->jobs.Accept(tx, job);
    }
    return absl::OkStatus();
  }));
  const v1::ListJobsResponse page = core_->reader.List(kProject, {}).value();
  for (const int i : {0, 1}) EXPECT_EQ(page.jobs(i).waiting_reason(), "1000 or more ahead in pool SM8650");
  for (const int i : {2, 3}) EXPECT_EQ(page.jobs(i).waiting_reason(), absl::StrCat(1001 - i, " ahead in pool SM8650"));
}

TEST_F(SchedulerTest, TheQueuesLimitCountsWhatOtherServersAcceptedAndNotWhatHasEnded) {
  options_.jobs.max_live = 3;
  Restart();
  const v1::Job first = Submit(Request());
  v1::SubmitJobRequest request;
  *request.mutable_job() = Request();
  for (int i = 0; i < 2; ++i) ASSERT_OK(OpenCore()->jobs.Submit(kProject, "other", request));
  EXPECT_THAT(TrySubmit(Request()), FailsWith(StatusCode::kResourceExhausted, "has 3 jobs"));
  ASSERT_OK(core_->jobs.Cancel(kProject, first.id()));
  EXPECT_OK(TrySubmit(Request()));
  EXPECT_THAT(TrySubmit(Request()), FailsWith(StatusCode::kResourceExhausted, "has 3 jobs"));
}

TEST_F(SchedulerTest, HigherPriorityGoesFirstAndEqualsShareFairly) {
  Announce(worker_);
  const std::vector<v1::Job> flood = {SubmitAs("a"), SubmitAs("a"), SubmitAs("a")};
  const std::vector<v1::Job> few = {SubmitAs("b"), SubmitAs("b")};
  const v1::Job urgent = SubmitAs("c", 1);
  for (const v1::Job& job : {urgent, flood[0], few[0], flood[1], few[1], flood[2]}) EXPECT_TRUE(NextIs(job));
}

TEST_F(SchedulerTest, SubmittersTakeTurnsOnOneSlot) {
  Announce(worker_);
  const std::vector<v1::Job> jobs = {SubmitAs("a"), SubmitAs("a"), SubmitAs("b")};
  const v1::Lease lease = Claim(worker_).value();
  ASSERT_OK(Finish(lease, Result(lease)));
  EXPECT_TRUE(NextIs(jobs[2]));
}

TEST_F(SchedulerTest, AJoinedStepHasItsWaitersHighestPriority) {
  Announce(worker_);
  const v1::Job middle = SubmitAs("a", 1);
  const v1::Job low = Submit(Request(50));
  v1::Job high = Request(50);
  high.set_priority(2);
  high = Submit(high);
  EXPECT_EQ(Get(low).waiting_reason(), "next in pool SM8650");
  ASSERT_OK(core_->jobs.Cancel(kProject, high.id()));
  EXPECT_TRUE(NextIs(middle));
}

TEST_F(SchedulerTest, AWaitingClaimIsWokenByTheSubmission) {
  Announce(worker_);
  const v1::Job request = Request();
  Subscription queue = core_->database->Subscribe("queue");
  v1::ClaimStepRequest claim;
  claim.set_worker_id(worker_.id());
  claim.set_lease_id("lease");
  claim.mutable_wait()->set_seconds(60);
  auto claimed = std::async([&] { return core_->scheduler.Claim(kProject, claim, [] { return false; }); });
  const v1::Job job = Submit(request);
  EXPECT_TRUE(queue.Wait(absl::ZeroDuration()));
  EXPECT_EQ(claimed.get().value().lease().step_id(), job.steps(0).id());
}

TEST_F(SchedulerTest, ClaimAndFinishAreSafeToRepeat) {
  Announce(worker_);
  const v1::Job job = SubmitAs("a");
  SubmitAs("a");
  const v1::Lease lease = Claim(worker_, "same").value();
  EXPECT_EQ(Claim(worker_, "same").value().step_id(), lease.step_id());
  const v1::TaskResult result = Result(lease);
  ASSERT_OK(Finish(lease, result));
  ASSERT_OK(Finish(lease, Result(lease)));
  EXPECT_EQ(Get(job).targets(0).artifacts(0).sha256(), result.files(0).sha256());
  EXPECT_EQ(Get(job).steps(0).attempts(), 1);
}

TEST_F(SchedulerTest, AnExpiredLeaseCannotPublish) {
  alive_ = {worker_, Worker("other")};
  Pass(absl::Seconds(1));
  const v1::Job job = Submit(Request());
  const v1::Lease frozen = Claim(worker_).value();
  Pass(absl::Seconds(10));
  ASSERT_OK(Renew(frozen));
  Pass(absl::Seconds(10));
  EXPECT_FALSE(Claim(alive_[1]));
  Pass(absl::Seconds(10));
  const v1::Lease second = Claim(alive_[1]).value();
  EXPECT_EQ(second.attempt(), 2);
  EXPECT_THAT(Renew(frozen), FailsWith(StatusCode::kAborted, "expired"));
  EXPECT_THAT(Finish(frozen, Result(frozen)), FailsWith(StatusCode::kAborted, "expired"));
  const v1::TaskResult result = Result(second);
  ASSERT_OK(Finish(second, result));
  EXPECT_EQ(Get(job).targets(0).artifacts(0).sha256(), result.files(0).sha256());
}

TEST_F(SchedulerTest, ALeaseOutlastsAnOutageOfTheServer) {
  Announce(worker_);
  const v1::Job job = Submit(Request());
  const v1::Lease lease = Claim(worker_).value();
  now_seconds_ += 3600;
  Restart();
  ASSERT_OK(Finish(lease, Result(lease)));
  EXPECT_EQ(Get(job).state(), v1::STATE_SUCCEEDED);
}

TEST_F(SchedulerTest, ARestartedWorkerEndsItsOldLeasesAtOnce) {
  Announce(worker_);
  const v1::Job job = Submit(Request());
  ASSERT_TRUE(Claim(worker_));
  Announce(Worker(worker_.name()));
  EXPECT_EQ(Get(job).steps(0).state(), v1::STATE_QUEUED);
  v1::AnnounceRequest old;
  *old.mutable_worker() = worker_;
  EXPECT_THAT(core_->scheduler.Announce(old), FailsWith(StatusCode::kAlreadyExists, "--name"));
}

TEST_F(SchedulerTest, AMachinesFaultIsRetriedElsewhereAndOnlySoOften) {
  alive_ = {worker_, Worker("other")};
  Pass(absl::Seconds(1));
  const v1::Job job = Submit(Request());
  ASSERT_OK(FailWith(Claim(worker_).value(), v1::FAULT_MACHINE));
  Pass(absl::Seconds(10));
  EXPECT_FALSE(Claim(worker_));
  ASSERT_OK(FailWith(Claim(alive_[1]).value(), v1::FAULT_MACHINE));
  for (int attempt = 3; attempt <= options_.scheduler.max_attempts; ++attempt) {
    EXPECT_FALSE(Claim(worker_));
    Pass(absl::Seconds(10));
    ASSERT_OK(FailWith(Claim(worker_).value(), v1::FAULT_MACHINE));
  }
  EXPECT_EQ(Get(job).state(), v1::STATE_FAILED);
  EXPECT_EQ(Get(job).targets(0).diagnosis().fault(), v1::FAULT_MACHINE);
}

TEST_F(SchedulerTest, AModelsFaultIsDiagnosedAndNeitherRetriedNorCached) {
  Announce(worker_);
  const v1::Job job = Submit(Request());
  const v1::Lease lease = Claim(worker_).value();
  ASSERT_OK(Renew(lease, ReadFile("tests/common/qnn/diagnosis/logs/op_exceeds_tcm.1.log").value()));
  ASSERT_OK(FailWith(lease, v1::FAULT_MODEL));
  EXPECT_EQ(Get(job).targets(0).diagnosis().cause(), "op_exceeds_tcm");
  EXPECT_FALSE(Claim(worker_));
  Submit(Request());
  EXPECT_EQ(Drain(worker_), 1);
}

TEST_F(SchedulerTest, AResultNeedsItsFiles) {
  Announce(worker_);
  const v1::Job job = Submit(Request());
  const v1::Lease lease = Claim(worker_).value();
  v1::TaskResult result = Result(lease);
  std::filesystem::remove(BlobPath(result.files(0)));
  EXPECT_THAT(Finish(lease, result), FailsWith(StatusCode::kFailedPrecondition, "not been uploaded"));
  result.clear_files();
  ASSERT_OK(Finish(lease, result));
  EXPECT_THAT(Log(job), HasSubstr("without the binary"));
  EXPECT_EQ(Get(job).steps(0).state(), v1::STATE_QUEUED);
}

TEST_F(SchedulerTest, ALogTakesNothingTwiceAndKeepsTheEndOfAFlood) {
  Announce(worker_);
  const v1::Job job = Submit(Request());
  const v1::Lease lease = Claim(worker_).value();
  ASSERT_OK(Renew(lease, "one ", 0));
  ASSERT_OK(Renew(lease, "one two", 0));
  EXPECT_EQ(Log(job), "[hexforge] attempt 1 on w\none two");
  ASSERT_OK(Renew(lease, std::string(kLogHeadBytes + kLogTailBytes, '.') + "end", 7));
  ASSERT_OK(Finish(lease, Result(lease)));
  const std::string log = Log(job);
  EXPECT_TRUE(log.ends_with("...end"));
  EXPECT_NE(log.find("10 bytes of output are left out"), std::string::npos);
}

TEST_F(SchedulerTest, ValidationTakesHardwareWhenThereIsSomeAndTheEmulatorOtherwise) {
  const v1::Worker emulator = Farm("emulator", "", true);
  const v1::Worker phone = Farm("phone", "SM8650", false);
  for (const v1::Worker& each : {worker_, emulator, Farm("older", "SM8550", false)}) Announce(each);
  SubmitValidated("");
  EXPECT_EQ(Drain(emulator), 1);
  EXPECT_EQ(Get(SubmitValidated("hardware")).waiting_reason(), "no farm has hardware for SM8650");
  Announce(phone);
  SubmitValidated("");
  EXPECT_EQ(Drain(emulator), 0);
  EXPECT_EQ(Drain(phone), 2);
  EXPECT_EQ(SubmitValidated("older").targets(0).diagnosis().cause(), "context_binary_wrong_soc");
}

TEST_F(SchedulerTest, ADeviceHoldsOneLeaseAtATime) {
  const v1::Worker phone = Farm("phone", "SM8650", false);
  Announce(worker_);
  Announce(phone);
  SubmitValidated("phone");
  SubmitValidated("phone");
  const v1::Lease lease = Claim(phone).value();
  EXPECT_FALSE(Claim(phone));
  ASSERT_OK(core_->database->Read([&](Transaction& tx) {
    EXPECT_EQ(ListDevices(tx).devices(0).state(), v1::DEVICE_STATE_BUSY);
    EXPECT_EQ(ListPools(tx).pools(1).queued(), 1);
    EXPECT_EQ(ListPools(tx).pools(1).running(), 1);
    return absl::OkStatus();
  }));
  ASSERT_OK(Finish(lease, Result(lease)));
  EXPECT_TRUE(Claim(phone));
}

}  // namespace
}  // namespace hexforge
