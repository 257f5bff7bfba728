// The default check of a compile job, and its verdict.

#include <functional>
#include <set>

#include "common/text/json.h"
#include "tests/server/service.h"

namespace hexforge {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class CheckTest : public ServiceTest {
 protected:
  void SetUp() override {
    Restart();
    Announce(worker_);
  }

  v1::Job Checked(const std::string& precision = "fp16", const std::vector<std::string>& socs = {"SM8650"}) {
    v1::Job job = Request(++seeds_, socs);
    v1::CompileSpec& spec = *job.mutable_compile();
    spec.clear_no_validate();
    spec.mutable_options()->set_precision(precision);
    if (precision != "fp16") spec.mutable_graphs(0)->set_calibration_stand_in(v1::CALIBRATION_STAND_IN_RANDOM);
    return job;
  }

  // `outputs` are those of the check, as JSON.
  v1::Job Complete(const v1::Job& request, const std::string& outputs = R"({"sqnrDb": 40})") {
    const v1::Job job = Submit(request);
    tasks_.clear();
    while (const std::optional<v1::Lease> lease = Claim(worker_)) {
      tasks_.push_back(lease->task());
      v1::TaskResult result = Result(*lease);
      if (lease->task().has_run()) {
        result.clear_validation();
        EXPECT_OK(FromJson(absl::StrCat(R"({"outputs": [)", outputs, "]}"), *result.mutable_validation()));
      }
      tamper_(lease->task(), result);
      EXPECT_OK(Finish(*lease, result));
    }
    return Get(job);
  }

  v1::Diagnosis Verdict(const v1::Job& request, const std::string& outputs) {
    const v1::Target target = Complete(request, outputs).targets(0);
    EXPECT_EQ(target.validation().passed(), target.state() == v1::STATE_SUCCEEDED);
    return target.diagnosis();
  }

  void GiveLayers(const std::string& layers) {
    tamper_ = [layers](const v1::Task& task, v1::TaskResult& result) {
      if (!task.has_layers()) return;
      EXPECT_OK(FromJson(absl::StrCat(R"({"layers": [)", layers, "]}"), *result.mutable_layers()));
    };
  }

  std::function<void(const v1::Task&, v1::TaskResult&)> tamper_ = [](const v1::Task&, v1::TaskResult&) {};
  std::vector<v1::Task> tasks_;
  int seeds_ = 0;
};

TEST_F(CheckTest, AdviceNamesNoSettingThatIsInUseOrWouldBeRefused) {
  v1::Worker wide = worker_;
  wide.mutable_toolchains(0)->mutable_compilers(0)->add_precisions("16a8w");
  Announce(wide);
  const auto advice = [&](const std::string& precision) {
    v1::Job job = Checked(precision);
    job.mutable_compile()->mutable_validation()->set_farm_optional(true);
    job.mutable_compile()->mutable_validation()->set_min_sqnr_db(30);
    return Verdict(job, R"({"sqnrDb": 3})").fix();
  };
  EXPECT_THAT(advice("8a8w"), AllOf(HasSubstr("--precision 16a8w"), HasSubstr("--debug-accuracy")));
  EXPECT_THAT(advice("16a8w"), AllOf(Not(HasSubstr("16a8w")), HasSubstr("--precision auto")));
}

TEST_F(CheckTest, AWorkerChecksByDefaultAndTheCheckIsCachedWithTheBinary) {
  const v1::Job request = Checked();
  const v1::Job first = Complete(request);
  EXPECT_EQ(first.state(), v1::STATE_SUCCEEDED);
  EXPECT_EQ(first.steps().rbegin()->kind(), v1::STEP_KIND_CHECK);
  const v1::Job again = Submit(request);
  EXPECT_EQ(again.state(), v1::STATE_SUCCEEDED);
  EXPECT_EQ(again.targets(0).validation().outputs(0).sqnr_db(), 40);
}

TEST_F(CheckTest, ACachedBinaryThatFailedFailsAgain) {
  const v1::Job request = Checked("8a8w");
  Complete(request, R"({"sqnrDb": 3})");
  EXPECT_EQ(Submit(request).targets(0).diagnosis().cause(), "accuracy_below_gate");
}

TEST_F(CheckTest, AJobThatOptsOutSaysSoAndItsBinaryIsCheckedForTheNextJob) {
  v1::Job request = Checked();
  request.mutable_compile()->set_no_validate(true);
  const v1::Target unchecked = Complete(request).targets(0);
  EXPECT_FALSE(unchecked.has_validation());
  EXPECT_THAT(unchecked.notices(0).text(), HasSubstr("not checked"));
  request.mutable_compile()->clear_no_validate();
  const v1::Target checked = Complete(request, R"({"sqnrDb": 3})").targets(0);
  EXPECT_TRUE(checked.cache_hit());
  EXPECT_EQ(checked.state(), v1::STATE_FAILED);
}

TEST_F(CheckTest, TheDefaultGateIs25ForFp16And20WhenQuantized) {
  EXPECT_EQ(Verdict(Checked(), R"({"sqnrDb": 25})").cause(), "");
  EXPECT_EQ(Verdict(Checked(), R"({"sqnrDb": 24.9})").cause(), "accuracy_below_gate");
  EXPECT_EQ(Verdict(Checked("8a8w"), R"({"sqnrDb": 20})").cause(), "");
  EXPECT_EQ(Verdict(Checked("8a8w"), R"({"sqnrDb": 19.9})").cause(), "accuracy_below_gate");
}

TEST_F(CheckTest, ALostPartFailsAnOutputThatMeasuresWellAsAWhole) {
  const v1::Diagnosis lost =
      Verdict(Checked("8a8w"), R"({"sqnrDb": 47, "weakestPart": {"place": "index 4", "sqnrDb": 0}})");
  EXPECT_EQ(lost.cause(), "output_part_lost");
  EXPECT_THAT(lost.summary(), HasSubstr("index 4"));
  EXPECT_EQ(Verdict(Checked("8a8w"), R"({"sqnrDb": 47, "weakestPart": {"sqnrDb": 16}})").cause(), "");
}

TEST_F(CheckTest, IntegersAreJudgedByAgreementAndPixelsAlsoByDistance) {
  EXPECT_EQ(Verdict(Checked(), R"({"sqnrDb": 8, "agreement": 0.96, "dtype": "int64"})").cause(), "");
  EXPECT_EQ(Verdict(Checked(), R"({"sqnrDb": 70, "agreement": 0.5, "dtype": "int64"})").cause(),
            "agreement_below_gate");
  EXPECT_EQ(Verdict(Checked(), R"({"sqnrDb": 45, "agreement": 0.5, "dtype": "uint8"})").cause(), "");
  EXPECT_EQ(Verdict(Checked(), R"({"agreement": 0.99, "weakestPart": {}, "dtype": "bool"})").cause(),
            "output_part_lost");
}

TEST_F(CheckTest, AGateOnAgreementAlsoHoldsTheTopClass) {
  const std::string output = R"({"sqnrDb": 40, "top1Agreement": 0.75})";
  v1::Job job = Checked();
  EXPECT_EQ(Verdict(job, output).cause(), "");
  job.mutable_compile()->mutable_validation()->set_farm_optional(true);
  job.mutable_compile()->mutable_validation()->set_min_agreement(0.8);
  EXPECT_EQ(Verdict(job, output).cause(), "agreement_below_gate");
}

TEST_F(CheckTest, ZerosAloneProveNothing) {
  EXPECT_EQ(Verdict(Checked(), R"({"allZero": true})").cause(), "nothing_proven");
  EXPECT_EQ(Verdict(Checked(), R"({"allZero": true}, {"sqnrDb": 40})").cause(), "");
}

TEST_F(CheckTest, TheBinaryIsNotBlamedForTheFloatModelsNanOrItsRandomNumbers) {
  EXPECT_EQ(Verdict(Checked(), R"({"sqnrDb": -200, "floatModelNan": true})").cause(), "float_model_nan");
  tamper_ = [](const v1::Task& task, v1::TaskResult& result) {
    if (task.has_reference()) result.add_notices()->set_id("draws_random_numbers");
  };
  const v1::Diagnosis random = Verdict(Checked(), R"({"sqnrDb": -3})");
  EXPECT_EQ(random.cause(), "random_model");
  EXPECT_THAT(random.summary() + random.fix(), Not(HasSubstr("fp16")));
}

TEST_F(CheckTest, AnOutputWhoseShapeDependsOnTheDataIsTheHeadlineOfItsFailure) {
  std::string reason = "the shape of its result, and so of an output, depends on the data";
  tamper_ = [&](const v1::Task& task, v1::TaskResult& result) {
    if (!task.has_compile()) return;
    result.mutable_compile()->add_fallbacks()->set_operator_("Erf");
    v1::Fallback& sizer = *result.mutable_compile()->add_fallbacks();
    sizer.set_operator_("Range");
    sizer.set_reason(reason);
  };
  EXPECT_EQ(Verdict(Checked(), R"({"sqnrDb": 40})").cause(), "");
  const v1::Diagnosis diagnosis = Verdict(Checked(), R"({"sqnrDb": 3})");
  EXPECT_EQ(diagnosis.cause(), "data_dependent_shape");
  EXPECT_EQ(diagnosis.operator_(), "Range");
  EXPECT_THAT(diagnosis.summary() + diagnosis.fix(), Not(HasSubstr("fp16")));

  reason = "the shape of its result depends on the data";
  EXPECT_EQ(Verdict(Checked(), R"({"sqnrDb": 3})").cause(), "accuracy_below_gate");
  v1::Job strict = Checked();
  strict.mutable_compile()->set_require_npu(true);
  EXPECT_EQ(Complete(strict).targets(0).diagnosis().operator_(), "Range");
}

TEST_F(CheckTest, AtFp16TheLayersTellAnOverflowFromAMiscompile) {
  GiveLayers(R"({"node": "square", "operator": "Mul", "sqnrDb": 30, "floatPeak": 9e6}, {"node": "div", "sqnrDb": 1})");
  const v1::Diagnosis overflow = Verdict(Checked(), R"({"sqnrDb": 2})");
  EXPECT_EQ(overflow.operator_(), "Mul");
  EXPECT_THAT(overflow.summary(), HasSubstr("overflows"));
  GiveLayers(R"({"node": "pool", "operator": "MaxPool", "sqnrDb": 13, "floatPeak": 4}, {"floatPeak": 9e6})");
  const v1::Diagnosis miscompile = Verdict(Checked(), R"({"sqnrDb": 13})");
  EXPECT_EQ(miscompile.operator_(), "MaxPool");
  EXPECT_THAT(miscompile.fix(), HasSubstr("computes that operator wrongly"));
}

TEST_F(CheckTest, TheCompilerIsNotBlamedForAGateThatFp16CannotReach) {
  v1::Job job = Checked();
  job.mutable_compile()->mutable_validation()->set_farm_optional(true);
  job.mutable_compile()->mutable_validation()->set_min_sqnr_db(150);
  GiveLayers(R"({"sqnrDb": 70, "floatPeak": 1})");
  EXPECT_THAT(Verdict(job, R"({"sqnrDb": 69})").fix(), HasSubstr("Lower --min-sqnr"));
}

TEST_F(CheckTest, ASimulationTellsTheQuantizersLossFromAMiscompile) {
  GiveLayers(R"({"sqnrDb": 3, "simulatedSqnrDb": 48})");
  EXPECT_THAT(Verdict(Checked("8a8w"), R"({"sqnrDb": 3})").fix(), HasSubstr("computes that operator wrongly"));
  GiveLayers(R"({"sqnrDb": 17, "simulatedSqnrDb": 18})");
  EXPECT_THAT(Verdict(Checked("8a8w"), R"({"sqnrDb": 17})").fix(), HasSubstr("--precision 16a8w"));
}

TEST_F(CheckTest, ABinaryThatIsOfNoUseOnAPhoneFailsEvenUnchecked) {
  const auto cause = [&](const std::string& report) {
    tamper_ = [&](const v1::Task&, v1::TaskResult& result) {
      result.clear_compile();
      EXPECT_OK(FromJson(report, *result.mutable_compile()));
    };
    const v1::Diagnosis diagnosis = Complete(Request(++seeds_)).targets(0).diagnosis();
    return absl::StrCat(diagnosis.cause(), ": ", diagnosis.summary());
  };
  EXPECT_THAT(cause(R"({"fallbacks": [{"operator": "Erf", "reason": "no builder"}]})"),
              AllOf(HasSubstr("nothing_on_npu"), HasSubstr("Erf (no builder)")));
  EXPECT_THAT(cause(R"({"partitions": 1, "missingKernels": ["aten::median"]})"),
              AllOf(HasSubstr("missing_kernel"), HasSubstr("aten::median")));
}

TEST_F(CheckTest, OneBinaryForSeveralSocsIsCheckedThroughATwinForEach) {
  v1::Job request = Checked("fp16", {"SM8650", "SM8550"});
  request.mutable_compile()->set_one_binary(true);
  const v1::Job job = Complete(request);
  std::multiset<int> socs_of_compiles;
  for (const v1::Task& task : tasks_) {
    if (task.has_compile()) socs_of_compiles.insert(task.compile().socs_size());
  }
  EXPECT_THAT(socs_of_compiles, ElementsAre(1, 1, 2));
  EXPECT_EQ(job.targets(0).validation().twin(), "for SM8650 alone");
  EXPECT_EQ(job.targets(1).validation().twin(), "for SM8550 alone");
  EXPECT_EQ(job.targets(0).artifacts(0).sha256(), job.targets(1).artifacts(0).sha256());
  request.set_no_cache(true);
  EXPECT_THAT(Verdict(request, R"({"sqnrDb": 3})").summary(), HasSubstr("its twin, compiled for SM8650 alone"));
}

TEST_F(CheckTest, AGateAloneNeedsNoFarmButTakesAPhoneThatIsThere) {
  v1::Job request = Checked();
  request.mutable_compile()->mutable_validation()->set_farm_optional(true);
  EXPECT_EQ(Complete(request).state(), v1::STATE_SUCCEEDED);
  v1::Worker farm = Farm("phone", "SM8650", /*emulated=*/false);
  Announce(farm);
  EXPECT_EQ(Complete(request).state(), v1::STATE_RUNNING);
  EXPECT_TRUE(Claim(farm));
  farm.mutable_devices(0)->set_state(v1::DEVICE_STATE_UNAVAILABLE);
  Announce(farm);
  EXPECT_EQ(Complete(request).state(), v1::STATE_SUCCEEDED);
}

TEST_F(CheckTest, QuantizingWithoutCalibrationIsRefusedBeforeAnyStep) {
  v1::Job request = Checked("8a8w");
  request.mutable_compile()->mutable_graphs(0)->clear_calibration_stand_in();
  const v1::Job job = Complete(request);
  EXPECT_EQ(job.problems(0).cause(), "no_calibration_data");
  EXPECT_EQ(job.problems(0).fault(), v1::FAULT_INPUT);
  EXPECT_TRUE(tasks_.empty());
}

}  // namespace
}  // namespace hexforge
