#include "client/lease/kept_inputs.h"

#include <fstream>

#include "client/connection/blobs.h"
#include "tests/client/real_server.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

class KeptInputsTest : public RealServerTest {
 protected:
  static constexpr int kBytes = 5000;

  void SetUp() override {
    StartServer();
    connection_ = Connect();
    ASSERT_OK(MakeFolder(Path("kept")));
    inputs_.emplace(*connection_, Path("kept"), 2 * kBytes);
  }

  // A new link to a file that is full of `letter`.
  fs::path Place(char letter, const std::string& project = "ours") {
    EXPECT_OK(WriteFileAtomically(Path("source"), std::string(kBytes, letter)));
    const LocalFile local = DescribeFile(Path("source"), "source").value();
    EXPECT_OK(UploadFiles(*connection_, {local}));
    const fs::path target = Path(absl::StrCat("attempt/", ++placed_));
    v1::Lease lease;
    lease.set_project(project);
    EXPECT_OK(inputs_->Place(lease, local.file, target, {}));
    return target;
  }

  std::unique_ptr<Connection> connection_;
  std::optional<KeptInputs> inputs_;
  int placed_ = 0;
};

TEST_F(KeptInputsTest, TheLeastRecentlyUsedGoesAndItsLinksStay) {
  const fs::path a = Place('a');
  const fs::path b = Place('b');
  Place('a');
  Place('c');
  EXPECT_TRUE(fs::equivalent(Place('a'), a));
  EXPECT_FALSE(fs::equivalent(Place('b'), b));
  EXPECT_EQ(ReadFile(b).value(), std::string(kBytes, 'b'));
}

TEST_F(KeptInputsTest, AKeptOutputIsNotDownloaded) {
  ASSERT_OK(WriteFileAtomically(Path("output"), std::string(kBytes, 'a')));
  v1::Lease lease;
  lease.set_project("ours");
  const LocalFile output = DescribeFile(Path("output"), "output").value();
  inputs_->Keep(lease, output.file.sha256(), output);
  EXPECT_TRUE(fs::equivalent(Place('a'), Path("output")));
}

TEST_F(KeptInputsTest, AFileIsRecalledByItsNameInItsProjectWhileItIsAsItWas) {
  ASSERT_OK(WriteFileAtomically(Path("output"), "lowered"));
  v1::Lease ours;
  v1::Lease theirs;
  ours.set_project("ours");
  theirs.set_project("theirs");
  inputs_->Keep(ours, "a name", DescribeFile(Path("output"), "output").value());
  EXPECT_FALSE(inputs_->Recall(theirs, "a name", Path("first"), {}));
  EXPECT_FALSE(inputs_->Recall(ours, "another", Path("first"), {}));
  ASSERT_TRUE(inputs_->Recall(ours, "a name", Path("first"), {}));
  EXPECT_EQ(ReadFile(Path("first")).value(), "lowered");
  fs::permissions(Path("first"), fs::perms::owner_all);
  std::fstream(Path("first")).put('t');
  EXPECT_FALSE(inputs_->Recall(ours, "a name", Path("second"), {}));
}

TEST_F(KeptInputsTest, ALaterFileTakesTheNameOfAnEarlierOne) {
  for (const char* content : {"earlier", "later"}) {
    ASSERT_OK(WriteFileAtomically(Path("output"), content));
    inputs_->Keep({}, "a name", DescribeFile(Path("output"), "output").value());
  }
  ASSERT_TRUE(inputs_->Recall({}, "a name", Path("first"), {}));
  EXPECT_EQ(ReadFile(Path("first")).value(), "later");
}

TEST_F(KeptInputsTest, ALargeInputIsTheServersOwnFileUnlessABitOfThatHasFlipped) {
  ASSERT_OK(WriteFileAtomically(Path("source"), std::string(2 << 20, 'a')));
  const LocalFile local = DescribeFile(Path("source"), "source").value();
  ASSERT_OK(UploadFiles(*connection_, {local}));
  const fs::path stored = Path("data/blobs/default") / local.file.sha256().substr(0, 2) / local.file.sha256();
  ASSERT_OK(inputs_->Place({}, local.file, Path("first"), {}));
  EXPECT_TRUE(fs::equivalent(Path("first"), stored));

  const fs::file_time_type written = fs::last_write_time(stored);
  fs::permissions(stored, fs::perms::owner_all);
  std::fstream(stored).put('a' ^ 1);
  fs::last_write_time(stored, written);
  EXPECT_TRUE(absl::IsDataLoss(DownloadFile(*connection_, local.file, Path("copy"))));
  ASSERT_OK(UploadFiles(*connection_, {local}));
  const fs::file_time_type written_again = fs::last_write_time(stored);
  std::fstream(stored).put('a' ^ 1);
  fs::last_write_time(stored, written_again);
  EXPECT_TRUE(absl::IsDataLoss(inputs_->Place({}, local.file, Path("second"), {})));
  EXPECT_FALSE(fs::exists(Path("copy")) || fs::exists(Path("second")));
}

TEST_F(KeptInputsTest, ProjectsShareNoFile) {
  const fs::path ours = Place('a');
  EXPECT_FALSE(fs::equivalent(Place('a', "theirs"), ours));
  EXPECT_TRUE(fs::equivalent(Place('a'), ours));
}

TEST_F(KeptInputsTest, AnInputIsReadOnlyAndIsFetchedAgainIfAStepWroteToIt) {
  const fs::path first = Place('a');
  EXPECT_EQ(fs::status(first).permissions(), static_cast<fs::perms>(0400));
  fs::permissions(first, fs::perms::owner_all);
  std::ofstream(first) << std::string(kBytes, 'z');
  EXPECT_EQ(ReadFile(Place('a')).value(), std::string(kBytes, 'a'));
}

TEST_F(KeptInputsTest, AFlippedBitIsFoundThoughTheSizeAndTheTimeAreTheSame) {
  const fs::path first = Place('a');
  const fs::file_time_type written = fs::last_write_time(first);
  fs::permissions(first, fs::perms::owner_all);
  std::fstream(first).seekp(kBytes / 2).put('a' ^ 1);
  fs::last_write_time(first, written);
  const fs::path second = Place('a');
  EXPECT_TRUE(ReadFile(second).value() == std::string(kBytes, 'a'));
  EXPECT_TRUE(fs::equivalent(Place('a'), second));
}

TEST_F(KeptInputsTest, AnOutputThatChangedBeforeItWasKeptIsNotUsed) {
  ASSERT_OK(WriteFileAtomically(Path("output"), std::string(kBytes, 'a')));
  const LocalFile output = DescribeFile(Path("output"), "output").value();
  std::fstream(Path("output")).put('b');
  v1::Lease lease;
  lease.set_project("ours");
  inputs_->Keep(lease, output.file.sha256(), output);
  EXPECT_TRUE(ReadFile(Place('a')).value() == std::string(kBytes, 'a'));
}

}  // namespace
}  // namespace hexforge
