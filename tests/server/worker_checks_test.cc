// A worker's check has the same task as a device's run. Only its needs tell them apart.
#include "server/cache/results.h"
#include "server/jobs/job_table.h"
#include "server/scheduler/failure.h"
#include "server/scheduler/steps.h"
#include "tests/server/service.h"

namespace hexforge {
namespace {

TEST_F(ServiceTest, ARunThatNeedsAWorkerIsCachedAndSaysNothingOfAnyDevice) {
  const v1::Worker emulator = Farm("emulator", "", /*emulated=*/true);
  for (const v1::Worker& each : {worker_, emulator}) Announce(each);
  const v1::Job job = Submit(Request());
  Drain(worker_);
  records::Work work;
  work.set_kind(v1::STEP_KIND_CHECK);
  work.set_key("the check's key");
  work.mutable_task()->mutable_run()->add_runs();
  work.mutable_needs()->set_pool("SM8650");
  work.mutable_needs()->mutable_worker()->set_fingerprint(worker_.toolchains(0).fingerprint());
  ASSERT_OK(core_->database->Write([&](Transaction& tx) {
    JoinStep(tx, LoadJob(tx, job.id()), work);
    return absl::OkStatus();
  }));
  EXPECT_EQ(Drain(emulator), 0);
  EXPECT_EQ(Drain(worker_), 1);
  ASSERT_OK(core_->database->Read([&](Transaction& tx) {
    EXPECT_TRUE(FindResult(tx, kProject, work.key()));
    EXPECT_FALSE(tx.First("SELECT 1 FROM known_good")) << "no quarantined device could repeat it";
    return absl::OkStatus();
  }));
}

TEST(FindFlaw, AGenerationWithoutAnAnswerIsNoResult) {
  v1::Task task;
  task.mutable_llm_generate();
  v1::TaskResult result;
  EXPECT_TRUE(FindFlaw(task, result));
  result.mutable_generation();
  EXPECT_FALSE(FindFlaw(task, result));
}

}  // namespace
}  // namespace hexforge
