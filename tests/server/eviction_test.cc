#include "common/os/digest.h"
#include "tests/server/batch_fixture.h"

namespace hexforge {
namespace {

using absl::StatusCode;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// The budget is 1,000 bytes.
class SharesTest : public ServiceTest {
 protected:
  void SetUp() override {
    options_.blobs = {.budget_bytes = 1000, .pin_time = absl::Seconds(10)};
    Restart();
    Announce(worker_);
    ASSERT_OK(core_->database->Write([](Transaction& tx) {
      tx.Run("INSERT INTO projects (name) VALUES ('a'), ('b'), ('c')");
      return absl::OkStatus();
    }));
  }

  // New bytes: a client's, or else a result of that step.
  absl::Status Send(const std::string& project, int size, const std::string& step_id = "") {
    const std::string bytes = RandomHex(size / 2);
    const BlobId id{project, Sha256Hex(bytes)};
    HF_ASSIGN_OR_RETURN(const auto writer, core_->blobs.Upload(id, size, 0, step_id));
    HF_RETURN_IF_ERROR(writer->Append(bytes));
    return writer->Commit();
  }

  // In blobs of 100 bytes, each of which is left alone for the pin time.
  void SendSlowly(const std::string& project, int size, const std::string& step_id = "") {
    for (int sent = 0; sent < size; sent += 100) {
      ASSERT_OK(Send(project, 100, step_id));
      now_seconds_ += 20;
    }
  }

  int64_t OnDisk(const std::string& project) {
    int64_t bytes = 0;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder_.path() / "blobs" / project)) {
      if (entry.is_regular_file()) bytes += static_cast<int64_t>(entry.file_size());
    }
    return bytes;
  }
};

TEST_F(SharesTest, AnotherProjectsJunkLeavesAResultInTheCache) {
  Submit(Request());
  ASSERT_GE(Drain(worker_), 1);
  now_seconds_ += 20;
  SendSlowly("b", 3000);
  EXPECT_TRUE(Submit(Request()).targets(0).cache_hit());
}

TEST_F(SharesTest, UploadsTakeTheirOwnProjectsRoomFirstEvenFromAProjectThatHasMore) {
  SendSlowly("a", 800);
  SendSlowly("b", 3000);
  EXPECT_EQ(OnDisk("a"), 800);
  EXPECT_EQ(OnDisk("b"), 200);
}

TEST_F(SharesTest, AFloodIsRefusedBeforeItTouchesAnothersShare) {
  SendSlowly("a", 400);
  for (int i = 0; i < 6; ++i) ASSERT_OK(Send("b", 100));
  EXPECT_THAT(Send("b", 100), FailsWith(StatusCode::kResourceExhausted, "files in use"));
  now_seconds_ += 20;
  EXPECT_THAT(Send("b", 700), FailsWith(StatusCode::kResourceExhausted, "other projects' shares"));
  EXPECT_EQ(OnDisk("a"), 400);
  EXPECT_EQ(OnDisk("b"), 600);
}

TEST_F(SharesTest, AProjectThatFilledTheBudgetGivesUpNoMoreThanItHasOverItsShare) {
  SendSlowly("a", 1000);
  for (int i = 0; i < 5; ++i) ASSERT_OK(Send("b", 100));
  EXPECT_THAT(Send("b", 100), FailsWith(StatusCode::kResourceExhausted, "files in use"));
  EXPECT_EQ(OnDisk("a"), 500);
}

TEST_F(SharesTest, ResultsWinAProjectItsShareAndWhatOneLeavesGoesToTheOthers) {
  SendSlowly("c", 200);
  SendSlowly("a", 800);
  SendSlowly("b", 2000, "a step");
  EXPECT_EQ(OnDisk("a"), 400);
  EXPECT_EQ(OnDisk("b"), 400);
  EXPECT_EQ(OnDisk("c"), 200);
}

TEST_F(SharesTest, KitsThatNoFarmOffersAnyMoreHaveNoShare) {
  SendSlowly("_kits", 200);
  ASSERT_OK(Send("a", 1000));
  EXPECT_EQ(OnDisk("_kits"), 0);
}

TEST_F(SharesTest, ARefusalSaysWhetherWaitingCanHelp) {
  const v1::Job other = Submit(Request());
  EXPECT_THAT(Send(kProject, 1000, "a step").ToString(),
              AllOf(HasSubstr("files in use"), Not(HasSubstr("waiting will not help"))));
  EXPECT_THAT(Send(kProject, 1000, other.steps(0).id()).ToString(), HasSubstr("waiting will not help"));
}

TEST_F(SharesTest, AFileLargerThanTheBudgetIsRefusedBeforeItsOffsetIsLookedAt) {
  EXPECT_THAT(core_->blobs.Upload({kProject, Sha256Hex("")}, 1001, 1002).status().ToString(), HasSubstr("is smaller"));
}

TEST_F(BatchTest, AResultMayWaitForTheRoomOfAnotherBatchButNotOfItsOwn) {
  options_.blobs = {.budget_bytes = 1000};
  Restart();
  Start("socs: SM8650\nmodels: a.onnx");
  Drive();
  const auto refusal = [&](const std::string& step_id) {
    return core_->blobs.Upload({kProject, Sha256Hex("")}, 1000, 0, step_id).status().ToString();
  };
  EXPECT_THAT(refusal("a step"), AllOf(HasSubstr("files in use"), Not(HasSubstr("waiting will not help"))));
  EXPECT_THAT(refusal(Claim(worker_)->step_id()), HasSubstr("waiting will not help"));
}

}  // namespace
}  // namespace hexforge
