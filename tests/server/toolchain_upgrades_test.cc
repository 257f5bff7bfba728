#include "server/scheduler/inventory.h"
#include "tests/server/batch_fixture.h"

namespace hexforge {
namespace {

using absl::StatusCode;
using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr char kShort[] = "executorch-1.6.0-qnn-2.51.0";
constexpr char kFull[] = "executorch-1.6.0-qnn-2.51.0-torch-2.15.0-ort-1.32.0";
constexpr char kShortSdk[] = "executorch-1.6.0-qnn-2.51.0-sdk";
constexpr char kFullSdk[] = "executorch-1.6.0-qnn-2.51.0-sdk-torch-2.15.0-ort-1.32.0";
constexpr char kNewerTorch[] = "executorch-1.6.0-qnn-2.51.0-torch-2.16.0-ort-1.32.0";

class ToolchainUpgradeTest : public BatchTest {
 protected:
  void SetUp() override {
    ServiceTest::SetUp();
    Announce(alive_.emplace_back(farm_));
  }

  // It replaces a worker of that name.
  v1::Worker Start(const std::string& name, const std::string& toolchain, const std::string& build,
                   const std::vector<std::string>& socs = {}) {
    v1::Worker worker = Worker(name, socs);
    v1::Toolchain& its = *worker.mutable_toolchains(0);
    its.set_name(toolchain);
    its.set_fingerprint(build);
    (*its.mutable_versions())["torch"] = toolchain == kNewerTorch ? "2.16.0+cpu" : "2.15.0+cpu";
    (*its.mutable_versions())["onnxruntime"] = "1.32.0";
    FallSilent(name);
    Announce(alive_.emplace_back(worker));
    return worker;
  }

  void FallSilent(const std::string& name) {
    std::erase_if(alive_, [&](const v1::Worker& each) { return each.name() == name; });
  }

  absl::StatusOr<v1::Job> SubmitTo(const std::string& toolchain) {
    v1::Job job = Request();
    job.set_toolchain(toolchain);
    return TrySubmit(job);
  }

  absl::StatusOr<v1::SetDefaultToolchainResponse> SetDefault(const std::string& name) {
    return core_->database->WriteFor([&](Transaction& tx) { return SetDefaultToolchain(tx, name); });
  }

  v1::ListToolchainsResponse Listed() {
    return core_->database
        ->ReadFor([](Transaction& tx) { return absl::StatusOr<v1::ListToolchainsResponse>(ListToolchains(tx)); })
        .value();
  }

  void RunOneStep(const v1::Worker& worker) { ASSERT_TRUE(Work(worker)); }
};

TEST_F(ToolchainUpgradeTest, AnotherBuildOfTheSameNameDoesNotTakeOverFromALiveOne) {
  const v1::Worker stable = Start("stable", kFull, "old");
  const v1::Worker canary = Start("canary", kFull, "new");
  Pass(absl::Minutes(20));
  Submit(Request());
  EXPECT_EQ(Listed().toolchains(0).fingerprint(), "old");
  EXPECT_EQ(Drain(canary), 0);
  EXPECT_EQ(Drain(stable), 1);
}

TEST_F(ToolchainUpgradeTest, ABuildHasItsNameBackAfterARebootButNotAfterItWasRetired) {
  Start("stable", kFull, "old");
  Start("canary", kFull, "new");
  for (const auto& [minutes_away, build] : {std::pair(1, "old"), std::pair(20, "new")}) {
    FallSilent("stable");
    Pass(absl::Minutes(minutes_away));
    EXPECT_EQ(Listed().toolchains(0).fingerprint(), "new");
    Start("stable", kFull, "old");
    EXPECT_EQ(Listed().toolchains(0).fingerprint(), build);
  }
}

TEST_F(ToolchainUpgradeTest, UpgradingOnePoolStrandsNoneOfItsJobs) {
  const v1::Worker other = Start("a", kShort, "old", {"SM8550"});
  Start("b", kShort, "old", {"SM8650"});
  const v1::Job before = Submit(Request(0));
  const v1::Worker upgraded = Start("b", kFull, "new", {"SM8650"});
  const v1::Job both = Submit(Request(1, {"SM8550", "SM8650"}));
  Pass(absl::Seconds(1));
  EXPECT_EQ(Drain(upgraded), 2);
  EXPECT_EQ(Drain(other), 1);
  for (const v1::Job& job : {before, both}) EXPECT_EQ(Get(job).state(), v1::STATE_SUCCEEDED);
}

TEST_F(ToolchainUpgradeTest, AStepFollowsTheOnlyWorkerThatCanRunItThroughAnUpgrade) {
  Start("one pool", kFull, "old", {"SM8550"});
  Start("every pool", kFull, "old");
  v1::Job job = Request(0, {"SM8550", "SM8650"});
  job.mutable_compile()->set_one_binary(true);
  job = Submit(job);
  const v1::Worker upgraded = Start("every pool", kFull, "new");
  Pass(absl::Seconds(1));
  Drain(upgraded);
  EXPECT_EQ(Get(job).state(), v1::STATE_SUCCEEDED);
}

TEST_F(ToolchainUpgradeTest, AnUpgradeKeepsAJobsFinishedTargets) {
  const v1::Worker old = Start("w", kFull, "old");
  const v1::Job job = Submit(Request(0, {"SM8550", "SM8650", "SM8750"}));
  RunOneStep(old);
  ASSERT_OK(FailWith(Claim(old).value(), v1::FAULT_MODEL));
  const v1::Job before = Get(job);
  EXPECT_EQ(Drain(Start("w", kFull, "new")), 1);
  const v1::Job after = Get(job);
  for (const int i : {0, 1}) EXPECT_EQ(after.targets(i).DebugString(), before.targets(i).DebugString());
  EXPECT_EQ(after.targets(2).state(), v1::STATE_SUCCEEDED);
}

TEST_F(ToolchainUpgradeTest, AnUpgradeLeavesATargetOnItsDevice) {
  const v1::Worker old = Start("w", kFull, "old");
  v1::Job job = Request(0, {"SM8550", "SM8650"});
  job.mutable_compile()->mutable_validation()->set_on("emulator");
  job = Submit(job);
  while (const std::optional<v1::Lease> lease = Claim(old)) {
    if (lease->task().has_compile() && lease->task().compile().socs(0).name() == "SM8650") continue;
    ASSERT_OK(Finish(*lease, Result(*lease)));
  }
  const v1::Lease run = Claim(farm_).value();
  const std::string binary = Get(job).targets(0).artifacts(0).sha256();
  const v1::Worker upgraded = Start("w", kFull, "new");
  EXPECT_OK(Finish(run, Result(run)));
  while (Work(upgraded) || Work(farm_)) continue;
  EXPECT_EQ(compiles_, 1);
  EXPECT_EQ(Get(job).state(), v1::STATE_SUCCEEDED);
  EXPECT_EQ(Get(job).targets(0).artifacts(0).sha256(), binary);
}

TEST_F(ToolchainUpgradeTest, AStepThatIsQueuedAfterItsWorkersHaveGoneFollowsToo) {
  const v1::Worker old = Start("old", kFull, "old");
  v1::Job job = Request();
  job.mutable_compile()->mutable_validation()->set_on("emulator");
  job = Submit(job);
  Drain(old);
  const v1::Lease run = Claim(farm_).value();
  const v1::File binary = Get(job).targets(0).artifacts(0);
  Start("old", kFull, "new");
  std::filesystem::remove(BlobPath(binary));
  v1::FinishStepRequest lost;
  lost.set_lease_id(run.id());
  lost.add_lost_inputs(binary.sha256());
  ASSERT_OK(core_->scheduler.Finish(kProject, lost));
  Pass(absl::Seconds(1));
  while (Work(alive_.back()) || Work(farm_)) continue;
  EXPECT_EQ(Get(job).state(), v1::STATE_SUCCEEDED);
}

TEST_F(ToolchainUpgradeTest, ALeadingPartOfANameSelectsAToolchain) {
  Start("sdk", kFullSdk, "sdk");
  Start("w", kFull, "plain");
  EXPECT_EQ(SubmitTo(kShort).value().toolchain(), kFull);
  EXPECT_EQ(SubmitTo(kShortSdk).value().toolchain(), kFullSdk);
  EXPECT_THAT(SubmitTo("executorch-1.6.0-qnn-2.5"), FailsWith(StatusCode::kInvalidArgument, "no worker has ever"));
  EXPECT_EQ(SetDefault(kShort).value().default_toolchain(), kFull);

  const std::string suite = "socs: [SM8650]\nmodels: [a.onnx]\ntoolchains: ";
  EXPECT_EQ(CellsOf(RunSuite(suite + kShortSdk))[0].toolchain(), kFullSdk);
  batch_options_.add_toolchains(kShort);
  batch_options_.add_toolchains(kFull);
  EXPECT_EQ(RunSuite(suite + kShortSdk).summary(), "1 cell: 1 passed");
}

TEST_F(ToolchainUpgradeTest, APartThatFitsSeveralMeansTheDefaultOrIsRefused) {
  Start("w", kFull, "plain");
  Start("canary", kNewerTorch, "newer");
  Start("sdk", kFullSdk, "sdk");
  EXPECT_EQ(SubmitTo(kShort).value().toolchain(), kFull);
  ASSERT_OK(SetDefault(kFullSdk));
  const absl::Status refused = SubmitTo(kShort).status();
  EXPECT_TRUE(absl::IsInvalidArgument(refused));
  EXPECT_THAT(std::string(refused.message()), AllOf(HasSubstr(kFull), HasSubstr(kNewerTorch)));
}

TEST_F(ToolchainUpgradeTest, WhatWasStoredUnderAShorterNameGoesOnUnderTheFullOne) {
  Start("w", kShort, "old");
  Start("sdk", kShortSdk, "old sdk");
  const std::string suite = "socs: [SM8650]\nmodels: [a.onnx]\ntoolchains: [default, " + std::string(kShortSdk) + "]";
  batch_options_.set_save_baseline("main");
  RunSuite(suite);
  const v1::Job waiting = Submit(Request(77));

  Start("canary", kNewerTorch, "newer");
  Start("sdk", kFullSdk, "new sdk");
  EXPECT_EQ(Drain(Start("w", kFull, "new")), 1);
  EXPECT_EQ(Get(waiting).state(), v1::STATE_SUCCEEDED);
  EXPECT_EQ(Listed().default_toolchain(), kFull);
  EXPECT_EQ(Listed().toolchains_size(), 3);
  batch_options_.set_baseline("main");
  const std::vector<v1::Cell> cells = CellsOf(RunSuite(suite));
  ASSERT_EQ(cells.size(), 2);
  for (const v1::Cell& cell : cells) EXPECT_THAT(cell.notices(), IsEmpty()) << "it is the baseline's toolchain";

  ASSERT_OK(SetDefault(kNewerTorch));
  EXPECT_EQ(SubmitTo(kShort).value().toolchain(), kFull);
}

TEST_F(ToolchainUpgradeTest, AnotherPyTorchOrTheFullSdkDoesNotInheritAShorterNamesDefault) {
  Start("w", kShort, "old");
  Start("sdk", kFullSdk, "sdk");
  Start("w", kNewerTorch, "newer");
  Pass(absl::Seconds(5));
  EXPECT_EQ(Listed().default_toolchain(), kShort);
  EXPECT_THAT(Submit(Request()).waiting_reason(), HasSubstr("hexforge toolchains --default"));
}

}  // namespace
}  // namespace hexforge
