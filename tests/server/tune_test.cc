// A job that searches among precisions, with a worker that the tests play.

#include <map>

#include "common/ids/ids.h"
#include "common/os/digest.h"
#include "tests/server/batch_fixture.h"

namespace hexforge {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

struct Trial {
  size_t size_bytes = 100;
  double sqnr_db = 0;
  bool breaks_the_machine = false;
};

class TuneTest : public ServiceTest {
 protected:
  void SetUp() override {
    Restart();
    for (const char* precision : {"16a4w", "16a8w", "16a16w"}) {
      tuner_.mutable_toolchains(0)->mutable_compilers(0)->add_precisions(precision);
    }
    tuner_.mutable_toolchains(0)->mutable_compilers(0)->add_options("layer_precisions");
    Announce(tuner_);
  }

  // With a gate of 30 dB.
  v1::Job Tuning(const std::vector<std::string>& precisions) {
    v1::Job job = Request(++seeds_);
    v1::CompileSpec& spec = *job.mutable_compile();
    spec.clear_no_validate();
    spec.mutable_tune()->mutable_precisions()->Add(precisions.begin(), precisions.end());
    spec.mutable_graphs(0)->set_calibration_stand_in(v1::CALIBRATION_STAND_IN_RANDOM);
    spec.mutable_validation()->set_farm_optional(true);
    spec.mutable_validation()->set_min_sqnr_db(30);
    return job;
  }

  void Work(const std::map<std::string, Trial>& trials) {
    while (const std::optional<v1::Lease> lease = Claim(tuner_)) {
      const v1::Task& task = lease->task();
      v1::TaskResult result = Result(*lease);
      if (task.has_search()) result = found_;
      if (task.has_compile()) {
        const v1::CompileOptions& options = task.compile().options();
        const std::string layer = options.layer_precisions().empty() ? "" : options.layer_precisions(0).name();
        const Trial& trial = trials.at(compiled_.emplace_back(options.precision() + layer));
        *result.mutable_files(0) = Upload("model_ctx.onnx", RandomHex(500).substr(0, trial.size_bytes));
        sqnr_db_[result.files(0).sha256()] = trial.sqnr_db;
        if (trial.breaks_the_machine) result.mutable_failure()->set_fault(v1::FAULT_MACHINE);
      }
      if (task.has_run() && !task.run().simulated()) result = Result(*lease, sqnr_db_.at(task.inputs(0).sha256()));
      if (task.run().simulated()) result = Result(*lease, simulated_db_);
      if (task.run().simulated() && simulation_crashes_) {
        result.mutable_failure()->set_cause("process_crashed");
        result.mutable_failure()->set_fault(v1::FAULT_MODEL);
      }
      EXPECT_OK(Finish(*lease, result));
    }
  }

  v1::Target Tune(const std::map<std::string, Trial>& trials) {
    std::vector<std::string> precisions;
    for (const auto& [precision, trial] : trials) precisions.push_back(precision);
    const v1::Job job = Submit(Tuning(precisions));
    alive_ = {tuner_};
    // A machine's fault is tried again after a pause.
    for (int i = 0; i < 10 && !Get(job).has_end_time(); ++i, Pass(absl::Minutes(1))) Work(trials);
    EXPECT_EQ(Get(job).state(), Get(job).targets(0).state());
    return Get(job).targets(0);
  }

  // Its search finds a mix for each of these layers.
  v1::Job Auto(const std::vector<std::string>& layers, const std::map<std::string, Trial>& trials) {
    for (const std::string& layer : layers) {
      v1::Recipe& mix = *found_.mutable_search()->add_mixes();
      mix.set_precision("16a8w");
      mix.add_layer_precisions()->set_name(layer);
      mix.mutable_layer_precisions(0)->set_precision("8a8w");
    }
    v1::Job request = Tuning({});
    request.mutable_compile()->clear_tune();
    request.mutable_compile()->mutable_options()->set_precision(" Auto");
    const v1::Job job = Submit(request);
    Work(trials);
    return Get(job);
  }

  static std::vector<std::string> Tried(const v1::Job& job) {
    std::vector<std::string> names;
    for (const v1::Target& trial : job.targets(0).trials()) names.push_back(trial.candidate());
    return names;
  }

  v1::Worker tuner_ = Worker("tuner");
  std::vector<std::string> compiled_;
  std::map<std::string, double> sqnr_db_;
  v1::TaskResult found_;
  bool simulation_crashes_ = false;
  double simulated_db_ = 40;
  int seeds_ = 0;
};

TEST_F(TuneTest, PrecisionsAreTakenAsTypedAndTriedSmallestFirst) {
  EXPECT_THAT(Tried(Submit(Tuning({"FP16", " 8a8w", "16a4w", "fp16"}))), ElementsAre("16a4w", "8a8w", "fp16"));
  EXPECT_THAT(Tried(Submit(Tuning({}))), ElementsAre("16a4w", "16a4w_block", "8a8w", "16a8w", "16a16w", "fp16"));
  EXPECT_THAT(std::string(TrySubmit(Tuning({"int3"})).status().message()), HasSubstr("'int3' is not a precision"));
}

TEST_F(TuneTest, TheTargetIsTheSmallestThatHoldsThoughALargerOneMisses) {
  const v1::Target target =
      Tune({{"16a4w", {50, 20}}, {"16a4w_block", {}}, {"8a8w", {100, 25}}, {"16a8w", {110, 40}}, {"fp16", {200, 5}}});
  EXPECT_EQ(target.state(), v1::STATE_SUCCEEDED);
  EXPECT_EQ(target.candidate(), "16a8w");
  EXPECT_EQ(target.artifacts(0).size_bytes(), 110);
  EXPECT_EQ(target.validation().outputs(0).sqnr_db(), 40);
  EXPECT_EQ(target.trials(1).diagnosis().cause(), "precision_unsupported");
}

TEST_F(TuneTest, AutoStopsAtTheFirstMixThatTheEmulatorProves) {
  const v1::Job job = Auto({"a", "b", "c"}, {{"16a8wa", {100, 29}}, {"16a8wb", {101, 31}}});
  EXPECT_THAT(Tried(job), ElementsAre("mix1", "mix2"));
  EXPECT_EQ(job.targets(0).validation().outputs(0).sqnr_db(), 31);
  EXPECT_EQ(job.targets(0).simulation().outputs(0).sqnr_db(), 40);
}

TEST_F(TuneTest, AutoGoesOnWithWholePrecisionsWhereTheSimulationWasWrong) {
  const v1::Job job = Auto({"a"}, {{"16a8wa", {100, 9}}, {"16a8w", {100, 9}}, {"16a16w", {9, 9}}, {"fp16", {9, 50}}});
  EXPECT_THAT(Tried(job), ElementsAre("mix1", "16a8w", "16a16w", "fp16"));
  EXPECT_EQ(job.state(), v1::STATE_SUCCEEDED);
}

TEST_F(TuneTest, AMixThatMissesInSimulationIsPassedOverButAWholePrecisionIsMeasured) {
  simulated_db_ = 10;
  const v1::Target target = Auto({"a"}, {{"16a8wa", {100, 35}}, {"16a8w", {100, 35}}}).targets(0);
  EXPECT_EQ(target.candidate(), "16a8w");
  EXPECT_FALSE(target.trials(0).has_validation());
  EXPECT_THAT(target.trials(0).diagnosis().summary(), HasSubstr("That is simulated"));
}

TEST_F(TuneTest, AutoSurvivesASearchThatTheModelBreaksButNotBadSamples) {
  found_.mutable_failure()->set_cause("process_crashed");
  found_.mutable_failure()->set_fault(v1::FAULT_MODEL);
  const v1::Target target = Auto({}, {{"8a8w", {100, 35}}}).targets(0);
  EXPECT_EQ(target.candidate(), "8a8w");
  EXPECT_TRUE(HasNotice(target, Notice::kSearchIncomplete));
  found_.mutable_failure()->set_cause("bad_samples");
  found_.mutable_failure()->set_fault(v1::FAULT_INPUT);
  EXPECT_EQ(Auto({}, {}).targets(0).diagnosis().cause(), "bad_samples");
}

TEST_F(TuneTest, ASimulationThatCrashesOnlyCostsItsFigure) {
  simulation_crashes_ = true;
  const v1::Target target = Auto({"a"}, {{"16a8wa", {100, 31}}}).targets(0);
  EXPECT_EQ(target.state(), v1::STATE_SUCCEEDED);
  EXPECT_EQ(target.candidate(), "mix1");
  EXPECT_FALSE(target.has_simulation());
  EXPECT_TRUE(HasNotice(target, Notice::kSearchIncomplete));
}

TEST_F(TuneTest, ARecipesRulesReachTheCompilerAndStayOutOfTheSpec) {
  v1::Job request = Tuning({});
  v1::CompileSpec& spec = *request.mutable_compile();
  spec.clear_tune();
  *spec.mutable_recipe() = Upload("r.toml", "precision = '16a8w'\nrepair = false\n[layers]\na = '8a8w'");
  v1::LayerPrecision& own = *spec.mutable_options()->add_layer_precisions();
  own.set_name("b");
  own.set_precision("8a8w");
  const v1::Job job = Submit(request);
  Work({{"16a8wa", {100, 31}}});
  EXPECT_THAT(compiled_, ElementsAre("16a8wa"));
  const v1::CompileOptions shown = Get(job).compile().options();
  ASSERT_EQ(shown.layer_precisions_size(), 1);
  EXPECT_EQ(shown.layer_precisions(0).name(), "b");
  EXPECT_FALSE(shown.no_repair());
}

TEST_F(TuneTest, WaysToReadThatNoSamplesNeedAreRefusedButACellDropsThem) {
  v1::Job request = Tuning({"8a8w"});
  v1::Graph& graph = *request.mutable_compile()->mutable_graphs(0);
  graph.mutable_pictures()->set_resize(256);
  *graph.mutable_tokenizer() = Upload("tokenizer.json", "{}");
  const v1::Job refused = Submit(request);
  ASSERT_EQ(refused.problems_size(), 2);
  EXPECT_THAT(refused.problems(0).summary(), HasSubstr("no samples are pictures"));
  EXPECT_THAT(refused.problems(1).summary(), HasSubstr("no samples are text"));
  (*request.mutable_labels())["cell"] = "a/SM8650/8a8w";
  const v1::Job cell = Submit(request);
  EXPECT_TRUE(cell.problems().empty());
  EXPECT_FALSE(cell.compile().graphs(0).has_pictures() || cell.compile().graphs(0).has_tokenizer());
}

TEST_F(TuneTest, FourBitWeightsAreChosenOnlyIfTheyShrinkTheBinary) {
  EXPECT_EQ(Tune({{"16a4w", {60, 31}}, {"8a8w", {100, 35}}}).candidate(), "16a4w");
  EXPECT_EQ(Tune({{"16a4w", {99, 31}}, {"8a8w", {100, 35}}}).candidate(), "8a8w");
  EXPECT_EQ(Tune({{"16a4w", {99, 31}}, {"8a8w", {100, 29}}}).candidate(), "16a4w");
}

TEST_F(TuneTest, WhenNoneHoldsTheClosestIsNamedAndThereIsNoBinary) {
  const v1::Target target = Tune({{"16a4w_block", {}}, {"8a8w", {100, 28}}, {"fp16", {200, 12}}});
  EXPECT_EQ(target.diagnosis().fault(), v1::FAULT_MODEL);
  EXPECT_THAT(target.diagnosis().summary(), HasSubstr("The closest is 8a8w"));
  EXPECT_THAT(target.diagnosis().summary(), HasSubstr("28.0 dB"));
  EXPECT_TRUE(target.artifacts().empty());
}

TEST_F(TuneTest, AMachinesFaultCountsOnlyWhereItMayHideASmallerPrecision) {
  const Trial lost = {.breaks_the_machine = true};
  EXPECT_EQ(Tune({{"8a8w", lost}, {"fp16", {200, 50}}}).diagnosis().fault(), v1::FAULT_MACHINE);
  EXPECT_EQ(Tune({{"16a4w", {99, 35}}, {"8a8w", lost}}).diagnosis().fault(), v1::FAULT_MACHINE);
  EXPECT_EQ(Tune({{"8a8w", {100, 35}}, {"fp16", lost}}).state(), v1::STATE_SUCCEEDED);
}

TEST_F(TuneTest, StoppingEarlyPlansAWiderPrecisionOnlyAfterTheSmallerOnesMissedAlsoAcrossARestart) {
  v1::Job request = Tuning({});
  request.mutable_compile()->mutable_tune()->set_stop_early(true);
  const v1::Job job = Submit(request);
  EXPECT_THAT(Tried(job), ElementsAre("16a4w", "16a4w_block", "8a8w"));
  Restart();
  Work({{"16a4w", {50, 10}}, {"8a8w", {100, 20}}, {"16a8w", {100, 29}}, {"16a16w", {200, 31}}});
  EXPECT_THAT(compiled_, ElementsAre("16a4w", "8a8w", "16a8w", "16a16w"));
  EXPECT_EQ(Get(job).targets(0).candidate(), "16a16w");

  const v1::Job again = Submit(request);
  EXPECT_EQ(again.state(), v1::STATE_SUCCEEDED) << "every round is in the cache";
  EXPECT_EQ(again.targets(0).candidate(), "16a16w");
}

TEST_F(TuneTest, ASearchFollowsAnUpgradeOfItsWorkers) {
  const v1::Job job = Submit(Tuning({"8a8w", "fp16"}));
  tuner_.set_id("restarted");
  tuner_.mutable_toolchains(0)->set_fingerprint("second build");
  Announce(alive_.emplace_back(tuner_));
  Pass(absl::Minutes(20));
  Work({{"8a8w", {100, 20}}, {"fp16", {200, 50}}});
  EXPECT_EQ(Get(job).targets(0).candidate(), "fp16");
}

TEST_F(TuneTest, ATimeoutKeepsAPrecisionThatHasPassed) {
  v1::Job request = Tuning({"8a8w", "fp16"});
  request.mutable_timeout()->set_seconds(5);
  const v1::Job job = Submit(request);
  while (const std::optional<v1::Lease> lease = Claim(tuner_)) {
    if (lease->task().compile().options().precision() == "fp16") continue;
    EXPECT_OK(Finish(*lease, Result(*lease)));
  }
  Pass(absl::Seconds(10));
  EXPECT_EQ(Get(job).state(), v1::STATE_SUCCEEDED);
  EXPECT_EQ(Get(job).targets(0).candidate(), "8a8w");
  EXPECT_EQ(Get(job).targets(0).trials(1).diagnosis().cause(), "deadline_exceeded");
}

TEST_F(TuneTest, CancellingEndsEveryTrialAndItsSteps) {
  const v1::Job job = core_->jobs.Cancel(kProject, Submit(Tuning({"8a8w", "fp16"})).id()).value();
  for (const v1::Target& trial : job.targets(0).trials()) EXPECT_EQ(trial.state(), v1::STATE_CANCELLED);
  EXPECT_EQ(Drain(tuner_), 0);
}

TEST_F(TuneTest, WhatLeavesNothingToChooseIsRefused) {
  v1::Job request = Tuning({});
  request.mutable_compile()->mutable_graphs(0)->clear_calibration_stand_in();
  EXPECT_EQ(Submit(request).problems(0).cause(), "no_calibration_data");
  request.mutable_compile()->mutable_options()->set_precision("8a8w");
  EXPECT_TRUE(absl::IsInvalidArgument(TrySubmit(request).status()));
}

TEST_F(BatchTest, ACellThatTunesSaysWhatItChose) {
  const v1::Batch batch = RunSuite("{socs: SM8650, precisions: tune, calibration: random, models: [a.onnx]}");
  const v1::Cell cell = CellsOf(batch).at(0);
  EXPECT_EQ(cell.outcome(), v1::OUTCOME_PASSED);
  EXPECT_EQ(cell.summary(), "Tuning chose 8a8w.");
  EXPECT_TRUE(cell.has_binary());
  EXPECT_EQ(compiles_, 1);
}

}  // namespace
}  // namespace hexforge
