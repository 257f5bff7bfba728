#include "client/cli/supervised.h"

#include "tests/support/expect.h"

namespace hexforge {
namespace {

class SupervisedTest : public testing::Test {
 protected:
  Supervised Script(const std::string& ending) { return Supervised({"sh", "-c", "echo >>\"$0\"; " + ending, starts_}); }
  int Starts() const { return static_cast<int>(ReadFile(starts_).value_or("").size()); }

  static absl::Status SuperviseUntilItGivesUp(Supervised program) {
    absl::Status status;
    Eventually([&] { return !(status = program.KeepRunning()).ok(); });
    return status;
  }

  TempFolder folder_ = TempFolder::Create().value();
  std::filesystem::path starts_ = folder_.path() / "starts";
};

TEST_F(SupervisedTest, AProgramThatKeepsFailingAtStartIsGivenUpOn) {
  EXPECT_THAT(SuperviseUntilItGivesUp(Script("exit 1")),
              FailsWith(absl::StatusCode::kInternal, "sh ended with status 1"));
  EXPECT_EQ(Starts(), 3);
}

TEST_F(SupervisedTest, WrongFlagsAreNotTriedAgain) {
  EXPECT_THAT(SuperviseUntilItGivesUp(Script("exit 2")), FailsWith(absl::StatusCode::kInvalidArgument, "at start"));
  EXPECT_EQ(Starts(), 1);
}

TEST_F(SupervisedTest, AProgramThatHasWorkedIsStartedAgainHoweverOftenItIsKilled) {
  Supervised program = Script("kill -9 $$");
  program.MarkWorking();
  EXPECT_TRUE(Eventually([&] {
    EXPECT_OK(program.KeepRunning());
    return Starts() > 6;
  }));
}

}  // namespace
}  // namespace hexforge
