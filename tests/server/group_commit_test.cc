#include "server/store/group_commit.h"

#include <thread>

#include "tests/server/service.h"

namespace hexforge {
namespace {

using absl::StatusCode;
using GroupCommitTest = ServiceTest;

// Has many threads call `write`, each time with a new number, until it has counted up `seen` often enough.
void WriteAtOnceUntil(const std::atomic<int>& seen, absl::FunctionRef<void(int)> write) {
  constexpr int kEnough = 30;
  const absl::Time deadline = absl::Now() + absl::Minutes(1);
  std::atomic<int> number = 0;
  std::vector<std::jthread> threads(12);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      while (seen < kEnough && absl::Now() < deadline) write(++number);
    });
  }
  threads.clear();
  EXPECT_GE(seen, kEnough);
}

TEST_F(GroupCommitTest, WritesShareACommitAndEachFailsAloneAndIsAnsweredOnlyAfterIt) {
  Database& database = *core_->database;
  ASSERT_OK(database.WriteFor([](Transaction& tx) { tx.Run("CREATE TABLE numbers (seq BIGINT PRIMARY KEY)"); }));
  const auto is_committed = [&](int number) {
    const auto find = [&](Transaction& tx) -> absl::StatusOr<bool> {
      return tx.First("SELECT 1 FROM numbers WHERE seq = ?", {number}).has_value();
    };
    return database.ReadFor(find).value();
  };
  std::atomic<int> failed_in_company = 0;
  WriteAtOnceUntil(failed_in_company, [&](int number) {
    const std::string topic = absl::StrCat(number);
    Subscription woken = database.Subscribe(topic);
    const std::thread::id own_thread = std::this_thread::get_id();
    const bool sound = number % 4 < 2;
    const absl::Status status = database.Write([&](Transaction& tx) {
      tx.Run("INSERT INTO numbers VALUES (?)", {number});
      tx.Notify(topic);
      if (!sound && std::this_thread::get_id() != own_thread) ++failed_in_company;
      if (number % 4 == 2) tx.Run("INSERT INTO numbers VALUES (?)", {number});
      return number % 4 == 3 ? absl::AbortedError("refused") : absl::OkStatus();
    });
    EXPECT_EQ(status.code(), sound ? StatusCode::kOk : number % 4 == 2 ? StatusCode::kInternal : StatusCode::kAborted);
    EXPECT_EQ(is_committed(number), sound);
    EXPECT_EQ(woken.Wait(absl::ZeroDuration()), sound);
  });
}

// Fails the statement that starts with `failing`, or else its commit.
class FailingTransaction : public SharedTransaction, private Transaction {
 public:
  explicit FailingTransaction(std::string failing = "none") : Transaction(absl::Now()), failing_(std::move(failing)) {}

  absl::Status Begin() override {
    std::this_thread::yield();
    return absl::OkStatus();
  }
  absl::Status Run(Database::Body body) override {
    ++bodies;
    return body(*this);
  }
  absl::Status Execute(const std::string& sql) override {
    return sql.starts_with(failing_) ? kError : absl::OkStatus();
  }
  absl::Status Commit() override { return kError; }
  void RollBack() override { rolled_back = true; }

  int bodies = 0;
  bool rolled_back = false;

 private:
  absl::StatusOr<std::vector<Row>> Query(const std::string&, const std::vector<Value>&) override { return kError; }

  static inline const absl::Status kError = absl::UnavailableError("the disk is gone");
  const std::string failing_;
};

TEST(GroupCommitFaultTest, EveryWriteOfATransactionThatIsLostIsToldSo) {
  for (const std::string failing : {"COMMIT", "RELEASE", "ROLLBACK TO"}) {
    GroupCommit writers;
    std::atomic<int> groups = 0;
    WriteAtOnceUntil(groups, [&](int number) {
      FailingTransaction own(failing);
      const std::thread::id own_thread = std::this_thread::get_id();
      const absl::Status status = writers.Write(own, [&](Transaction&) {
        const bool refuses = number % 2 == 0 && std::this_thread::get_id() != own_thread;
        return refuses ? absl::AlreadyExistsError("by what the leader wrote") : absl::OkStatus();
      });
      EXPECT_THAT(status, FailsWith(StatusCode::kUnavailable, "disk is gone"));
      if (own.bodies > 1 && own.rolled_back == (failing != "COMMIT")) ++groups;
    });
  }
}

TEST(GroupCommitFaultTest, AWriteThatRunsOutOfPatienceNeverRuns) {
  GroupCommit writers(absl::Milliseconds(1));
  FailingTransaction first;
  FailingTransaction second;
  const auto hold_up_another = [&](Transaction&) {
    std::jthread([&] {
      EXPECT_THAT(writers.Write(second, [](Transaction&) { return absl::OkStatus(); }),
                  FailsWith(StatusCode::kUnavailable, "earlier writes"));
    }).join();
    return absl::OkStatus();
  };
  writers.Write(first, hold_up_another).IgnoreError();
  EXPECT_EQ(first.bodies + second.bodies, 1);
}

}  // namespace
}  // namespace hexforge
