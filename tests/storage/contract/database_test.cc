#include <atomic>
#include <thread>

#include "common/os/file.h"
#include "server/store/postgres/postgres_database.h"
#include "server/store/schema.h"
#include "server/store/sqlite_database.h"
#include "server/upkeep/tables.h"
#include "tests/storage/postgres_schema.h"
#include "tests/support/expect.h"

namespace hexforge {
namespace {

using absl::StatusCode;
using testing::ElementsAre;

constexpr absl::Duration kLong = absl::Minutes(1);

absl::Status Execute(Database& database, const std::string& sql, const Row& arguments = {}) {
  return database.Write([&](Transaction& tx) {
    tx.Run(sql, arguments);
    return absl::OkStatus();
  });
}

std::vector<Row> Select(Database& database, const std::string& sql, const Row& arguments = {}) {
  return database.ReadFor([&](Transaction& tx) { return absl::StatusOr<std::vector<Row>>(tx.Run(sql, arguments)); })
      .value();
}

int64_t Total(Database& database) { return Select(database, "SELECT size FROM blob_total").at(0).at(0).integer; }

absl::Status Increment(Transaction& tx) {
  tx.Run("UPDATE blob_total SET size = ?", {tx.Integer("SELECT size FROM blob_total") + 1});
  return absl::OkStatus();
}

// `one` and `other` are two servers on PostgreSQL, and the same one on SQLite.
class DatabaseContract : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "Sqlite") {
      one_ = other_ = OpenSqliteDatabase(folder_.path() / "db").value();
      return;
    }
    url_ = NewPostgresSchema();
    ASSERT_NE(url_, "") << "run this through tests/storage/test_contract.py";
    one_ = OpenPostgresDatabase({.url = url_ + "&application_name=one", .stall_time = kLong}).value();
    other_ = OpenPostgresDatabase({url_}).value();
  }

  const TempFolder folder_ = TempFolder::Create().value();
  std::string url_;
  std::shared_ptr<Database> one_;
  std::shared_ptr<Database> other_;
};

INSTANTIATE_TEST_SUITE_P(, DatabaseContract, testing::Values("Sqlite", "Postgres"),
                         [](const auto& info) { return info.param; });

TEST_P(DatabaseContract, ValuesComeBackAsTheyWere) {
  const std::vector<std::string> texts = {"", "é'\"\\?$1%", {"a\0b", 3}, "\xff\xfe", "\00141"};
  for (const std::string& text : texts) {
    for (const int64_t number : {INT64_MIN, int64_t{-1}, int64_t{0}, INT64_MAX}) {
      ASSERT_OK(Execute(*one_, "INSERT INTO logs VALUES (?, ?, ?)", {text, number, Value::Bytes(text)}));
      const Row row =
          Select(*other_, "SELECT step_id, until, data, NULL, '?' FROM logs WHERE step_id = ? AND until = ?",
                 {text, number})
              .at(0);
      EXPECT_EQ(row[0].bytes, text);
      EXPECT_EQ(row[0].type, Value::Type::kText);
      EXPECT_EQ(row[1].integer, number);
      EXPECT_EQ(row[2].bytes, text);
      EXPECT_EQ(row[2].type, Value::Type::kBytes);
      EXPECT_EQ(row[3].type, Value::Type::kNull);
      EXPECT_EQ(row[4].bytes, "?");
    }
  }
}

TEST_P(DatabaseContract, SumsAndTruthsAreIntegers) {
  for (const int64_t size : {int64_t{0}, int64_t{7}, int64_t{-10'000}, int64_t{100'000'000}, INT64_MAX, INT64_MIN}) {
    ASSERT_OK(Execute(*one_, "UPDATE blob_total SET size = ?", {size}));
    const Row row =
        Select(*one_, "SELECT CAST(SUM(size) AS BIGINT), COUNT(*), MAX(size) > 0, length('abc') FROM blob_total").at(0);
    EXPECT_THAT((std::vector{row[0].integer, row[1].integer, row[2].integer, row[3].integer}),
                ElementsAre(size, 1, size > 0, 3));
  }
}

TEST_P(DatabaseContract, AFailureUndoesAllAndWakesNobodyAndACommitWakesEveryServer) {
  Subscription here = one_->Subscribe("it's");
  Subscription there = other_->Subscribe("it's");
  Subscription failed = other_->Subscribe("failed");
  const auto change = [&](const std::string& topic, const std::string& sql, const absl::Status& result) {
    return one_->Write([&](Transaction& tx) {
      tx.Fail(Increment(tx));
      tx.Notify(topic);
      tx.Run(sql);
      return result;
    });
  };
  EXPECT_THAT(change("failed", "SELECT * FROM nowhere", absl::OkStatus()), FailsWith(StatusCode::kInternal, "nowhere"));
  EXPECT_THAT(change("failed", "SELECT 1", absl::AbortedError("no")), FailsWith(StatusCode::kAborted, "no"));
  EXPECT_OK(change("it's", "SELECT 1", absl::OkStatus()));
  EXPECT_TRUE(here.Wait(absl::ZeroDuration()));
  EXPECT_TRUE(there.Wait(kLong));
  EXPECT_FALSE(failed.Wait(absl::ZeroDuration()));
  EXPECT_EQ(Total(*other_), 1);
}

TEST_P(DatabaseContract, WritersAndContendersLoseNoUpdateAndRunOnce) {
  std::atomic<int> runs = 0;
  const auto body = [&](Transaction& tx) {
    ++runs;
    tx.BecomeWriter();
    return Increment(tx);
  };
  std::vector<std::jthread> threads;
  for (int i = 0; i < 8; ++i) {
    threads.emplace_back([&, i] {
      Database& database = i % 2 == 0 ? *one_ : *other_;
      for (int n = 0; n < 25; ++n) EXPECT_OK(i < 4 ? database.Write(body) : database.Contend(body));
    });
  }
  threads.clear();
  EXPECT_EQ(Total(*one_), 200);
  EXPECT_EQ(runs, 200);
}

TEST_P(DatabaseContract, AReaderKeepsItsSnapshotAndCannotWriteAndNeverWaits) {
  EXPECT_OK(one_->Read([&](Transaction& tx) {
    EXPECT_EQ(tx.Integer("SELECT size FROM blob_total"), 0);
    std::jthread([&] { EXPECT_OK(other_->Write(Increment)); }).join();
    EXPECT_EQ(tx.Integer("SELECT size FROM blob_total"), 0);
    return absl::OkStatus();
  }));
  EXPECT_FALSE(one_->Read(Increment).ok());
  EXPECT_OK(one_->Write([&](Transaction& tx) {
    tx.Fail(Increment(tx));
    std::jthread([&] { EXPECT_EQ(Total(*other_), 1); }).join();
    EXPECT_LT(absl::AbsDuration(tx.Now() - absl::Now()), kLong);
    return absl::OkStatus();
  }));
}

TEST_P(DatabaseContract, EveryTableHasTheSameColumnsAndPagesInByteOrder) {
  const std::vector<Table> tables = ListTables().value();
  for (const Table& table : tables) {
    int64_t rows = 0;
    EXPECT_OK(Pager(table).ForEach(*one_, [&](const Row&) {
      ++rows;
      return absl::OkStatus();
    }));
    EXPECT_EQ(rows, table.first_rows) << table.name;
  }
  ASSERT_OK(one_->Write([](Transaction& tx) {
    for (int i = 0; i < 300; ++i)
      tx.Run("INSERT INTO logs VALUES (?, ?, ?)", {std::string(1, "aB_"[i % 3]), i, Value::Bytes("")});
    return absl::OkStatus();
  }));
  std::string seen;
  EXPECT_OK(Pager({"logs", {"step_id", "until"}, 2}).ForEach(*one_, [&](const Row& row) {
    seen += row[0].bytes;
    return absl::OkStatus();
  }));
  EXPECT_EQ(seen, std::string(100, 'B') + std::string(100, '_') + std::string(100, 'a'));
}

class PostgresTest : public DatabaseContract {
 protected:
  void CutConnectionsOfOne() {
    Select(*other_, "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name = 'one'");
  }
};

INSTANTIATE_TEST_SUITE_P(, PostgresTest, testing::Values("Postgres"));

TEST_P(PostgresTest, AContenderSkipsTheRowThatAnotherHasLocked) {
  ASSERT_OK(Execute(*one_, "INSERT INTO shares VALUES ('p', 'first', 1), ('p', 'second', 2)"));
  const auto lock = [](Transaction& tx) {
    return tx.LockFirst("SELECT submitter FROM shares ORDER BY turn LIMIT 1", {}).value().at(0).bytes;
  };
  EXPECT_OK(one_->Contend([&](Transaction& tx) {
    EXPECT_EQ(lock(tx), "first");
    return other_->Contend([&](Transaction& inner) {
      EXPECT_EQ(lock(inner), "second");
      return absl::OkStatus();
    });
  }));
}

TEST_P(PostgresTest, LostConnectionsAreReplacedAndSubscribersLookAgain) {
  ASSERT_OK(one_->Write(Increment));
  Subscription topic = one_->Subscribe("topic");
  CutConnectionsOfOne();
  EXPECT_OK(one_->Write(Increment));
  EXPECT_TRUE(topic.Wait(kLong));
  ASSERT_OK(other_->Write([](Transaction& tx) {
    tx.Notify("topic");
    return absl::OkStatus();
  }));
  EXPECT_TRUE(topic.Wait(kLong));
  EXPECT_EQ(Total(*one_), 2);
}

TEST_P(PostgresTest, ACommitWithoutAnAnswerSaysSoAndIsNotRunAgain) {
  int runs = 0;
  const absl::Status status = one_->Write([&](Transaction& tx) {
    ++runs;
    tx.Fail(Increment(tx));
    CutConnectionsOfOne();
    return absl::OkStatus();
  });
  EXPECT_THAT(status, FailsWith(StatusCode::kUnavailable, "may or may not"));
  EXPECT_EQ(runs, 1);
  EXPECT_EQ(Total(*one_), 0);
}

TEST_P(PostgresTest, AFrozenServerLosesTheLockAndItsChanges) {
  const auto frozen = OpenPostgresDatabase({.url = url_, .stall_time = absl::Seconds(1)}).value();
  const absl::Status status = frozen->Write([&](Transaction& tx) {
    tx.Run("UPDATE blob_total SET size = 100");
    return other_->Write(Increment);
  });
  EXPECT_EQ(status.code(), StatusCode::kUnavailable);
  EXPECT_EQ(Total(*frozen), 1);
}

TEST_P(PostgresTest, ServersThatStartTogetherMigrateOnceAndALaterSchemaIsRefused) {
  const std::string url = NewPostgresSchema();
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) thread = std::jthread([&] { EXPECT_OK(OpenPostgresDatabase({url}).status()); });
  threads.clear();
  const auto database = OpenPostgresDatabase({url}).value();
  const std::vector<Row> versions = Select(*database, "SELECT version FROM schema_version");
  ASSERT_EQ(versions.size(), 1);
  EXPECT_EQ(versions[0][0].integer, LatestSchemaVersion());
  ASSERT_OK(Execute(*database, "INSERT INTO schema_version VALUES (999)"));
  EXPECT_THAT(OpenPostgresDatabase({url}), FailsWith(StatusCode::kFailedPrecondition, "version 999"));
}

TEST_P(PostgresTest, NoErrorHoldsThePassword) {
  const std::string host = url_.substr(url_.find('?'));
  for (const std::string password : {"hunter2", "hunter2%zz", "a@hunter2", "hunter2/b", "12/hunter2", "a@b/hunter2"}) {
    const absl::Status status =
        OpenPostgresDatabase({absl::StrCat("postgres://hexforge:", password, "@/postgres", host)}).status();
    EXPECT_FALSE(status.ok());
    EXPECT_THAT(std::string(status.message()), testing::Not(testing::HasSubstr("hunter2"))) << password;
  }
}

}  // namespace
}  // namespace hexforge
