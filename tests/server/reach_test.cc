#include "server/core/reach.h"

#include "common/os/digest.h"
#include "server/jobs/job_table.h"
#include "server/scheduler/steps.h"
#include "tests/server/service.h"

namespace hexforge {
namespace {

using absl::StatusCode;

// The server remembers the inputs of a step that has 100 or more.
class ReachTest : public ServiceTest {
 protected:
  void SetUp() override {
    Restart();
    Announce(worker_);
    job_ = Submit(Request());
    Drain(worker_);
  }

  // Of a new step, whose inputs are the digests of "<name> 0", "<name> 1" and so on.
  v1::Lease LeaseWithInputs(const std::string& name, int count) {
    records::Work work;
    work.mutable_needs()->mutable_worker()->set_fingerprint(worker_.toolchains(0).fingerprint());
    for (int i = 0; i < count; ++i)
      work.mutable_task()->add_inputs()->set_sha256(Sha256Hex(absl::StrCat(name, " ", i)));
    EXPECT_OK(core_->database->WriteFor([&](Transaction& tx) { JoinStep(tx, LoadJob(tx, job_.id()), work); }));
    return Claim(worker_).value();
  }

  absl::Status Read(const v1::Lease& lease, const std::string& bytes, const std::string& token_id = kProject) {
    const Caller worker{.role = v1::ROLE_WORKER, .token_id = token_id};
    return ProjectToRead(*core_->database, worker, lease.id(), Sha256Hex(bytes)).status();
  }

  void DeleteStepOf(const v1::Lease& lease) {
    ASSERT_OK(core_->database->WriteFor([&](Transaction& tx) { DeleteStep(tx, lease.step_id()); }));
  }

  v1::Job job_;
};

TEST_F(ReachTest, AStepWithManyInputsIsLoadedOnlyOnceAndOneWithFewEachTime) {
  const v1::Lease many = LeaseWithInputs("many", 100);
  const v1::Lease few = LeaseWithInputs("few", 99);
  EXPECT_OK(Read(many, "many 0"));
  EXPECT_OK(Read(few, "few 0"));
  DeleteStepOf(many);
  DeleteStepOf(few);
  EXPECT_OK(Read(many, "many 99"));
  EXPECT_THAT(Read(few, "few 98"), FailsWith(StatusCode::kDataLoss, "lacks the step"));
}

TEST_F(ReachTest, EachLeaseReadsOnlyItsOwnInputsAlsoWhenMoreStepsRunThanAreRemembered) {
  std::vector<v1::Lease> leases(20);
  for (int i = 0; i < 20; ++i) leases[i] = LeaseWithInputs(absl::StrCat(i), 100);
  for (int i = 0; i < 40; ++i) {
    const v1::Lease& lease = leases[i % 20];
    EXPECT_OK(Read(lease, absl::StrCat(i % 20, " 7")));
    EXPECT_OK(Read(lease, absl::StrCat(i % 20, " 99")));
    EXPECT_THAT(Read(lease, absl::StrCat((i + 19) % 20, " 7")),
                FailsWith(StatusCode::kPermissionDenied, "only the inputs"));
  }
}

TEST_F(ReachTest, RememberedInputsOpenNothingToAnotherTokenOrAfterTheLease) {
  const v1::Lease lease = LeaseWithInputs("many", 100);
  ASSERT_OK(Read(lease, "many 0"));
  EXPECT_THAT(Read(lease, "many 0", "another token"), FailsWith(StatusCode::kAborted, "expired"));
  ASSERT_OK(FailWith(lease, v1::FAULT_MODEL));
  EXPECT_THAT(Read(lease, "many 0"), FailsWith(StatusCode::kAborted, "expired"));
}

}  // namespace
}  // namespace hexforge
