#include <fstream>
#include <future>

#include "common/os/digest.h"
#include "server/jobs/kind/preflight.h"
#include "tests/server/service.h"

namespace hexforge {
namespace {

using absl::StatusCode;
using testing::ElementsAre;
using testing::HasSubstr;

class JobsTest : public ServiceTest {
 protected:
  void SetUp() override {
    Restart();
    Announce(worker_);
  }

  v1::Job Quantized(const std::vector<std::string>& socs) {
    v1::Job job = Request(0, socs);
    job.mutable_compile()->mutable_options()->set_precision("8a8w");
    job.mutable_compile()->mutable_graphs(0)->set_calibration_stand_in(v1::CALIBRATION_STAND_IN_RANDOM);
    return job;
  }

  v1::Job Complete(const v1::Job& request) {
    const v1::Job job = Submit(request);
    Drain(worker_);
    return Get(job);
  }

  bool Hits(const v1::Job& request) { return Complete(request).targets(0).cache_hit(); }

  std::vector<std::string> List(const v1::ListJobsRequest& first) {
    std::vector<std::string> ids;
    v1::ListJobsRequest request = first;
    request.set_page_size(2);
    do {
      const v1::ListJobsResponse page = core_->reader.List(kProject, request).value();
      for (const v1::Job& job : page.jobs()) ids.push_back(job.id());
      request.set_page_token(page.next_page_token());
    } while (!request.page_token().empty());
    return ids;
  }
};

TEST_F(JobsTest, TheSameContentAndMeaningHitsTheCache) {
  const v1::Job first = Complete(Request());
  EXPECT_FALSE(first.targets(0).cache_hit());
  EXPECT_EQ(first.targets(0).artifacts(0).name(), "net_ctx.onnx");
  Restart();
  v1::Job same = Request(0, {"snapdragon 8 gen 3"});
  *same.mutable_compile()->mutable_graphs(0)->mutable_model() = Upload("renamed.onnx", TinyModel(0, "exported anew"));
  same.mutable_compile()->mutable_options()->set_precision("FP16");
  same.mutable_compile()->mutable_options()->mutable_htp()->set_conv_hmx(true);
  same = Submit(same);
  EXPECT_EQ(same.state(), v1::STATE_SUCCEEDED);
  EXPECT_TRUE(same.targets(0).cache_hit());
  EXPECT_EQ(same.targets(0).artifacts(0).sha256(), first.targets(0).artifacts(0).sha256());
  EXPECT_EQ(same.targets(0).artifacts(0).name(), "renamed_ctx.onnx");
}

TEST_F(JobsTest, AChangedWeightOptionSocOrToolchainMisses) {
  Complete(Request());
  EXPECT_FALSE(Hits(Request(1)));
  EXPECT_FALSE(Hits(Request(0, {"SM8550"})));
  EXPECT_FALSE(Hits(Quantized({"SM8650"})));
  v1::Job option = Request();
  option.mutable_compile()->mutable_options()->mutable_htp()->set_vtcm_mb(4);
  EXPECT_FALSE(Hits(option));

  v1::Worker newer = Worker("newer");
  newer.mutable_toolchains(0)->set_name("second");
  newer.mutable_toolchains(0)->set_fingerprint("second build");
  Announce(newer);
  EXPECT_TRUE(Hits(Request())) << "a new toolchain must not become the default";
  v1::Job on_newer = Request();
  on_newer.set_toolchain("second");
  Submit(on_newer);
  EXPECT_EQ(Drain(worker_), 0);
  EXPECT_EQ(Drain(newer), 1);
}

TEST_F(JobsTest, WaitingJobsFollowAnUpgradeOfTheirToolchain) {
  const v1::Job job = Submit(Request());
  v1::Worker upgraded = Worker(worker_.name());
  upgraded.mutable_toolchains(0)->set_fingerprint("next build");
  Announce(upgraded);
  EXPECT_EQ(Drain(upgraded), 1);
  EXPECT_EQ(Get(job).state(), v1::STATE_SUCCEEDED);
}

TEST_F(JobsTest, InARollingUpgradeOnlyTheRunningStepStaysWithTheOldWorker) {
  const v1::Job running = Submit(Request(0));
  const v1::Lease lease = Claim(worker_).value();
  const v1::Job queued = Submit(Request(1));
  v1::Worker upgraded = Worker("new");
  upgraded.mutable_toolchains(0)->set_fingerprint("next build");
  Announce(upgraded);
  EXPECT_EQ(Drain(upgraded), 0);
  v1::Worker old = worker_;
  old.set_draining(true);
  Announce(old);
  const v1::Job later = Submit(Request(2));
  EXPECT_EQ(Drain(upgraded), 2);
  EXPECT_OK(Finish(lease, Result(lease)));
  for (const v1::Job& job : {running, queued, later}) EXPECT_EQ(Get(job).state(), v1::STATE_SUCCEEDED);
}

TEST_F(JobsTest, ARetryIsNotKeptForAWorkerThatDrains) {
  v1::Worker other = Worker("other");
  other.set_draining(true);
  Announce(other);
  Submit(Request());
  ASSERT_OK(FailWith(Claim(worker_).value(), v1::FAULT_MACHINE));
  now_seconds_ += 2;
  EXPECT_EQ(Drain(worker_), 1);
}

TEST_F(JobsTest, QuantizingIsSharedBySocsAndItsNoticeOutlivesIt) {
  Submit(Quantized({"SM8650", "SM8550"}));
  EXPECT_EQ(Drain(worker_), 3);
  Submit(Quantized({"SM8750"}));
  EXPECT_EQ(Drain(worker_), 1);
  const v1::Job cached = Submit(Quantized({"SM8750"}));
  EXPECT_EQ(cached.steps_size(), 1);
  EXPECT_EQ(cached.targets(0).notices().rbegin()->text(), "calibrated on noise");
}

TEST_F(JobsTest, TwentyAtOnceShareAStepThatStopsOnlyWhenTheLastLeaves) {
  const v1::Job request = Request();
  std::vector<std::future<v1::Job>> submitted(20);
  for (auto& each : submitted) each = std::async(std::launch::async, [&] { return Submit(request); });
  std::vector<v1::Job> jobs(submitted.size());
  for (size_t i = 0; i < jobs.size(); ++i) jobs[i] = submitted[i].get();
  const v1::Lease lease = Claim(worker_).value();
  EXPECT_FALSE(Claim(worker_));
  for (const v1::Job& job : jobs) {
    EXPECT_OK(Renew(lease));
    EXPECT_EQ(core_->jobs.Cancel(kProject, job.id()).value().targets(0).state(), v1::STATE_CANCELLED);
  }
  EXPECT_THAT(Renew(lease), FailsWith(StatusCode::kAborted, "cancelled"));
}

TEST_F(JobsTest, NoCacheNeitherHitsNorJoins) {
  v1::Job fresh = Request();
  fresh.set_no_cache(true);
  Submit(Request());
  Submit(fresh);
  EXPECT_EQ(Drain(worker_), 2);
  EXPECT_FALSE(Hits(fresh));
}

TEST_F(JobsTest, AMissingOrCorruptResultIsRebuilt) {
  std::filesystem::remove(BlobPath(Complete(Request()).targets(0).artifacts(0)));
  const v1::Job rebuilt = Complete(Request());
  EXPECT_FALSE(rebuilt.targets(0).cache_hit());
  std::ofstream(BlobPath(rebuilt.targets(0).artifacts(0))) << std::string(100, 'x');
  Restart();
  EXPECT_FALSE(Hits(Request()));
  EXPECT_TRUE(Hits(Request()));
}

TEST_F(JobsTest, ALostIntermediateIsRebuiltAndALostInputIsAskedForAgain) {
  const v1::Job job = Submit(Quantized({"SM8650"}));
  const v1::Lease quantize = Claim(worker_).value();
  ASSERT_OK(Finish(quantize, Result(quantize)));
  const v1::Lease compile = Claim(worker_).value();
  std::filesystem::remove(BlobPath(compile.task().inputs(0)));
  std::filesystem::remove(BlobPath(job.compile().graphs(0).model()));
  v1::FinishStepRequest lost;
  lost.set_lease_id(compile.id());
  lost.add_lost_inputs(compile.task().inputs(0).sha256());
  ASSERT_OK(core_->scheduler.Finish(kProject, lost));
  const v1::Lease again = Claim(worker_).value();
  ASSERT_TRUE(again.task().has_quantize());
  lost.set_lease_id(again.id());
  lost.set_lost_inputs(0, again.task().inputs(0).sha256());
  ASSERT_OK(core_->scheduler.Finish(kProject, lost));
  ASSERT_EQ(Get(job).missing_inputs_size(), 1);
  EXPECT_EQ(Get(job).missing_inputs(0).name(), "net.onnx");
  EXPECT_EQ(Drain(worker_), 0);
  Upload("net.onnx", TinyModel(0));
  EXPECT_EQ(Drain(worker_), 2);
  EXPECT_EQ(Get(job).state(), v1::STATE_SUCCEEDED);
}

TEST_F(JobsTest, ARequestIdGivesOneJob) {
  const std::string id = TrySubmit(Request(), "once").value().id();
  Restart();
  EXPECT_EQ(TrySubmit(Request(), "once").value().id(), id);
  EXPECT_THAT(TrySubmit(Request(1), "once"), FailsWith(StatusCode::kAlreadyExists, id));
}

TEST_F(JobsTest, EachJobAppliesItsOwnGateToANewRun) {
  const v1::Worker emulator = Farm("emulator", "", true);
  Announce(emulator);
  for (const double sqnr_db : {10.0, 9.9}) {
    v1::Job job = Request();
    job.mutable_compile()->mutable_validation()->set_min_sqnr_db(10);
    job = Complete(job);
    const v1::Lease run = Claim(emulator).value();
    ASSERT_OK(Finish(run, Result(run, sqnr_db)));
    const v1::Target target = Get(job).targets(0);
    EXPECT_EQ(target.validation().passed(), sqnr_db == 10);
    EXPECT_EQ(target.diagnosis().cause(), sqnr_db == 10 ? "" : "accuracy_below_gate");
    EXPECT_EQ(target.artifacts_size(), 1);
  }
}

TEST_F(JobsTest, AFailedCompileDropsTheReferenceThatOnlyItNeeded) {
  v1::Job job = Request();
  job.mutable_compile()->mutable_validation();
  job = Submit(job);
  ASSERT_OK(FailWith(Claim(worker_).value(), v1::FAULT_MODEL));
  EXPECT_EQ(Get(job).targets(0).diagnosis().cause(), "unknown");
  EXPECT_FALSE(Claim(worker_));
}

TEST_F(JobsTest, PreflightReportsAllProblemsAtOnce) {
  v1::Job job = Request();
  *job.mutable_compile()->mutable_graphs(0)->mutable_calibration() = Upload("images.npz", "<html>");
  job.mutable_compile()->mutable_options()->set_precision("8a8v");
  job.mutable_compile()->mutable_options()->set_backend(v1::BACKEND_LPAI);
  job = Submit(job);
  EXPECT_EQ(job.state(), v1::STATE_FAILED);
  ASSERT_EQ(job.problems_size(), 3);
  EXPECT_THAT(job.problems(0).summary(), HasSubstr("images.npz"));
  EXPECT_THAT(job.problems(1).fix(), HasSubstr("Did you mean 8a8w?"));
  EXPECT_EQ(job.problems(2).fix(), "Install the full SDK.");
  EXPECT_EQ(job.targets(0).diagnosis().fault(), v1::FAULT_INPUT);
  EXPECT_FALSE(Claim(worker_));
}

TEST_F(JobsTest, WhatOneSocLacksFailsOnlyItsTarget) {
  const v1::Job job = Complete(Request(0, {"SM8350", "SM8650"}));
  EXPECT_EQ(job.state(), v1::STATE_FAILED);
  EXPECT_THAT(job.targets(0).diagnosis().summary(), HasSubstr("SM8350 (HTP v68) cannot run fp16"));
  EXPECT_EQ(job.targets(1).state(), v1::STATE_SUCCEEDED);
}

TEST_F(JobsTest, AMalformedRequestIsRefusedWithItsCause) {
  const auto changed = [&](absl::FunctionRef<void(v1::Job&)> change) {
    v1::Job job = Request();
    change(job);
    return TrySubmit(job);
  };
  const auto invalid = [](const std::string& text) { return FailsWith(StatusCode::kInvalidArgument, text); };
  const auto model = [](v1::Job& job) { return job.mutable_compile()->mutable_graphs(0)->mutable_model(); };
  EXPECT_THAT(TrySubmit(Request(0, {"SM8560"})), invalid("SM8650"));
  EXPECT_THAT(TrySubmit(Request(0, {})), invalid("no SoC"));
  EXPECT_THAT(TrySubmit({}), invalid("no spec"));
  EXPECT_THAT(changed([](v1::Job& job) { job.set_priority(101); }), invalid("priority"));
  EXPECT_THAT(changed([](v1::Job& job) { job.set_toolchain("third"); }), invalid("there is first"));
  EXPECT_THAT(changed([&](v1::Job& job) { model(job)->set_name("../x"); }), invalid("relative path"));
  EXPECT_THAT(changed([&](v1::Job& job) { model(job)->set_size_bytes(1); }), invalid("wrong size"));
  EXPECT_THAT(changed([&](v1::Job& job) { model(job)->set_sha256(std::string(64, '0')); }),
              FailsWith(StatusCode::kFailedPrecondition, "not been uploaded"));
}

TEST_F(JobsTest, ListingsComeInPagesNewestFirstAndFiltered) {
  std::vector<std::string> ids;
  for (int i = 0; i < 5; ++i) {
    v1::Job job = Request(i, {i % 2 == 0 ? "SM8650" : "SM8550"});
    (*job.mutable_labels())["branch"] = i < 3 ? "main" : "it's 100%";
    ids.push_back(Submit(job).id());
  }
  ASSERT_OK(core_->jobs.Cancel(kProject, ids[2]));
  v1::ListJobsRequest request;
  EXPECT_THAT(List(request), ElementsAre(ids[4], ids[3], ids[2], ids[1], ids[0]));
  request.set_soc("sm8650");
  EXPECT_THAT(List(request), ElementsAre(ids[4], ids[2], ids[0]));
  request.set_state(v1::STATE_QUEUED);
  EXPECT_THAT(List(request), ElementsAre(ids[4], ids[0]));
  (*request.mutable_labels())["branch"] = "it's 100%";
  EXPECT_THAT(List(request), ElementsAre(ids[4]));
  EXPECT_THAT(core_->reader.Get("other", ids[0]), FailsWith(StatusCode::kNotFound, "no job"));
}

TEST_F(JobsTest, SamplesThatPassedAreNotReadAgainButForOtherInputs) {
  const std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (1, 4), }\n";
  const std::string magic = std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(header.size()) + '\0';
  const v1::File samples = Upload("x.npy", magic + header + RandomHex(8));
  const auto problems = [&](int width) {
    v1::Tensor input;
    input.set_dtype("float32");
    for (const int size : {1, width}) input.add_shape(size);
    records::Job job;
    job.set_project(kProject);
    EXPECT_OK(CheckSampleFile(*core_->store, samples, {input}, {}, job));
    return job.view().problems_size();
  };
  for (const int width : {4, 5, 5}) EXPECT_EQ(problems(width), width - 4);
  std::filesystem::remove(BlobPath(samples));
  EXPECT_EQ(problems(4), 0);
}

}  // namespace
}  // namespace hexforge
