#include <thread>

#include "common/os/digest.h"
#include "common/text/units.h"
#include "tests/server/batch_fixture.h"

namespace hexforge {
namespace {

using absl::StatusCode;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr char kTwoByTwo[] = "socs: [SM8650, SM8550]\nmodels: [a.onnx, b.onnx]\n";

std::string ManyModels(int count) {
  std::string text = "socs: SM8650\nvalidate: false\nmodels:\n";
  for (int i = 0; i < count; ++i) absl::StrAppend(&text, "  - {name: m", i, ", path: a.onnx}\n");
  return text;
}

class BatchLifeTest : public BatchTest {
 protected:
  v1::ListJobsResponse JobsOf(const v1::Batch& batch) {
    v1::ListJobsRequest request;
    request.set_page_size(1000);
    (*request.mutable_labels())["batch"] = batch.id();
    return core_->reader.List(kProject, request).value();
  }

  absl::StatusOr<v1::Batch> Rerun(const v1::Batch& batch) {
    v1::RerunBatchRequest request;
    request.set_id(batch.id());
    return batches().Rerun(kProject, request);
  }

  std::vector<v1::PastCell> History(const std::string& model) {
    v1::ListCellHistoryRequest request;
    request.set_suite("nightly");
    request.set_model(model);
    request.set_soc("sm8650");
    request.set_precision("default");
    const v1::ListCellHistoryResponse page = reader().ListHistory(kProject, request).value();
    return {page.entries().begin(), page.entries().end()};
  }
};

TEST_F(BatchLifeTest, ASecondRunCompilesNothingAndAddsToEachCellsHistory) {
  (*batch_options_.mutable_labels())["commit"] = "one";
  const v1::Batch first = RunSuite(kTwoByTwo);
  EXPECT_EQ(first.state(), v1::STATE_SUCCEEDED);
  EXPECT_EQ(first.summary(), "4 cells: 4 passed");
  EXPECT_EQ(JobsOf(first).jobs(0).labels().at("cell"), "b/SM8550/default");
  (*batch_options_.mutable_labels())["commit"] = "two";
  EXPECT_EQ(RunSuite(kTwoByTwo).counts().cache_hits(), 4);
  EXPECT_EQ(compiles_, 4);
  const std::vector<v1::PastCell> history = History("a");
  ASSERT_EQ(history.size(), 2);
  EXPECT_EQ(history[0].labels().at("commit"), "two");
  EXPECT_EQ(history[1].cell().measurements().sqnr_db(), 40);
}

TEST_F(BatchLifeTest, OneBadModelFailsOnlyItsOwnCells) {
  models_["a.onnx"] = "not a model";
  const v1::Batch batch = RunSuite(kTwoByTwo);
  EXPECT_EQ(batch.summary(), "4 cells: 2 passed, 2 failed");
  EXPECT_EQ(batch.outcome(), v1::OUTCOME_FAILED);
  EXPECT_THAT(CellsOf(batch)[0].summary(), HasSubstr("a.onnx"));
}

TEST_F(BatchLifeTest, ARefusedBatchLeavesNothingAndARetryGivesTheSameBatch) {
  v1::SubmitBatchRequest request = BatchRequest(kTwoByTwo);
  request.set_request_id("ci-1");
  v1::SubmitBatchRequest bad = request;
  bad.mutable_suite()->mutable_paths(1)->mutable_files(0)->set_sha256(Sha256Hex("other"));
  EXPECT_THAT(batches().Submit(kProject, "t", bad), FailsWith(StatusCode::kFailedPrecondition, "b.onnx"));
  bad.mutable_suite()->mutable_paths()->RemoveLast();
  EXPECT_THAT(batches().Submit(kProject, "t", bad), FailsWith(StatusCode::kInvalidArgument, "no file for 'b.onnx'"));
  bad = request;
  bad.mutable_options()->set_priority(101);
  EXPECT_THAT(batches().Submit(kProject, "t", bad), FailsWith(StatusCode::kInvalidArgument, "priority"));
  EXPECT_EQ(reader().List(kProject, {})->batches_size(), 0);

  ASSERT_OK_AND_ASSIGN(const v1::Batch batch, batches().Submit(kProject, "t", request));
  EXPECT_EQ(batches().Submit(kProject, "t", request)->id(), batch.id());
  request.mutable_options()->set_no_cache(true);
  EXPECT_THAT(batches().Submit(kProject, "t", request), FailsWith(StatusCode::kAlreadyExists, batch.id()));
  EXPECT_THAT(reader().Get("other", batch.id()), FailsWith(StatusCode::kNotFound, "no batch"));
}

TEST_F(BatchLifeTest, ItSurvivesARestartAfterEveryStep) {
  const v1::Batch batch = Start(kTwoByTwo);
  do {
    Restart();
    Drive();
  } while (Work(worker_) || Work(farm_));
  EXPECT_EQ(Now(batch).summary(), "4 cells: 4 passed");
  EXPECT_EQ(JobsOf(batch).jobs_size(), 4);
}

TEST_F(BatchLifeTest, SeveralDriversGiveEachCellOneJob) {
  RunSuite(ManyModels(1));
  const v1::Batch batch = Start(ManyModels(60));
  {
    std::vector<std::jthread> servers;
    for (int i = 0; i < 3; ++i) servers.emplace_back([&] { Drive(); });
  }
  EXPECT_EQ(Now(batch).summary(), "60 cells: 60 passed");
  EXPECT_EQ(JobsOf(batch).jobs_size(), 60);
}

TEST_F(BatchLifeTest, OnlyAFewCellsHaveJobsAndAnotherJobGoesFirst) {
  const v1::Batch batch = Start(ManyModels(500));
  Drive();
  EXPECT_LT(JobsOf(batch).jobs_size(), 10);
  const v1::Job job = Submit(Request(999));
  ASSERT_TRUE(Work(worker_));
  EXPECT_EQ(Get(job).state(), v1::STATE_SUCCEEDED);
}

TEST_F(BatchLifeTest, ASocThatNobodyServesHoldsUpNoOtherAndATimeoutKeepsTheRest) {
  Announce(alive_[0] = Worker("w", {"SM8650"}));
  *batch_options_.mutable_timeout() = ToProto(absl::Seconds(30));
  batch_options_.set_save_baseline("main");
  std::string text = ManyModels(20);
  const v1::Batch batch = RunSuite(text.insert(6, "SM8550, "));
  EXPECT_EQ(batch.counts().passed(), 20);
  EXPECT_EQ(batch.waiting_reason(), "no worker serves SM8550");
  Pass(absl::Seconds(31));
  ASSERT_OK(driver().Sweep());
  const v1::Batch ended = Now(batch);
  EXPECT_TRUE(ended.timed_out());
  EXPECT_EQ(ended.outcome(), v1::OUTCOME_UNMEASURED);
  EXPECT_EQ(ended.summary(), "40 cells: 20 passed, 20 unmeasured");
  const std::vector<v1::Cell> cells = CellsOf(batch);
  EXPECT_EQ(cells[0].summary(), "The batch timed out while it waited: no worker serves SM8550.");
  EXPECT_EQ(cells[38].outcome(), v1::OUTCOME_UNMEASURED);
  EXPECT_EQ(baselines().List(kProject, {})->baselines_size(), 0);
}

TEST_F(BatchLifeTest, ACancelEndsItsJobsAndARerunDoesOnlyWhatIsLeft) {
  const v1::Batch batch = Start("socs: SM8650\nvalidate: false\nmodels: [a.onnx, b.onnx, c.onnx]");
  Drive();
  ASSERT_TRUE(Work(worker_));
  EXPECT_THAT(Rerun(batch), FailsWith(StatusCode::kFailedPrecondition, "has not ended"));
  ASSERT_OK_AND_ASSIGN(const v1::Batch cancelled, batches().Cancel(kProject, batch.id()));
  EXPECT_EQ(cancelled.state(), v1::STATE_CANCELLED);
  EXPECT_EQ(cancelled.summary(), "3 cells: 1 passed, 2 unmeasured");
  EXPECT_FALSE(Work(worker_));

  const v1::Batch again = Complete(Rerun(batch).value());
  EXPECT_EQ(again.summary(), "3 cells: 3 passed");
  EXPECT_EQ(JobsOf(again).jobs_size(), 2);
  EXPECT_TRUE(CellsOf(again)[0].carried_over());
  EXPECT_EQ(History("a").size(), 1);
  EXPECT_EQ(Now(batch).version(), cancelled.version());
  EXPECT_THAT(Rerun(again), FailsWith(StatusCode::kFailedPrecondition, "nothing to rerun"));
}

TEST_F(BatchLifeTest, AListingCanGiveOnlyTheCellsThatChanged) {
  const v1::Batch batch = Start("socs: SM8650\nvalidate: false\nmodels: [a.onnx, b.onnx]");
  Drive();
  v1::ListCellsRequest request;
  request.set_batch_id(batch.id());
  request.set_after_version(Now(batch).version());
  ASSERT_TRUE(Work(worker_));
  Drive();
  ASSERT_OK_AND_ASSIGN(const v1::ListCellsResponse changed, reader().ListCells(kProject, request));
  ASSERT_EQ(changed.cells_size(), 1);
  EXPECT_EQ(changed.cells(0).outcome(), v1::OUTCOME_PASSED);
}

TEST_F(BatchLifeTest, AGateThatCannotBeMeasuredNeverPasses) {
  const v1::Batch batch = RunSuite(R"(
socs: SM8650
models:
  - {path: a.onnx, gates: {max_latency_ms: 5}}
  - {path: b.onnx, gates: {max_size: 1KB, max_partitions: 1}}
)");
  EXPECT_EQ(batch.summary(), "2 cells: 1 passed, 1 unmeasured");
  EXPECT_EQ(batch.outcome(), v1::OUTCOME_UNMEASURED);
  EXPECT_THAT(CellsOf(batch)[0].summary(), HasSubstr("max_latency_ms could not be measured: it needs hardware"));
}

TEST_F(BatchLifeTest, AMissedGateFailsTheCell) {
  tamper_ = [](const v1::Task& task, v1::TaskResult& result) {
    if (!task.has_compile()) return;
    result.mutable_compile()->set_delegated_nodes(3);
    result.mutable_compile()->add_fallbacks();
  };
  const v1::Batch batch = RunSuite("socs: SM8650\ngates: {min_delegated_percent: 90%}\nmodels: a.onnx");
  EXPECT_EQ(batch.outcome(), v1::OUTCOME_FAILED);
  EXPECT_EQ(CellsOf(batch)[0].summary(), "Delegation 75% is below the gate of 90%.");
}

TEST_F(BatchLifeTest, AnInputThatIsLostLeavesItsCellsUnmeasured) {
  const v1::Batch batch = Start(kTwoByTwo);
  std::filesystem::remove(BlobPath(Upload("a.onnx", models_["a.onnx"])));
  EXPECT_EQ(Complete(batch).summary(), "4 cells: 2 passed, 2 unmeasured");
}

TEST_F(BatchLifeTest, ADryRunSaysWhatIsCachedAndStartsNothing) {
  RunSuite("socs: SM8650\nmodels: a.onnx");
  models_["b.onnx"] = "not a model";
  v1::PlanBatchRequest request;
  *request.mutable_suite() =
      BatchRequest("socs: SM8650\nprecisions: [fp16, 8a8w]\ncalibration: random\nmodels: [a.onnx, b.onnx]").suite();
  v1::PlanBatchResponse plan;
  const auto take = [&](const v1::PlanBatchResponse& piece) { return plan.MergeFrom(piece), true; };
  ASSERT_OK(batches().Plan(kProject, request, take, [] { return false; }));
  ASSERT_EQ(plan.cells_size(), 4);
  EXPECT_THAT(plan.cells(0).steps(), ElementsAre());
  EXPECT_THAT(plan.cells(1).steps(), ElementsAre("quantize", "compile", "reference", "check"));
  EXPECT_THAT(plan.text(), HasSubstr("4 cells: 1 cached, 1 to compile, 2 with a problem"));
  EXPECT_FALSE(Work(worker_));
  EXPECT_EQ(reader().List(kProject, {})->batches_size(), 1);
}

}  // namespace
}  // namespace hexforge
