#include <set>
#include <thread>

#include "absl/synchronization/notification.h"
#include "common/os/digest.h"
#include "server/jobs/request.h"
#include "server/store/sqlite_database.h"
#include "server/upkeep/check.h"
#include "tests/server/service.h"
#include "tests/server/watched_stores.h"

namespace hexforge {
namespace {

using absl::StatusCode;

// The budget is 1,000 bytes. `other_` is a second server, whose store never stalls.
class StalledStoreTest : public ServiceTest {
 protected:
  void SetUp() override {
    options_.blobs = {.budget_bytes = 1000, .pin_time = absl::Seconds(10)};
    Restart();
    other_ = OpenCore();
    Announce(worker_);
  }

  static WatchedBlobStore& Watched(BlobStore& store) { return dynamic_cast<WatchedBlobStore&>(store); }

  // Each call to `store` stalls until the other server has written.
  void StallEachCall(BlobStore& store) {
    Watched(store).before_call = [this](absl::string_view call) {
      stalled_calls_.emplace(call);
      // A write that the call holds up fails once its database stops waiting for the lock.
      std::jthread([&] { EXPECT_OK(other_->Sweep()) << "during BlobStore::" << call; }).join();
      return absl::OkStatus();
    };
  }

  static absl::Status Send(Core& core, const std::string& bytes) {
    HF_ASSIGN_OR_RETURN(const auto writer, core.blobs.Upload({kProject, Sha256Hex(bytes)}, std::ssize(bytes), 0));
    if (writer == nullptr) return absl::OkStatus();
    HF_RETURN_IF_ERROR(writer->Append(bytes));
    return writer->Commit();
  }

  bool IsMissing(const v1::File& file) {
    Files files;
    *files.Add() = file;
    return !other_->blobs.FindMissing(kProject, files).value().empty();
  }

  // Gives the upload that evicts all that is idle, once it has stalled in its first removal.
  std::jthread StallAnEviction() {
    now_seconds_ += 20;
    Watched(*core_->store).before_call = [this](absl::string_view call) {
      if (call != "Remove" || removing_.HasBeenNotified()) return absl::OkStatus();
      removing_.Notify();
      EXPECT_TRUE(may_remove_.WaitForNotificationWithTimeout(absl::Minutes(2)));
      return absl::OkStatus();
    };
    std::jthread upload([this] { evicting_upload_ = Send(*core_, std::string(500, 'e')); });
    EXPECT_TRUE(removing_.WaitForNotificationWithTimeout(absl::Minutes(1)));
    return upload;
  }

  std::unique_ptr<Core> other_;
  std::set<std::string> stalled_calls_;
  absl::Notification removing_;
  absl::Notification may_remove_;
  absl::Status evicting_upload_;
  const std::string old_bytes_ = std::string(400, 'o');
};

TEST_F(StalledStoreTest, WritesGoOnWhileAJobACacheHitAnEvictionOrARefusalWaitsForTheStore) {
  StallEachCall(*core_->store);
  v1::Job checked = Request();
  checked.mutable_compile()->mutable_validation()->set_on("emulator");
  const v1::Job job = Submit(checked);
  EXPECT_EQ(Drain(worker_), 2);
  ASSERT_OK(core_->jobs.Cancel(kProject, job.id()));
  EXPECT_TRUE(Submit(Request()).targets(0).cache_hit());
  now_seconds_ += 20;
  EXPECT_OK(Send(*core_, std::string(995, 'e')));
  ASSERT_OK_AND_ASSIGN(const auto refused, core_->blobs.Upload({kProject, Sha256Hex("right")}, 5, 0));
  EXPECT_THAT(refused->Append("too long"), FailsWith(StatusCode::kInvalidArgument, "wrong size"));
  EXPECT_THAT(stalled_calls_, testing::IsSupersetOf({"Check", "Map", "Remove", "Write"}));
}

TEST_F(StalledStoreTest, WritesGoOnWhileTheOperatorsCommandsWaitForTheStore) {
  std::filesystem::remove(BlobPath(Upload("lost", "lost")));
  ASSERT_OK_AND_ASSIGN(const auto stray, core_->store->Write({kProject, Sha256Hex("stray")}, 0));
  ASSERT_OK(stray->Append("stray"));
  ASSERT_OK(stray->Commit());
  Stores stores = OpenWatchedStores();
  StallEachCall(*stores.blobs);
  EXPECT_OK(CheckMark(stores, /*claim=*/true));
  EXPECT_EQ(CheckInstallation(stores, {.repair = true, .report = [](const std::string&) {}}).value().repaired, 2);
}

TEST_F(StalledStoreTest, ABlobThatIsBeingEvictedIsMissingAndItsUploadElsewhereWaitsForTheRemoval) {
  const v1::File old = Upload("old", old_bytes_);
  now_seconds_ += 1;
  Upload("newer", std::string(200, 'n'));
  std::jthread eviction = StallAnEviction();
  EXPECT_TRUE(IsMissing(old));
  const std::atomic<int>& transactions = dynamic_cast<WatchedDatabase&>(*other_->database).transactions;
  const int before = transactions;
  std::atomic<bool> sent = false;
  std::jthread again([&] {
    EXPECT_OK(Send(*other_, old_bytes_));
    sent = true;
  });
  // An upload that does not wait ends in fewer.
  EXPECT_TRUE(Eventually([&] { return sent || transactions > before + 20; }));
  EXPECT_FALSE(sent);
  may_remove_.Notify();
  eviction.join();
  again.join();
  EXPECT_OK(evicting_upload_);
  EXPECT_TRUE(IsStored(old));
}

TEST_F(StalledStoreTest, AResultThatIsBeingEvictedIsNoCacheHit) {
  Submit(Request());
  ASSERT_EQ(Drain(worker_), 1);
  now_seconds_ += 1;
  Upload("filler", std::string(450, 'f'));
  now_seconds_ += 20;
  const v1::Job request = Request();
  Submit(Request(0, {"SM8550"}));
  const std::jthread eviction = StallAnEviction();
  EXPECT_FALSE(Submit(request).targets(0).cache_hit());
  may_remove_.Notify();
}

TEST_F(StalledStoreTest, AServerThatFreezesInARemovalHoldsTheBlobForAMinuteAndALateRemovalIsNoticed) {
  const v1::File old = Upload("old", std::string(600, 'o'));
  std::jthread eviction = StallAnEviction();
  now_seconds_ += 59;
  EXPECT_TRUE(IsMissing(old));
  now_seconds_ += 2;
  EXPECT_FALSE(IsMissing(old));
  may_remove_.Notify();
  eviction.join();
  EXPECT_TRUE(IsMissing(old));
}

TEST_F(StalledStoreTest, ABlobThatTheStoreWillNotRemoveKeepsItsRoomAndStaysUsable) {
  const v1::File old = Upload("old", old_bytes_);
  now_seconds_ += 20;
  Watched(*core_->store).before_call = [](absl::string_view call) {
    return call == "Remove" ? absl::PermissionDeniedError("no deleting") : absl::OkStatus();
  };
  for (int i = 0; i < 2; ++i) {
    EXPECT_THAT(Send(*core_, std::string(700, 'e')), FailsWith(StatusCode::kPermissionDenied, "no deleting"));
  }
  EXPECT_FALSE(IsMissing(old));
}

TEST_F(StalledStoreTest, AnInputWhoseServerDiedJustAfterStoringItServesAJob) {
  const std::string model = TinyModel(0);
  ASSERT_OK(core_->blobs.Upload({kProject, Sha256Hex(model)}, std::ssize(model), 0));
  ASSERT_OK_AND_ASSIGN(const auto writer, core_->store->Write({kProject, Sha256Hex(model)}, 0));
  ASSERT_OK(writer->Append(model));
  ASSERT_OK(writer->Commit());
  Submit(Request());
  EXPECT_EQ(Drain(worker_), 1);
}

TEST_F(StalledStoreTest, AResultThatADownloadFindsLostIsNoHitForAJobThatWasPreparedBefore) {
  const v1::Job first = Submit(Request());
  ASSERT_EQ(Drain(worker_), 1);
  const v1::Job request = Request();
  records::Job job = core_->jobs.Prepare(kProject, CleanRequest(request, core_->socs, "tester").value()).value();
  const v1::File binary = Get(first).targets(0).artifacts(0);
  std::filesystem::remove(BlobPath(binary));
  const auto drop = [](absl::string_view) { return absl::OkStatus(); };
  EXPECT_THAT(other_->blobs.Download({kProject, binary.sha256()}, 0, drop), FailsWith(StatusCode::kNotFound, ""));
  ASSERT_OK(core_->database->Write([&](Transaction& tx) {
    core_->jobs.Accept(tx, job);
    return absl::OkStatus();
  }));
  EXPECT_EQ(Drain(worker_), 1);
}

TEST_F(StalledStoreTest, ARemovalEndsOnSqliteWhoseClockIsFinerThanItsColumns) {
  const auto clock = [] { return absl::FromUnixNanos(1'800'000'000'000'000'001); };
  const std::unique_ptr<Database> database = OpenSqliteDatabase(folder_.path() / "fine", clock).value();
  Blobs blobs(*database, *core_->store, {});
  ASSERT_OK_AND_ASSIGN(const auto refused, blobs.Upload({kProject, Sha256Hex("right")}, 5, 0));
  EXPECT_THAT(refused->Append("too long"), FailsWith(StatusCode::kInvalidArgument, "wrong size"));
  EXPECT_EQ(database->ReadFor(TotalBlobBytes).value(), 0);
}

}  // namespace
}  // namespace hexforge
