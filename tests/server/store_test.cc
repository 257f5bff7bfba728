#include <fcntl.h>
#include <sys/mman.h>

#include <fstream>

#include "common/os/digest.h"
#include "server/access/tokens.h"
#include "server/store/sqlite_database.h"
#include "tests/server/service.h"

namespace hexforge {
namespace {

using absl::StatusCode;
using SqliteTest = ServiceTest;

TEST_F(SqliteTest, AnErrorUndoesTheWholeTransactionAndWakesNobody) {
  Subscription topic = core_->database->Subscribe("topic");
  const auto change_then = [&](const std::string& sql) {
    return core_->database->Write([&](Transaction& tx) {
      tx.Run("UPDATE blob_total SET size = size + 1");
      tx.Notify("topic");
      tx.Run(sql);
      return absl::OkStatus();
    });
  };
  EXPECT_THAT(change_then("SELECT * FROM nowhere"), FailsWith(StatusCode::kInternal, "nowhere"));
  EXPECT_FALSE(topic.Wait(absl::ZeroDuration()));
  EXPECT_OK(change_then("SELECT 1"));
  EXPECT_TRUE(topic.Wait(absl::ZeroDuration()));
  EXPECT_OK(core_->database->Read([](Transaction& tx) {
    EXPECT_EQ(tx.Integer("SELECT size FROM blob_total"), 1);
    EXPECT_THAT(tx.Texts("PRAGMA journal_mode"), testing::ElementsAre("wal"));
    return absl::OkStatus();
  }));
}

TEST_F(SqliteTest, ALaterReleasesSchemaIsRefused) {
  ASSERT_OK(core_->database->Write([](Transaction& tx) {
    tx.Run("PRAGMA user_version = 999");
    return absl::OkStatus();
  }));
  EXPECT_THAT(OpenSqliteDatabase(folder_.path() / "db"), FailsWith(StatusCode::kFailedPrecondition, "version 999"));
}

TEST_F(SqliteTest, ATokenIsKnownButNotStored) {
  const std::string token = NewSecret();
  ASSERT_OK(core_->database->Write([&](Transaction& tx) {
    StoreToken(tx, token, {kProject, v1::ROLE_WORKER, "lab"});
    return absl::OkStatus();
  }));
  EXPECT_EQ(Authenticate(*core_->database, token).value().name, "lab");
  EXPECT_THAT(Authenticate(*core_->database, token + "0"), FailsWith(StatusCode::kUnauthenticated, "token"));
  core_.reset();
  EXPECT_THAT(ReadFile(folder_.path() / "db").value(), testing::Not(testing::HasSubstr(token)));
}

class BlobsTest : public ServiceTest {
 protected:
  absl::StatusOr<std::string> Download(const v1::File& file, int64_t offset = 0) {
    std::string bytes;
    HF_RETURN_IF_ERROR(core_->blobs.Download({kProject, file.sha256()}, offset, [&](absl::string_view piece) {
      absl::StrAppend(&bytes, piece);
      return absl::OkStatus();
    }));
    return bytes;
  }

  std::vector<v1::MissingBlob> Missing(const std::string& bytes) {
    Files files;
    files.Add()->set_sha256(Sha256Hex(bytes));
    files[0].set_size_bytes(std::ssize(bytes));
    return core_->blobs.FindMissing(kProject, files).value();
  }

  void UseBudget(int64_t bytes) {
    options_.blobs = {.budget_bytes = bytes, .pin_time = absl::Seconds(10)};
    Restart();
  }
};

TEST_F(BlobsTest, ACutUploadGoesOnWhereItStoppedEvenAfterARestart) {
  const BlobId id{kProject, Sha256Hex("hello world")};
  {
    ASSERT_OK_AND_ASSIGN(const auto writer, core_->blobs.Upload(id, 11, 0));
    ASSERT_OK(writer->Append("hello"));
    EXPECT_THAT(core_->blobs.Upload(id, 11, 0), FailsWith(StatusCode::kAborted, "another stream"));
    EXPECT_THAT(writer->Commit(), FailsWith(StatusCode::kAborted, "5 of 11"));
  }
  Restart();
  EXPECT_EQ(Missing("hello world").at(0).received_bytes(), 5);
  EXPECT_THAT(core_->blobs.Upload(id, 11, 6), FailsWith(StatusCode::kOutOfRange, "5 bytes received"));
  ASSERT_OK_AND_ASSIGN(const auto writer, core_->blobs.Upload(id, 11, 5));
  ASSERT_OK(writer->Append(" world"));
  ASSERT_OK(writer->Commit());
  EXPECT_THAT(Missing("hello world"), testing::IsEmpty());
}

TEST_F(BlobsTest, BytesWithAnotherDigestOrSizeAreDroppedAndGiveTheirRoomBack) {
  UseBudget(5);
  const BlobId id{kProject, Sha256Hex("right")};
  ASSERT_OK_AND_ASSIGN(auto writer, core_->blobs.Upload(id, 5, 0));
  ASSERT_OK(writer->Append("wrong"));
  EXPECT_THAT(writer->Commit(), FailsWith(StatusCode::kInvalidArgument, "wrong digest"));
  ASSERT_OK_AND_ASSIGN(writer, core_->blobs.Upload(id, 5, 0));
  EXPECT_THAT(writer->Append("right and more"), FailsWith(StatusCode::kInvalidArgument, "wrong size"));
  EXPECT_EQ(Missing("right").at(0).received_bytes(), 0);
  EXPECT_TRUE(IsStored(Upload("other", "other")));
  EXPECT_THAT(core_->blobs.Upload({kProject, "../../db"}, 1, 0), FailsWith(StatusCode::kInvalidArgument, "SHA-256"));
}

TEST_F(BlobsTest, ADownloadStartsAtAnyOffset) {
  const std::string bytes = RandomHex(1'300'000);
  const v1::File file = Upload("a", bytes);
  for (const int64_t offset : {0, 1, 1 << 20, 2'599'999, 2'600'000}) {
    EXPECT_TRUE(Download(file, offset).value() == bytes.substr(offset)) << offset;
  }
  EXPECT_THAT(Download(file, 2'600'001), FailsWith(StatusCode::kOutOfRange, "outside"));
  EXPECT_EQ(Download(Upload("empty", "")).value(), "");
}

TEST_F(BlobsTest, ACorruptBlobIsNeverServed) {
  const v1::File file = Upload("a", "precious");
  std::ofstream(BlobPath(file)) << "precio0s";
  EXPECT_THAT(Download(file), FailsWith(StatusCode::kDataLoss, "corrupt"));
  EXPECT_THAT(Download(file), FailsWith(StatusCode::kNotFound, "evicted"));
  EXPECT_EQ(Download(Upload("a", "precious")).value(), "precious");
}

TEST_F(BlobsTest, PreflightNeverReadsABitThatFlippedWithoutATrace) {
  const v1::File file = Upload("a", "precious");
  const Fd opened = OpenFile(BlobPath(file), O_RDWR).value();
  auto* const bytes = static_cast<volatile char*>(mmap(nullptr, 8, PROT_WRITE, MAP_SHARED, opened.get(), 0));
  // Only the first write to a mapped page changes the file's times.
  bytes[0] = 'p';
  ASSERT_OK(core_->store->Check({kProject, file.sha256()}));
  bytes[0] = 'q';
  EXPECT_THAT(core_->store->Map({kProject, file.sha256()}), FailsWith(StatusCode::kDataLoss, "corrupt"));
  munmap(const_cast<char*>(bytes), 8);
}

TEST_F(BlobsTest, AnotherProjectCannotReadABlob) {
  const v1::File file = Upload("a", "private");
  EXPECT_THAT(core_->store->Check({"other", file.sha256()}), FailsWith(StatusCode::kNotFound, "never uploaded"));
}

TEST_F(BlobsTest, TheLeastRecentlyUsedIsEvicted) {
  UseBudget(8);
  const v1::File first = Upload("a", "aaaa");
  Pass(absl::Seconds(1));
  const v1::File second = Upload("b", "bbbb");
  Pass(absl::Seconds(1));
  ASSERT_OK(Download(first));
  EXPECT_THAT(core_->blobs.Upload({kProject, Sha256Hex("cccc")}, 4, 0),
              FailsWith(StatusCode::kResourceExhausted, "files in use"));
  Pass(absl::Seconds(11));
  EXPECT_TRUE(IsStored(Upload("c", "cccc")));
  EXPECT_TRUE(IsStored(first));
  EXPECT_FALSE(IsStored(second));
  EXPECT_THAT(core_->blobs.Upload({kProject, Sha256Hex("")}, 9, 0),
              FailsWith(StatusCode::kResourceExhausted, "smaller"));
}

TEST_F(BlobsTest, AUseThatIsTooSoonToBeRecordedStillGivesTheWholePinTime) {
  options_.blobs = {.budget_bytes = 4, .pin_time = absl::Seconds(160)};
  Restart();
  const v1::File file = Upload("a", "aaaa");
  now_seconds_ += 9;
  ASSERT_OK(Download(file));
  now_seconds_ += 160;
  EXPECT_THAT(core_->blobs.Upload({kProject, Sha256Hex("b")}, 1, 0),
              FailsWith(StatusCode::kResourceExhausted, "files in use"));
  now_seconds_ += 2;
  EXPECT_TRUE(IsStored(Upload("b", "b")));
}

TEST_F(BlobsTest, ALiveJobsInputIsSparedUntilThePinTimeAfterItsEnd) {
  UseBudget(std::ssize(TinyModel(0)));
  const v1::Job job = Submit(Request());
  const auto upload = [&] { return core_->blobs.Upload({kProject, Sha256Hex("x")}, 1, 0).status(); };
  Pass(absl::Minutes(1));
  EXPECT_THAT(upload(), FailsWith(StatusCode::kResourceExhausted, "files in use"));
  ASSERT_OK(core_->jobs.Cancel(kProject, job.id()));
  EXPECT_THAT(upload(), FailsWith(StatusCode::kResourceExhausted, "files in use"));
  Pass(absl::Seconds(11));
  EXPECT_OK(upload());
}

}  // namespace
}  // namespace hexforge
