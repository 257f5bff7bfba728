#include "server/scheduler/devices.h"
#include "tests/server/service.h"

namespace hexforge {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class AbsentPhoneTest : public ServiceTest {
 protected:
  void SetUp() override {
    ServiceTest::SetUp();
    alive_ = {worker_, emulator_};
    for (const v1::Worker& each : alive_) Announce(each);
  }

  void Update(v1::UpdateDeviceRequest request) {
    request.set_device("farm-phone/phone");
    ASSERT_OK(core_->database->Write([&](Transaction& tx) { return UpdateDevice(tx, core_->socs, request).status(); }));
  }

  // Its farm has not heard of it yet.
  void Enroll() {
    v1::Worker farm = lab_;
    v1::Device& phone = *farm.mutable_devices(0);
    phone.set_state(v1::DEVICE_STATE_UNENROLLED);
    phone.clear_formats();
    phone.clear_kits();
    Announce(farm);
    v1::UpdateDeviceRequest request;
    request.set_enroll(true);
    Update(request);
    lab_.mutable_devices(0)->mutable_settings()->set_enrolled(true);
  }

  void Attach() {
    Enroll();
    Announce(lab_);
  }

  // Of a phone that adb cannot ask, a farm knows only the serial.
  void Obstruct(const std::string& reason) {
    v1::Worker farm = lab_;
    farm.clear_devices();
    v1::Device& phone = *farm.add_devices();
    phone.set_serial("phone");
    phone.set_state(v1::DEVICE_STATE_UNAVAILABLE);
    phone.set_reason(reason);
    Announce(farm);
  }

  void Forget() {
    v1::UpdateDeviceRequest request;
    request.set_forget(true);
    Update(request);
  }

  // As far as the worker and the emulator take it.
  v1::Job Validate(const std::string& on = "", const std::string& soc = "SM8650", bool profile = false) {
    v1::Job job = Request(0, {soc});
    job.mutable_compile()->mutable_validation()->set_on(on);
    if (profile) job.mutable_compile()->mutable_validation()->mutable_profile();
    job = Submit(job);
    Drain(worker_);
    Drain(emulator_);
    return Get(job);
  }

  void ExpectJobsToWaitForThePhone(const std::string& why) {
    const v1::Job validated = Validate();
    for (const v1::Job& job : {validated, Validate("", "SM8650", /*profile=*/true)}) {
      EXPECT_THAT(job.waiting_reason(), AllOf(HasSubstr(why), HasSubstr("`--on emulator`"),
                                              HasSubstr("`hexforge device forget farm-phone/phone`")));
    }
    Announce(lab_);
    EXPECT_EQ(Drain(lab_), 2);
    EXPECT_EQ(Get(validated).state(), v1::STATE_SUCCEEDED);
  }

  const v1::Worker emulator_ = Farm("emulator", "", /*emulated=*/true);
  v1::Worker lab_ = Farm("phone", "SM8650", /*emulated=*/false);
};

TEST_F(AbsentPhoneTest, JobsWaitForAPhoneThatIsOfflineOrUnauthorized) {
  Attach();
  for (const char* reason : {"offline", "unauthorized"}) {
    Obstruct(reason);
    ExpectJobsToWaitForThePhone(reason);
  }
}

TEST_F(AbsentPhoneTest, JobsWaitForAPhoneThatIsUnplugged) {
  Attach();
  v1::Worker empty = lab_;
  empty.clear_devices();
  Announce(empty);
  ExpectJobsToWaitForThePhone("not attached");
}

TEST_F(AbsentPhoneTest, JobsWaitForAPhoneWhoseFarmStoppedDaysAgo) {
  Attach();
  Pass(absl::Seconds(20));
  now_seconds_ += int64_t{3} * 24 * 3600;
  Restart();
  ExpectJobsToWaitForThePhone("its farm has stopped");
}

TEST_F(AbsentPhoneTest, JobsWaitForAPhoneThatWasJustEnrolled) {
  Enroll();
  ExpectJobsToWaitForThePhone("about to hear");
}

TEST_F(AbsentPhoneTest, TheEmulatorServesWhoAsksForItAndOtherSocs) {
  Attach();
  Obstruct("offline");
  EXPECT_EQ(Validate("emulator").state(), v1::STATE_SUCCEEDED);
  EXPECT_EQ(Validate("", "SM8550").state(), v1::STATE_SUCCEEDED);
}

TEST_F(AbsentPhoneTest, AForgottenPhoneIsNotWaitedForThoughItsFarmHearsOfThatLate) {
  Attach();
  Forget();
  Announce(lab_);
  Obstruct("offline");
  EXPECT_EQ(Validate().state(), v1::STATE_SUCCEEDED);
}

TEST_F(AbsentPhoneTest, APhoneThatNeverRanTheFormatIsNotWaitedFor) {
  lab_.mutable_devices(0)->set_formats(0, v1::MODEL_FORMAT_PT2);
  Attach();
  Obstruct("offline");
  EXPECT_EQ(Validate().state(), v1::STATE_SUCCEEDED);
}

}  // namespace
}  // namespace hexforge
