#include "absl/algorithm/container.h"
#include "common/os/digest.h"
#include "common/text/enum_words.h"
#include "google/protobuf/unknown_field_set.h"
#include "tests/server/batch_fixture.h"

namespace hexforge {
namespace {

using absl::StatusCode;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr char kOneModel[] = "socs: SM8650\nmodels: a.onnx\n";

class BaselineTest : public BatchTest {
 protected:
  void Accept(const v1::Batch& batch) {
    v1::SaveBaselineRequest request;
    request.set_name("main");
    request.set_batch_id(batch.id());
    ASSERT_OK(baselines().Save(kProject, request));
  }

  // Whether it passes or not.
  v1::Batch SaveAndCompareFromNowOn(const std::string& text) {
    batch_options_.set_save_baseline("main");
    v1::Batch batch = RunSuite(text);
    if (batch.outcome() != v1::OUTCOME_PASSED) Accept(batch);
    batch_options_.clear_save_baseline();
    batch_options_.set_baseline("main");
    return batch;
  }

  v1::Batch Rerun(const v1::Batch& batch) {
    v1::RerunBatchRequest request;
    request.set_id(batch.id());
    return Complete(batches().Rerun(kProject, request).value());
  }

  std::string SavedBatch() { return baselines().List(kProject, {}).value().baselines(0).batch_id(); }

  // The SQNRs of the next runs, in the order of their cells.
  void GiveSqnrs(std::vector<double> sqnrs) {
    batch_options_.set_no_cache(true);
    tamper_ = [sqnrs, next = 0](const v1::Task& task, v1::TaskResult& result) mutable {
      if (task.has_run()) result.mutable_validation()->mutable_outputs(0)->set_sqnr_db(sqnrs.at(next++));
    };
  }

  std::vector<std::string> Verdicts(const v1::Batch& batch) {
    std::vector<std::string> verdicts;
    for (const v1::Cell& cell : CellsOf(batch)) verdicts.push_back(Word(cell.verdict()));
    return verdicts;
  }
};

TEST_F(BaselineTest, EachCellGetsItsVerdict) {
  GiveSqnrs({40, 40, 40, 40, 5, 5, 40});
  SaveAndCompareFromNowOn("socs: SM8650\nmodels: [a.onnx, b.onnx, c.onnx, d.onnx, e.onnx, f.onnx, gone.onnx]");
  GiveSqnrs({39.5, 42, 38, 5, 40, 5, 40});
  const v1::Batch batch = RunSuite("socs: SM8650\nmodels: [a.onnx, b.onnx, c.onnx, d.onnx, e.onnx, f.onnx, g.onnx]");
  EXPECT_THAT(Verdicts(batch), ElementsAre("same", "better", "worse", "newly_failing", "fixed", "same", "new"));
  EXPECT_EQ(CellsOf(batch)[2].summary(), "SQNR fell from 40.0 dB to 38.0 dB.");
  EXPECT_EQ(batch.notices(0).text(), "The baseline has 1 cell that this suite lacks.");
}

TEST_F(BaselineTest, AWorseCellFailsTheBatchUnlessItIsWithinItsTolerance) {
  SaveAndCompareFromNowOn(kOneModel);
  models_["a.onnx"] = TinyModel(500);
  tamper_ = [&](const v1::Task& task, v1::TaskResult& result) {
    if (task.has_compile()) *result.mutable_files(0) = Upload("model_ctx.onnx", RandomHex(55));
  };
  const v1::Batch batch = RunSuite(kOneModel);
  EXPECT_EQ(batch.outcome(), v1::OUTCOME_FAILED);
  EXPECT_THAT(CellsOf(batch)[0].summary(), HasSubstr("(+10.0%)"));
  EXPECT_EQ(RunSuite(absl::StrCat(kOneModel, "tolerances: {size_percent: 10}")).outcome(), v1::OUTCOME_PASSED);
}

TEST_F(BaselineTest, ALoosenedGateDoesNotHideAWorseMetric) {
  GiveSqnrs({30});
  SaveAndCompareFromNowOn(absl::StrCat(kOneModel, "gates: {min_sqnr_db: 35}"));
  GiveSqnrs({20});
  EXPECT_THAT(Verdicts(RunSuite(kOneModel)), ElementsAre("worse"));
}

TEST_F(BaselineTest, OneWithNoneOfTheSuitesCellsIsRefused) {
  SaveAndCompareFromNowOn(kOneModel);
  EXPECT_THAT(batches().Submit(kProject, "t", BatchRequest("socs: SM8650\nmodels: b.onnx\n")),
              FailsWith(StatusCode::kInvalidArgument, "has none of this suite's cells"));
}

TEST_F(BaselineTest, ABatchThatGotWorseStaysRedUntilItIsAccepted) {
  GiveSqnrs({40});
  const v1::Batch good = SaveAndCompareFromNowOn(kOneModel);
  batch_options_.set_save_baseline("main");
  models_["a.onnx"] = TinyModel(500);
  GiveSqnrs({35, 35, 35, 35});
  const v1::Batch worse = RunSuite(kOneModel);
  EXPECT_EQ(worse.summary(), "1 cell: 1 passed; against main: 1 worse");
  EXPECT_THAT(worse.notices().rbegin()->text(), HasSubstr("It did not pass, so it was not saved as the baseline main"));
  EXPECT_EQ(RunSuite(kOneModel).outcome(), v1::OUTCOME_FAILED);
  EXPECT_EQ(Rerun(worse).outcome(), v1::OUTCOME_FAILED);
  EXPECT_EQ(SavedBatch(), good.id());
  Accept(worse);
  const v1::Batch next = RunSuite(kOneModel);
  EXPECT_EQ(next.outcome(), v1::OUTCOME_PASSED);
  EXPECT_EQ(SavedBatch(), next.id());
}

TEST_F(BaselineTest, ABatchWithAFailedCellIsNotEvenTheFirstBaseline) {
  batch_options_.set_save_baseline("main");
  GiveSqnrs({5});
  EXPECT_EQ(RunSuite(kOneModel).notices().rbegin()->id(), "baseline_not_saved");
  EXPECT_EQ(baselines().List(kProject, {})->baselines_size(), 0);
}

TEST_F(BaselineTest, TheRerunOfAnOlderBatchLeavesItAlone) {
  GiveSqnrs({5});
  const v1::Batch older = SaveAndCompareFromNowOn(kOneModel);
  Pass(absl::Seconds(1));
  GiveSqnrs({40, 5, 40});
  const v1::Batch newer = SaveAndCompareFromNowOn(kOneModel);
  Pass(absl::Seconds(1));
  const v1::Batch rerun = Rerun(Rerun(older));
  EXPECT_EQ(rerun.outcome(), v1::OUTCOME_PASSED);
  EXPECT_THAT(rerun.notices().rbegin()->text(), HasSubstr("has older models than the batch " + newer.id()));
  EXPECT_EQ(SavedBatch(), newer.id());
}

TEST_F(BaselineTest, TheRerunOfItsOwnBatchReplacesIt) {
  GiveSqnrs({5, 40});
  const v1::Batch rerun = Rerun(SaveAndCompareFromNowOn(kOneModel));
  EXPECT_EQ(SavedBatch(), rerun.id());
}

TEST_F(BaselineTest, AnOlderBatchThatEndsLaterLeavesItAlone) {
  batch_options_.set_save_baseline("main");
  const v1::Batch older = Start(kOneModel);
  Drive();
  const v1::Lease slow = Claim(worker_).value();
  Pass(absl::Seconds(1));
  models_["a.onnx"] = TinyModel(500);
  const v1::Batch newer = RunSuite(kOneModel);
  ASSERT_OK(Finish(slow, Result(slow)));
  EXPECT_EQ(Complete(older).notices().rbegin()->id(), "baseline_not_saved");
  EXPECT_EQ(SavedBatch(), newer.id());
}

TEST_F(BaselineTest, ItComparesAcrossToolchainsAndNotesAnOsUpdate) {
  const std::string suite = absl::StrCat(kOneModel, "on: emulator");
  SaveAndCompareFromNowOn(suite);
  v1::Worker upgraded = Worker("staging");
  upgraded.mutable_toolchains(0)->set_name("second");
  upgraded.mutable_toolchains(0)->set_fingerprint("second build");
  Announce(alive_.emplace_back(upgraded));
  batch_options_.add_toolchains("second");
  tamper_ = [](const v1::Task& task, v1::TaskResult& result) {
    if (task.has_run()) result.mutable_validation()->set_os_build("15");
  };
  const v1::Cell cell = CellsOf(RunSuite(suite))[0];
  EXPECT_EQ(cell.verdict(), v1::VERDICT_SAME);
  ASSERT_EQ(cell.notices_size(), 2);
  EXPECT_EQ(cell.notices(0).text(), "The baseline used first, not second.");
  EXPECT_EQ(cell.notices(1).id(), "os_update");
}

TEST_F(BaselineTest, AMissingBaselineIsRefusedUnlessTheBatchIsToMakeIt) {
  SaveAndCompareFromNowOn(kOneModel);
  batch_options_.set_baseline("mian");
  EXPECT_THAT(batches().Submit(kProject, "t", BatchRequest(kOneModel)),
              FailsWith(StatusCode::kNotFound, "did you mean 'main'?"));
  batch_options_.set_save_baseline("mian");
  EXPECT_THAT(Verdicts(RunSuite(kOneModel)), ElementsAre("new"));
  EXPECT_THAT(Verdicts(RunSuite(kOneModel)), ElementsAre("same"));
}

TEST_F(BaselineTest, ItsBinariesAreKeptFromEvictionUntilItIsDeleted) {
  options_.blobs = {.budget_bytes = 1000, .pin_time = absl::Seconds(1)};
  Restart();
  // The last binary that ran well is kept anyway, to try quarantined devices with.
  const v1::Batch batch = SaveAndCompareFromNowOn(absl::StrCat(kOneModel, "validate: false"));
  const v1::File binary = CellsOf(batch)[0].binary();
  const auto churn = [&] {
    for (int i = 0; i < 3; ++i) {
      Pass(absl::Seconds(2));
      Upload("filler", RandomHex(440));
    }
  };
  churn();
  EXPECT_TRUE(IsStored(binary));
  ASSERT_OK(baselines().Delete(kProject, "main"));
  churn();
  EXPECT_FALSE(IsStored(binary));
  v1::SaveBaselineRequest request;
  request.set_name("late");
  request.set_batch_id(batch.id());
  EXPECT_EQ(baselines().Save(kProject, request)->lost_binaries(), 1);
}

std::string Wire(int field, const std::string& bytes) {
  google::protobuf::UnknownFieldSet fields;
  fields.AddLengthDelimited(field, bytes);
  std::string wire;
  fields.SerializeToString(&wire);
  return wire;
}

// The least that preflight takes for an EPContext model. No two are equal.
std::string CompiledModel() {
  const auto attribute = [](const char* name, const std::string& text) {
    return Wire(5, Wire(1, name) + Wire(4, text));
  };
  const std::string node =
      Wire(4, "EPContext") + attribute("source", "QNN") + attribute("ep_cache_context", RandomHex(50));
  return "\x08\x08" + Wire(7, Wire(1, node));
}

// A phone whose latencies the test sets: there is no real one.
class SlowdownTest : public BaselineTest {
 protected:
  static constexpr char kTimed[] = "socs: SM8650\nprofile: true\nmodels: a.onnx\n";

  void SetUp() override {
    BaselineTest::SetUp();
    Announce(alive_.emplace_back(Farm("phone", "SM8650", /*emulated=*/false)));
    tamper_ = [&](const v1::Task& task, v1::TaskResult& result) {
      if (task.has_compile()) *result.mutable_files(0) = Upload("model_ctx.onnx", CompiledModel());
      if (task.has_run()) Time(task, result);
    };
    SaveAndCompareFromNowOn(kTimed);
    models_["a.onnx"] = TinyModel(500);
    alone_ms_ = 12;
  }

  void Time(const v1::Task& task, v1::TaskResult& result) {
    for (int round = 0; round < task.run().profile().rounds(); ++round) {
      for (int i = 0; i < task.run().runs_size(); ++i) {
        const auto binary = [&](const v1::File& file) { return file.name() == task.run().runs(i).binary(); };
        v1::Profile& profile = *result.add_profiles();
        profile.set_binary_sha256(absl::c_find_if(task.inputs(), binary)->sha256());
        profile.set_emulated(result.validation().emulated());
        profile.mutable_latency()->set_median_ms((task.run().runs_size() == 1 ? alone_ms_ : in_turn_ms_[i]) +
                                                 round * 0.01);
      }
    }
  }

  double alone_ms_ = 10;
  std::vector<double> in_turn_ms_;
};

TEST_F(SlowdownTest, ItIsWorseOnceOldAndNewHaveRunInTurn) {
  in_turn_ms_ = {10, 12};
  const v1::Batch batch = RunSuite(kTimed);
  const v1::Cell cell = CellsOf(batch)[0];
  EXPECT_EQ(cell.verdict(), v1::VERDICT_WORSE) << cell.summary();
  EXPECT_THAT(cell.summary(), HasSubstr("and in turn on phone, latency rose"));
  EXPECT_EQ(core_->reader.Get(kProject, cell.confirmation_job_id())->run().binaries_size(), 2);
  EXPECT_EQ(batch.summary(), "1 cell: 1 passed; against main: 1 worse");
}

TEST_F(SlowdownTest, APhoneThatHasBecomeSlowerIsNoAlarm) {
  in_turn_ms_ = {12, 12};
  const v1::Batch batch = RunSuite(kTimed);
  EXPECT_EQ(batch.outcome(), v1::OUTCOME_PASSED);
  EXPECT_THAT(Report(batch, v1::REPORT_FORMAT_TABLE), HasSubstr("It seemed slower"));
}

TEST_F(SlowdownTest, TheSameBinaryIsNeverSlower) {
  models_["a.onnx"] = TinyModel(1);
  const v1::Cell cell = CellsOf(RunSuite(kTimed))[0];
  EXPECT_EQ(cell.verdict(), v1::VERDICT_SAME);
  EXPECT_EQ(cell.confirmation_job_id(), "");
}

TEST_F(SlowdownTest, OneThatIsCutShortBeforeItIsConfirmedHasTooLittleData) {
  const v1::Batch batch = Start(kTimed);
  Drive();
  while (Work(worker_) || Work(alive_.back())) continue;
  ASSERT_OK_AND_ASSIGN(const v1::Batch cancelled, batches().Cancel(kProject, batch.id()));
  EXPECT_EQ(cancelled.summary(), "1 cell: 1 passed; against main: 1 with too little data");
  EXPECT_EQ(cancelled.outcome(), v1::OUTCOME_UNMEASURED);
}

TEST_F(SlowdownTest, ABatchThatCouldNotBeJudgedIsNotSaved) {
  const std::string before = SavedBatch();
  batch_options_.set_save_baseline("main");
  EXPECT_EQ(RunSuite(absl::StrCat(kTimed, "on: emulator")).outcome(), v1::OUTCOME_UNMEASURED);
  EXPECT_EQ(SavedBatch(), before);
}

TEST_F(SlowdownTest, TheEmulatorNeverJudgesLatency) {
  const v1::Cell cell = CellsOf(RunSuite(absl::StrCat(kTimed, "on: emulator")))[0];
  EXPECT_FALSE(cell.measurements().has_latency_ms());
  EXPECT_EQ(cell.verdict(), v1::VERDICT_TOO_LITTLE_DATA);
}

}  // namespace
}  // namespace hexforge
