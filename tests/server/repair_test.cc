// Which failures get a repair, and what follows it, with a worker that the tests play.

#include <map>

#include "common/ids/ids.h"
#include "common/os/digest.h"
#include "tests/server/service.h"

namespace hexforge {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class RepairTest : public ServiceTest {
 protected:
  void SetUp() override {
    Restart();
    mender_.mutable_toolchains(0)->mutable_compilers(0)->add_options("repair");
    mender_.mutable_toolchains(0)->mutable_compilers(0)->add_precisions("16a8w");
    Announce(mender_);
  }

  v1::Job Checked(const std::string& precision = "fp16", const std::vector<std::string>& socs = {"SM8650"}) {
    v1::Job job = Request(0, socs);
    v1::CompileSpec& spec = *job.mutable_compile();
    spec.clear_no_validate();
    spec.mutable_options()->set_precision(precision);
    if (precision != "fp16") spec.mutable_graphs(0)->set_calibration_stand_in(v1::CALIBRATION_STAND_IN_RANDOM);
    return job;
  }

  v1::TaskResult Found() {
    v1::TaskResult result;
    v1::Repair& finding = *result.mutable_repair()->add_findings();
    finding.set_name(form_);
    finding.set_operator_("Pad");
    finding.set_reason("Pad crashes the compiler.");
    finding.set_smallest_model("fault_1.onnx");
    *result.add_files() = Upload("fault_1.onnx", "a small model");
    if (form_.empty()) return result;
    v1::Mend& mend = *result.mutable_repair()->add_mends();
    mend.set_graph("forward");
    mend.set_node("pad");
    mend.set_form(form_);
    return result;
  }

  // The model is sound only with a mend.
  v1::TaskResult Answer(const v1::Lease& lease) {
    const v1::Task& task = lease.task();
    if (task.has_repair()) return Found();
    if (task.has_run()) return Result(lease, is_mended_.at(task.inputs(0).sha256()) ? 50 : unmended_db_);
    v1::TaskResult result = Result(lease);
    if (task.has_layers()) *result.mutable_layers()->add_layers() = layer_;
    if (!task.has_compile() && !task.has_quantize()) return result;
    const v1::TaskGraph& graph = task.has_compile() ? task.compile().graphs(0) : task.quantize().graph();
    const bool mended = !graph.mends().empty() || is_mended_[task.inputs(0).sha256()];
    *result.mutable_files(0) = Upload(result.files(0).name(), RandomHex(20));
    is_mended_[result.files(0).sha256()] = mended;
    if (!task.has_compile()) return result;
    if (mended && form_ == "moved_to_cpu") result.mutable_compile()->add_fallbacks()->set_operator_("Pad");
    if (!mended && failure_) *result.mutable_failure() = MakeDiagnosis(*failure_, "It failed.", "");
    return result;
  }

  v1::Target Run(const v1::Job& request) {
    const v1::Job job = Submit(request);
    leased_.clear();
    while (const std::optional<v1::Lease> lease = Claim(mender_)) {
      if (!lease->task().has_reference()) leased_.push_back(lease->task().kind_case());
      EXPECT_OK(Finish(*lease, Answer(*lease)));
    }
    EXPECT_TRUE(Get(job).has_end_time());
    return Get(job).targets(0);
  }

  v1::Worker mender_ = Worker("mender");
  std::optional<Cause> failure_ = Cause::kProcessCrashed;
  double unmended_db_ = 3;
  v1::LayerAccuracy layer_;
  std::string form_ = "moved_to_cpu";
  std::map<std::string, bool> is_mended_;
  std::vector<v1::Task::KindCase> leased_;
};

TEST_F(RepairTest, ACrashIsMendedAndCheckedAndTheNextJobRunsNothing) {
  const v1::Target target = Run(Checked());
  EXPECT_THAT(leased_, ElementsAre(v1::Task::kCompile, v1::Task::kRepair, v1::Task::kCompile, v1::Task::kRun));
  EXPECT_EQ(target.state(), v1::STATE_SUCCEEDED);
  ASSERT_EQ(target.report().repairs_size(), 1);
  EXPECT_EQ(target.report().repairs(0).name(), "moved_to_cpu");
  EXPECT_EQ(target.artifacts(0).name(), target.report().binary());
  EXPECT_EQ(target.artifacts().rbegin()->name(), "fault_1.onnx");

  const v1::Target again = Run(Checked());
  EXPECT_THAT(leased_, IsEmpty());
  EXPECT_TRUE(again.cache_hit());
  EXPECT_EQ(again.report().repairs_size(), 1);
}

TEST_F(RepairTest, RequiringTheNpuForbidsAMoveButNotAnotherForm) {
  v1::Job job = Checked();
  job.mutable_compile()->set_require_npu(true);
  EXPECT_EQ(Run(job).diagnosis().cause(), "cpu_fallback");
  form_ = "decomposed";
  job.set_no_cache(true);
  EXPECT_EQ(Run(job).state(), v1::STATE_SUCCEEDED);
}

TEST_F(RepairTest, WhatNothingMendsKeepsItsCauseAndGainsItsPlace) {
  form_ = "";
  const v1::Target target = Run(Checked());
  EXPECT_EQ(target.diagnosis().cause(), "process_crashed");
  EXPECT_EQ(target.diagnosis().operator_(), "Pad");
  EXPECT_THAT(target.diagnosis().summary(), HasSubstr("Pad crashes the compiler. fault_1.onnx"));
  EXPECT_EQ(target.artifacts_size(), 1);
}

TEST_F(RepairTest, NoneIsTriedIfForbiddenOrIfNoNodeCanBeAtFault) {
  v1::Job job = Checked();
  job.mutable_compile()->mutable_options()->set_no_repair(true);
  EXPECT_EQ(Run(job).diagnosis().cause(), "process_crashed");
  EXPECT_THAT(leased_, ElementsAre(v1::Task::kCompile));
  failure_ = Cause::kGraphTooLarge;
  EXPECT_EQ(Run(Checked()).diagnosis().cause(), "graph_too_large");
  EXPECT_THAT(leased_, ElementsAre(v1::Task::kCompile));
}

TEST_F(RepairTest, AWrongQuantizedBinaryIsQuantizedAgainWithItsMends) {
  failure_.reset();
  layer_.set_node("pad");
  layer_.set_simulated_sqnr_db(60);
  const v1::Target target = Run(Checked("8a8w"));
  EXPECT_EQ(target.state(), v1::STATE_SUCCEEDED);
  EXPECT_EQ(target.validation().outputs(0).sqnr_db(), 50);
  EXPECT_FALSE(target.has_layers()) << "those were of the first binary";
}

TEST_F(RepairTest, ALossThatQuantizingExplainsIsNotSearched) {
  failure_.reset();
  layer_.set_node("pad");
  layer_.set_simulated_sqnr_db(4);
  EXPECT_EQ(Run(Checked("8a8w")).diagnosis().cause(), "accuracy_below_gate");
  EXPECT_THAT(leased_, testing::Not(testing::Contains(v1::Task::kRepair)));
}

TEST_F(RepairTest, ATrialOfATuningIsMendedToo) {
  v1::Job job = Checked("8a8w");
  job.mutable_compile()->clear_options();
  job.mutable_compile()->mutable_tune()->add_precisions("8a8w");
  const v1::Target target = Run(job);
  EXPECT_EQ(target.candidate(), "8a8w");
  EXPECT_EQ(target.report().repairs_size(), 1);
}

TEST_F(RepairTest, OneBinaryForSeveralSocsStaysOne) {
  v1::Job request = Checked("fp16", {"SM8650", "SM8750"});
  request.mutable_compile()->set_one_binary(true);
  EXPECT_EQ(Run(request).state(), v1::STATE_SUCCEEDED);
  const v1::Job again = Submit(request);
  EXPECT_EQ(again.targets(0).artifacts(0).sha256(), again.targets(1).artifacts(0).sha256());
}

TEST_F(RepairTest, ASearchThatFailsLeavesTheFirstFailureStanding) {
  const v1::Job job = Submit(Checked());
  while (const std::optional<v1::Lease> lease = Claim(mender_)) {
    EXPECT_OK(lease->task().has_repair() ? FailWith(*lease, v1::FAULT_MODEL) : Finish(*lease, Answer(*lease)));
  }
  EXPECT_EQ(Get(job).targets(0).diagnosis().cause(), "process_crashed");
  EXPECT_TRUE(HasNotice(Get(job).targets(0), Notice::kRepairIncomplete));
}

TEST_F(RepairTest, OnlyAnOldHtpGetsAQuantizedModelOfItsOwn) {
  Submit(Checked("16a8w", {"QCM6490", "SM8550", "SM8650"}));
  std::vector<int> versions;
  while (const std::optional<v1::Lease> lease = Claim(mender_)) {
    if (lease->task().has_quantize()) versions.push_back(lease->task().quantize().htp_version());
  }
  EXPECT_THAT(versions, testing::UnorderedElementsAre(68, 0));
}

TEST_F(RepairTest, ItsTimeMustMakeSense) {
  v1::Job job = Checked();
  job.mutable_compile()->mutable_repair_time()->set_seconds(-1);
  EXPECT_TRUE(absl::IsInvalidArgument(TrySubmit(job).status()));
}

}  // namespace
}  // namespace hexforge
