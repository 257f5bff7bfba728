#include "server/scheduler/devices.h"

#include "common/text/json.h"
#include "server/scheduler/inventory.h"
#include "server/scheduler/waiting_reasons.h"
#include "tests/server/service.h"

namespace hexforge {
namespace {

using absl::StatusCode;
using testing::HasSubstr;

class DevicesTest : public ServiceTest {
 protected:
  void SetUp() override {
    ServiceTest::SetUp();
    alive_ = {worker_, phone_};
    for (const v1::Worker& each : alive_) Announce(each);
  }

  v1::Job Validate(int seed = 0, const std::string& submitter = "ana", const std::string& on = "hardware") {
    v1::Job job = Request(seed);
    job.set_submitter(submitter);
    job.mutable_compile()->mutable_validation()->set_on(on);
    job = Submit(job);
    Drain(worker_);
    return job;
  }

  absl::Status Update(const std::string& json) {
    v1::UpdateDeviceRequest request;
    request.set_device("phone");
    v1::UpdateDeviceRequest given;
    EXPECT_OK(FromJson(json, given));
    request.MergeFrom(given);
    return core_->database->Write([&](Transaction& tx) { return UpdateDevice(tx, core_->socs, request).status(); });
  }

  v1::Device Phone() {
    return core_->database
        ->ReadFor([](Transaction& tx) { return absl::StatusOr<v1::Device>(ListDevices(tx).devices(0)); })
        .value();
  }

  void Fail(const v1::Worker& farm, const std::string& cause, v1::Fault fault = v1::FAULT_MACHINE) {
    v1::TaskResult result;
    result.mutable_failure()->set_fault(fault);
    result.mutable_failure()->set_cause(cause);
    ASSERT_OK(Finish(Claim(farm).value(), result));
  }

  void Quarantine() {
    for (int seed = 1; seed <= 3; ++seed) {
      Validate(seed);
      Fail(phone_, "skel_load_failed");
    }
    ASSERT_EQ(Phone().state(), v1::DEVICE_STATE_QUARANTINED);
    Pass(absl::Seconds(2));
  }

  const v1::Worker phone_ = Farm("phone", "SM8650", false);
};

TEST_F(DevicesTest, SettingsOutlastARestartAndReachTheFarm) {
  ASSERT_OK(Update(R"({"enroll": true, "soc": "8 gen 3", "limits": {"maxBatteryCelsius": 40}})"));
  ASSERT_OK(Update(R"({"limits": {"minBatteryPercent": 0}})"));
  Restart();
  v1::AnnounceRequest request;
  *request.mutable_worker() = phone_;
  const v1::DeviceSettings settings = core_->scheduler.Announce(request).value().device_settings().at("phone");
  EXPECT_TRUE(settings.enrolled());
  EXPECT_EQ(settings.soc(), "SM8650");
  EXPECT_EQ(settings.limits().max_battery_celsius(), 40);
  EXPECT_TRUE(settings.limits().has_min_battery_percent());
  EXPECT_THAT(Phone().reason(), HasSubstr("about to hear"));
}

TEST_F(DevicesTest, AWrongChangeIsNamedAndChangesNothing) {
  EXPECT_THAT(Update(R"({"device": "phoen"})"), FailsWith(StatusCode::kNotFound, "did you mean phone"));
  EXPECT_THAT(Update(R"({"drain": true, "soc": "SM0"})"), FailsWith(StatusCode::kInvalidArgument, "SM0"));
  EXPECT_THAT(Update(R"({"limits": {"maxBatteryCelsius": "NaN"}})"), FailsWith(StatusCode::kInvalidArgument, "0 to"));
  EXPECT_THAT(Update(R"({"addLabels": ["hardware"]})"), FailsWith(StatusCode::kInvalidArgument, "another label"));
  EXPECT_THAT(Update(R"({"reserveFor": "ana"})"), FailsWith(StatusCode::kInvalidArgument, "must expire"));
  EXPECT_EQ(Phone().state(), v1::DEVICE_STATE_IDLE);
  v1::Worker twin = Farm("phone", "SM8650", false);
  twin.set_name("twin");
  Announce(twin);
  EXPECT_THAT(Update("{}"), FailsWith(StatusCode::kInvalidArgument, "several farms"));
  EXPECT_OK(Update(R"({"device": "twin/phone"})"));
}

TEST_F(DevicesTest, ADrainedDeviceFinishesItsStepAndTakesNoOtherUntilReleased) {
  ASSERT_OK(Update(R"({"addLabels": ["nightly"]})"));
  Validate(0, "ana", "nightly");
  const v1::Job second = Validate(0, "ana", "nightly");
  const v1::Lease lease = Claim(phone_).value();
  ASSERT_OK(Update(R"({"drain": true})"));
  ASSERT_OK(Finish(lease, Result(lease)));
  EXPECT_FALSE(Claim(phone_));
  EXPECT_THAT(Get(second).waiting_reason(), HasSubstr("drained"));
  ASSERT_OK(Update(R"({"release": true})"));
  EXPECT_EQ(Drain(phone_), 1);
}

TEST_F(DevicesTest, AReservedDeviceServesOneSubmitterUntilItExpires) {
  ASSERT_OK(Update(R"({"reserveFor": "ana", "reserveTime": "60s"})"));
  EXPECT_THAT(Update(R"({"reserveFor": "bo", "reserveTime": "60s"})"),
              FailsWith(StatusCode::kFailedPrecondition, "reserved for ana"));
  const v1::Job others = Validate(0, "bo");
  const v1::Job own = Validate(0, "ana");
  EXPECT_EQ(Drain(phone_), 1);
  EXPECT_EQ(Get(own).state(), v1::STATE_SUCCEEDED);
  EXPECT_THAT(Get(others).waiting_reason(), HasSubstr("device phone is reserved for ana until"));
  Pass(absl::Seconds(60));
  EXPECT_EQ(Drain(phone_), 1);
}

TEST_F(DevicesTest, AQuarantineEndsWhenAKnownGoodBinaryPasses) {
  Validate();
  const v1::Lease good = Claim(phone_).value();
  ASSERT_OK(Finish(good, Result(good)));
  Quarantine();
  Fail(phone_, "skel_load_failed");
  EXPECT_FALSE(Claim(phone_));
  for (const double sqnr_db : {5, 40}) {
    EXPECT_EQ(Phone().state(), v1::DEVICE_STATE_QUARANTINED);
    Pass(absl::Seconds(30));
    const v1::Lease trial = Claim(phone_).value();
    EXPECT_EQ(trial.task().SerializeAsString(), good.task().SerializeAsString());
    ASSERT_OK(Finish(trial, Result(trial, sqnr_db)));
  }
  EXPECT_EQ(Drain(phone_), 3);
}

TEST_F(DevicesTest, AnOutputOfZerosDoesNotKeepABinaryFromBeingKnownGood) {
  Validate();
  const v1::Lease good = Claim(phone_).value();
  v1::TaskResult result = Result(good);
  result.mutable_validation()->add_outputs()->set_all_zero(true);
  ASSERT_OK(Finish(good, result));
  Quarantine();
  EXPECT_TRUE(Claim(phone_));
}

TEST_F(DevicesTest, WithNoKnownGoodBinaryAQuarantineEndsByHand) {
  Quarantine();
  EXPECT_FALSE(Claim(phone_));
  EXPECT_THAT(Get(Validate()).waiting_reason(), HasSubstr("quarantined after repeated faults (skel_load_failed)"));
  ASSERT_OK(Update(R"({"release": true})"));
  EXPECT_EQ(Drain(phone_), 4);
}

TEST_F(DevicesTest, BadModelsQuarantineNothing) {
  for (int seed = 0; seed < 4; ++seed) {
    Validate(seed);
    Fail(phone_, "process_crashed", v1::FAULT_MODEL);
  }
  for (int repeat = 0; repeat < 4; ++repeat) {
    Validate();
    Fail(phone_, "device_lost");
  }
  EXPECT_EQ(Phone().state(), v1::DEVICE_STATE_IDLE);
}

TEST_F(DevicesTest, FaultsOfTheFarmsHostQuarantineNothing) {
  for (int seed = 0; const char* cause : {"disk_full", "upload_failed", "work_folder_failed"}) {
    Validate(++seed);
    Fail(phone_, cause);
  }
  EXPECT_TRUE(Phone().health().faults().empty());
}

TEST_F(DevicesTest, ALostDeviceGivesAStepMoreAttemptsButNotEndlessOnes) {
  for (const auto& [cause, attempts] : {std::pair("skel_load_failed", 4), std::pair("device_lost", 12)}) {
    const v1::Job job = Validate();
    for (int attempt = 0; attempt < attempts; ++attempt) {
      Pass(absl::Seconds(16));
      Fail(phone_, cause);
    }
    EXPECT_EQ(Get(job).targets(0).diagnosis().cause(), cause);
  }
}

TEST_F(DevicesTest, AStepTriesEveryDeviceBeforeItFails) {
  const v1::Job job = Validate();
  for (int full = 0; full < 5; ++full) {
    const v1::Worker farm = Farm(absl::StrCat("full", full), "SM8650", false);
    Announce(farm);
    Fail(farm, "device_full");
  }
  EXPECT_EQ(Drain(phone_), 1);
  EXPECT_EQ(Get(job).state(), v1::STATE_SUCCEEDED);
}

TEST_F(DevicesTest, AWaitingReasonNamesWhatTheDeviceLacks) {
  v1::Worker farm = phone_;
  farm.mutable_devices(0)->mutable_kits(0)->set_qnn_version("2.9.0");
  farm.mutable_devices(0)->set_memory_bytes(1 << 30);
  farm.mutable_devices(0)->set_unfit_to_measure("it is hot");
  Announce(farm);
  for (const auto& [needs, reason] : std::map<std::string, std::string>{
           {R"({"backend": "BACKEND_LPAI"})", "has no LPAI kit"},
           {R"({"direct": true})", "has no direct HTP kit"},
           {R"({"runner": "other"})", "has no other in its HTP kit"},
           {R"({"leastQnnVersion": "2.10.0"})", "has QNN 2.9.0 in its HTP kit, but the binary needs 2.10.0"},
           {R"({"memoryBytes": 2000000000})", "of memory, but the step needs"},
           {R"({"measures": true})", "cannot measure yet: it is hot"},
           {R"({"leastQnnVersion": "2.9.0", "runner": "qnn-net-run"})", "next for a device"}}) {
    records::Step step;
    records::Needs& all = *step.mutable_work()->mutable_needs();
    all.set_pool("SM8650");
    ASSERT_OK(FromJson(needs, *all.mutable_device()));
    all.mutable_device()->set_format(v1::MODEL_FORMAT_ONNX);
    const auto ask = [&](Transaction& tx) {
      return absl::StatusOr<std::string>(WaitingReasons(tx, Fleet(tx)).Of(step));
    };
    EXPECT_THAT(core_->database->ReadFor(ask).value(), HasSubstr(reason));
  }
}

}  // namespace
}  // namespace hexforge
