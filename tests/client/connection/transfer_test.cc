#include <random>

#include "client/connection/blobs.h"
#include "client/connection/jobs.h"
#include "hexforge/v1/blob_service.pb.h"
#include "tests/client/real_server.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;
using absl::StatusCode;

constexpr int64_t kMiB = 1 << 20;

// Cuts every stream after a few messages, as a bad network would.
class CuttingChannel final : public Channel {
 public:
  explicit CuttingChannel(const ClientConfig& config) : real_(OpenChannel(config)) {}

  absl::Status Run(const Rpc& rpc) override {
    int messages = 0;
    const absl::Status cut = absl::UnavailableError("cut");
    Rpc cutting = rpc;
    if (rpc.next_request) {
      cutting.next_request = [&]() -> absl::StatusOr<bool> {
        if (++messages < 3) return rpc.next_request();
        // A cut that overtook all the data would leave nothing to resume from.
        EXPECT_TRUE(Eventually([&] { return HasMoreArrived(); }));
        return cut;
      };
    } else {
      cutting.on_response = [&] { return ++messages < 3 ? rpc.on_response() : cut; };
    }
    return real_->Run(cutting);
  }

  v1::File watched;

 private:
  bool HasMoreArrived() {
    v1::FindMissingBlobsRequest request;
    *request.add_files() = watched;
    v1::FindMissingBlobsResponse response;
    EXPECT_OK(real_->Run({.request = request, .response = response}));
    if (response.missing().empty()) return true;
    return std::exchange(arrived_, response.missing(0).received_bytes()) < response.missing(0).received_bytes();
  }

  std::unique_ptr<Channel> real_;
  int64_t arrived_ = 0;
};

class TransferTest : public RealServerTest {
 protected:
  LocalFile MakeFile(int64_t size) {
    std::string bytes(size, '\0');
    std::mt19937 random(size);
    for (int64_t i = 0; i < size; i += 997) bytes[i] = static_cast<char>(random());
    const fs::path path = Path(absl::StrCat("file-", size));
    EXPECT_OK(WriteFileAtomically(path, bytes));
    return DescribeFile(path, "file").value();
  }

  void ExpectDownloads(Connection& connection, const LocalFile& local, const Transfer& transfer = {}) {
    ASSERT_OK(DownloadFile(connection, local.file, Path("copy"), transfer));
    EXPECT_TRUE(ReadFile(Path("copy")).value() == ReadFile(local.path).value());
  }
};

TEST_F(TransferTest, FilesOfAnySizeComeBackAndGoUpOnlyOnce) {
  StartServer();
  const auto connection = Connect();
  const std::vector<LocalFile> files = {MakeFile(0), MakeFile(1), MakeFile(kMiB), MakeFile(2 * kMiB + 1), MakeFile(1)};
  ASSERT_OK(UploadFiles(*connection, files, {.streams = 3}));
  for (const LocalFile& local : files) {
    ExpectDownloads(*connection, local, {.same_machine = false});
    ExpectDownloads(*connection, local);
    EXPECT_EQ(fs::hard_link_count(Path("copy")), 1);
  }
  EXPECT_OK(UploadFiles(*connection, files, {.on_progress = [](auto&, int64_t) { ADD_FAILURE() << "sent again"; }}));
}

TEST_F(TransferTest, ATransferThatIsCutAgainAndAgainGoesOnWhereItWas) {
  StartServer();
  const LocalFile local = MakeFile(7 * kMiB + 5);
  auto channel = std::make_unique<CuttingChannel>(Config());
  channel->watched = local.file;
  Connection connection(std::move(channel), {});
  ASSERT_OK(UploadFiles(connection, {local}));
  ExpectDownloads(connection, local, {.same_machine = false});
}

TEST_F(TransferTest, ATransferOutlastsAServerThatComesBackOnAnotherPort) {
  StartServer();
  const auto connection = Connect();
  const LocalFile local = MakeFile(40 * kMiB);
  int restarts = 0;
  const auto restart_once = [&](int before) {
    return Transfer{.on_progress =
                        [&, before](const v1::File&, int64_t done) {
                          if (done < 4 * kMiB || restarts != before) return;
                          ++restarts;
                          KillServer();
                          StartServer();
                        },
                    .same_machine = false};
  };
  ASSERT_OK(UploadFiles(*connection, {local}, restart_once(0)));
  ExpectDownloads(*connection, local, restart_once(1));
  EXPECT_EQ(restarts, 2);
}

TEST_F(TransferTest, AFailedDownloadLeavesTheTargetAsItWasAndNothingBesideIt) {
  StartServer();
  const auto connection = Connect();
  const LocalFile local = MakeFile(3 * kMiB);
  ASSERT_OK(MakeFolder(Path("out")));
  ASSERT_OK(WriteFileAtomically(Path("out/copy"), "old"));
  EXPECT_EQ(DownloadFile(*connection, local.file, Path("out/copy")).code(), StatusCode::kNotFound);
  ASSERT_OK(UploadFiles(*connection, {local}));
  CorruptBlob(local.file.sha256());
  EXPECT_EQ(DownloadFile(*connection, local.file, Path("out/copy")).code(), StatusCode::kDataLoss);
  EXPECT_EQ(ReadFile(Path("out/copy")).value(), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(Path("out")), {}), 1);
}

TEST_F(TransferTest, LocalTroubleIsNotTakenForALostBlob) {
  StartServer();
  const auto connection = Connect();
  const LocalFile local = MakeFile(100);
  EXPECT_THAT(DownloadFile(*connection, local.file, Path("no/folder")),
              FailsWith(StatusCode::kFailedPrecondition, "No such file"));
  for (const int size : {100, 50}) {
    ASSERT_OK(WriteFileAtomically(local.path, std::string(size, 'x')));
    EXPECT_THAT(UploadFiles(*connection, {local}), FailsWith(StatusCode::kFailedPrecondition, "changed while"));
  }
}

TEST_F(TransferTest, AServerThatNeverAnsweredIsGivenUpOnAndNamed) {
  StartServer();
  KillServer();
  Connection connection(OpenChannel(Config()), {.first_patience = absl::Milliseconds(100)});
  EXPECT_THAT(GetJob(connection, "x"), FailsWith(StatusCode::kUnavailable, Config().address));
}

TEST_F(TransferTest, AnAnswerThatComesBeforeAnUploadEndsIsHeard) {
  StartServer();
  Connection connection(OpenChannel({.address = Config().address, .token = "wrong"}), {});
  EXPECT_EQ(GetJob(connection, "x").status().code(), StatusCode::kUnauthenticated);
  v1::UploadBlobRequest request;
  request.set_data(std::string(kMiB, 'x'));
  v1::UploadBlobResponse response;
  EXPECT_EQ(connection.Run({.request = request, .response = response, .next_request = [] { return true; }}).code(),
            StatusCode::kUnauthenticated);
}

}  // namespace
}  // namespace hexforge
