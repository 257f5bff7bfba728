#include <cstdlib>
#include <fstream>
#include <set>

#include "common/os/digest.h"
#include "server/cache/blobs.h"
#include "server/store/disk_blob_store.h"
#include "server/store/postgres/postgres_database.h"
#include "server/store/s3/bucket.h"
#include "server/store/s3/s3_blob_store.h"
#include "tests/storage/postgres_schema.h"
#include "tests/support/expect.h"

namespace hexforge {
namespace {

using absl::StatusCode;

constexpr int64_t kMiB = 1 << 20;

BlobId IdOf(const std::string& bytes) { return {"default", Sha256Hex(bytes)}; }

// No two of its parts are alike.
std::string Large(int64_t size) {
  std::string bytes(size, 'x');
  for (int64_t at = 0; at + 16 <= size; at += kMiB / 2) bytes.replace(at, 16, RandomHex(8));
  return bytes;
}

absl::Status Put(BlobStore& store, const BlobId& id, absl::string_view bytes, int64_t offset = 0) {
  HF_ASSIGN_OR_RETURN(const auto writer, store.Write(id, offset));
  HF_RETURN_IF_ERROR(writer->Append(bytes.substr(offset)));
  return writer->Commit();
}

absl::Status Get(BlobStore& store, const BlobId& id, std::string& bytes, int64_t offset = 0) {
  bytes.clear();
  return store.Read(id, offset, [&](absl::string_view piece) {
    EXPECT_LE(piece.size(), kMiB);
    absl::StrAppend(&bytes, piece);
    return absl::OkStatus();
  });
}

// `one` and `other` are two servers.
class BlobStoreContract : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "S3") {
      const char* url = std::getenv("HEXFORGE_TEST_S3");
      ASSERT_NE(url, nullptr) << "run this through tests/storage/test_contract.py";
      settings_ = ReadS3Settings(absl::StrCat(url, "/", RandomHex(4))).value();
    }
    for (std::unique_ptr<BlobStore>* store : {&one_, &other_}) {
      *store = settings_ ? OpenS3BlobStore(*settings_, folder_.path(), /*keys_in_a_page=*/3).value()
                         : OpenDiskBlobStore(folder_.path()).value();
    }
  }

  void Overwrite(const BlobId& id, const std::string& bytes) {
    if (settings_) {
      ASSERT_OK(Bucket(*settings_, 1).Put(id.project + "/" + id.sha256, bytes));
    } else {
      std::ofstream(folder_.path() / id.project / id.sha256.substr(0, 2) / id.sha256) << bytes;
    }
  }

  std::set<std::string> Listed() {
    std::set<std::string> listed;
    EXPECT_OK(one_->List([&](const BlobId& id) {
      listed.insert(id.project + "/" + id.sha256);
      return absl::OkStatus();
    }));
    return listed;
  }

  // Leaves at least half of it in the store.
  void CutUpload(const BlobId& id, absl::string_view bytes) {
    ASSERT_OK(one_->Write(id, 0).value()->Append(bytes.substr(0, bytes.size() - 1)));
  }

  const TempFolder folder_ = TempFolder::Create().value();
  std::optional<S3Settings> settings_;
  std::unique_ptr<BlobStore> one_;
  std::unique_ptr<BlobStore> other_;
  std::string got_;
};

INSTANTIATE_TEST_SUITE_P(, BlobStoreContract, testing::Values("Disk", "S3"),
                         [](const auto& info) { return info.param; });

TEST_P(BlobStoreContract, EverySizeComesBackFromEveryOffset) {
  for (const int64_t size : {int64_t{0}, int64_t{1}, 8 * kMiB, 8 * kMiB + 1, 16 * kMiB}) {
    const std::string bytes = Large(size);
    const BlobId id = IdOf(bytes);
    EXPECT_THAT(other_->Check(id), FailsWith(StatusCode::kNotFound, "never uploaded"));
    ASSERT_OK(Put(*one_, id, bytes));
    EXPECT_EQ(other_->Check(id).value(), size);
    EXPECT_EQ(other_->Received(id), 0);
    for (const int64_t offset : {int64_t{0}, size / 2 + size % 2, size}) {
      ASSERT_OK(Get(*other_, id, got_, offset));
      EXPECT_TRUE(got_ == bytes.substr(offset)) << size << " from " << offset;
    }
    EXPECT_THAT(Get(*other_, id, got_, size + 1), FailsWith(StatusCode::kOutOfRange, "outside"));
    EXPECT_TRUE(other_->Map(id).value().bytes() == bytes);
    EXPECT_THAT(other_->Check({"another", id.sha256}), FailsWith(StatusCode::kNotFound, "never uploaded"));
  }
}

TEST_P(BlobStoreContract, AnotherServerGoesOnWithACutUpload) {
  for (const int64_t back : {0, 12345}) {
    const std::string bytes = Large(17 * kMiB);
    const BlobId id = IdOf(bytes);
    CutUpload(id, bytes);
    EXPECT_THAT(other_->Check(id), FailsWith(StatusCode::kNotFound, "never uploaded"));
    const int64_t received = other_->Received(id);
    EXPECT_GE(received, 16 * kMiB);
    EXPECT_THAT(other_->Write(id, received + 1), FailsWith(StatusCode::kOutOfRange, "bytes received"));
    ASSERT_OK(Put(*other_, id, bytes, received - back));
    ASSERT_OK(Get(*one_, id, got_));
    EXPECT_TRUE(got_ == bytes);
  }
}

TEST_P(BlobStoreContract, WrongBytesLeaveNothingEvenIfAnEarlierWriterSentThem) {
  EXPECT_THAT(Put(*one_, IdOf("right"), "wrong"), FailsWith(StatusCode::kInvalidArgument, "wrong digest"));
  const std::string bytes = Large(9 * kMiB);
  CutUpload(IdOf(bytes), Large(9 * kMiB));
  EXPECT_THAT(Put(*other_, IdOf(bytes), bytes, 8 * kMiB), FailsWith(StatusCode::kInvalidArgument, "wrong digest"));
  EXPECT_THAT(Listed(), testing::IsEmpty());
}

TEST_P(BlobStoreContract, ASecondWriterCannotSlipItsBytesIntoTheFirstOnesBlob) {
  const std::string bytes = Large(17 * kMiB);
  const BlobId id = IdOf(bytes);
  const auto honest = one_->Write(id, 0).value();
  ASSERT_OK(honest->Append(bytes.substr(0, 9 * kMiB)));
  const auto second = other_->Write(id, 8 * kMiB);
  ASSERT_OK(honest->Append(bytes.substr(9 * kMiB)));
  if (second.ok()) {
    ASSERT_OK((*second)->Append(Large(9 * kMiB)));
  }
  if (const absl::Status committed = honest->Commit(); !committed.ok()) {
    EXPECT_EQ(committed.code(), StatusCode::kAborted);
    ASSERT_OK(Put(*one_, id, bytes));
  }
  ASSERT_OK(Get(*other_, id, got_));
  EXPECT_TRUE(got_ == bytes);
}

TEST_P(BlobStoreContract, ACorruptBlobNeverComesWholeAndIsThenAbsent) {
  for (const int64_t size : {int64_t{20}, 9 * kMiB}) {
    std::string bytes = Large(size);
    const BlobId id = IdOf(bytes);
    ASSERT_OK(Put(*one_, id, bytes));
    bytes[3] ^= 1;
    Overwrite(id, bytes);
    EXPECT_THAT(Get(*other_, id, got_), FailsWith(StatusCode::kDataLoss, "corrupt"));
    EXPECT_LT(std::ssize(got_), size);
    EXPECT_THAT(one_->Map(id), FailsWith(StatusCode::kNotFound, "evicted"));
  }
}

TEST_P(BlobStoreContract, AListingHasEveryBlobAndUploadUntilTheyAreRemoved) {
  std::vector<BlobId> ids;
  for (int i = 0; i < 8; ++i) {
    ids.push_back({i % 2 == 0 ? "even" : "odd", Sha256Hex(absl::StrCat(i))});
    ASSERT_OK(Put(*one_, ids.back(), absl::StrCat(i)));
  }
  const std::string large = Large(9 * kMiB);
  CutUpload(ids.emplace_back(IdOf(large)), large);
  std::set<std::string> expected;
  for (const BlobId& id : ids) expected.insert(id.project + "/" + id.sha256);
  EXPECT_EQ(Listed(), expected);
  for (const BlobId& id : ids) {
    EXPECT_OK(other_->Remove(id));
    EXPECT_OK(one_->Remove(id));
  }
  EXPECT_THAT(Listed(), testing::IsEmpty());
}

// Two servers' budgets, over one database and one store.
class SharedBudget : public BlobStoreContract {
 protected:
  void SetUp() override {
    BlobStoreContract::SetUp();
    if (HasFatalFailure()) return;
    database_ = OpenPostgresDatabase({.url = NewPostgresSchema(), .clock = [this] { return now_; }}).value();
    const Blobs::Options options{.budget_bytes = 20 * kMiB, .pin_time = absl::Minutes(1)};
    first_.emplace(*database_, *one_, options);
    second_.emplace(*database_, *other_, options);
  }

  static absl::Status Upload(Blobs& blobs, const std::string& bytes) {
    HF_ASSIGN_OR_RETURN(const auto writer, blobs.Upload(IdOf(bytes), std::ssize(bytes), 0));
    HF_RETURN_IF_ERROR(writer->Append(bytes));
    return writer->Commit();
  }

  // The store holds just what the budget counts.
  void ExpectAccounted() {
    EXPECT_OK(database_->Read([&](Transaction& tx) {
      EXPECT_THAT(tx.Texts("SELECT project || '/' || sha256 FROM blobs"), testing::UnorderedElementsAreArray(Listed()));
      EXPECT_EQ(tx.Integer("SELECT CAST(SUM(size) AS BIGINT) FROM blobs WHERE stored = 1"),
                tx.Integer("SELECT size FROM blob_total"));
      return absl::OkStatus();
    }));
  }

  absl::Time now_ = absl::FromUnixSeconds(1'800'000'000);
  std::unique_ptr<Database> database_;
  std::optional<Blobs> first_;
  std::optional<Blobs> second_;
};

INSTANTIATE_TEST_SUITE_P(, SharedBudget, testing::Values("Disk", "S3"), [](const auto& info) { return info.param; });

TEST_P(SharedBudget, AnUploadThatAnotherServerEvictsEndsWholeOrIsSentAgain) {
  const std::string slow = Large(12 * kMiB);
  const std::string rival = Large(12 * kMiB);
  auto writer = first_->Upload(IdOf(slow), std::ssize(slow), 0).value();
  ASSERT_OK(writer->Append(slow.substr(0, 9 * kMiB)));
  EXPECT_THAT(Upload(*second_, rival), FailsWith(StatusCode::kResourceExhausted, "files in use"));
  now_ += absl::Minutes(2);
  ASSERT_OK(Upload(*second_, rival));
  now_ += absl::Minutes(2);
  ASSERT_OK(writer->Append(slow.substr(9 * kMiB)));
  if (const absl::Status committed = writer->Commit(); !committed.ok()) {
    EXPECT_EQ(committed.code(), StatusCode::kAborted);
    writer.reset();
    ASSERT_OK(Upload(*first_, slow));
  }
  ASSERT_OK(Get(*other_, IdOf(slow), got_));
  EXPECT_TRUE(got_ == slow);
  ExpectAccounted();
}

TEST_P(SharedBudget, ManySmallBlobsMakeRoomForALargeOneButNoneGoesInVain) {
  for (int i = 0; i < 20; ++i) ASSERT_OK(Upload(*first_, absl::StrCat(i)));
  now_ += absl::Minutes(2);
  ASSERT_OK(Upload(*first_, "in use"));
  EXPECT_THAT(Upload(*second_, Large(20 * kMiB - 5)), FailsWith(StatusCode::kResourceExhausted, "files in use"));
  EXPECT_EQ(Listed().size(), 21);
  ASSERT_OK(Upload(*second_, Large(20 * kMiB - 6)));
  EXPECT_EQ(Listed().size(), 2);
  ExpectAccounted();
}

}  // namespace
}  // namespace hexforge
