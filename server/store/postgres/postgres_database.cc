#include "server/store/postgres/postgres_database.h"

#include <set>

#include "absl/cleanup/cleanup.h"
#include "common/os/status.h"
#include "server/store/group_commit.h"
#include "server/store/postgres/connection.h"
#include "server/store/postgres/listener.h"
#include "server/store/schema.h"

namespace hexforge {
namespace {

// Advisory locks, under the key "hxfg". A writer holds the first alone. Contenders share it, and take the second to
// write. At READ COMMITTED, each statement sees all that earlier holders wrote, so no transaction is ever run again.
constexpr char kLockAsWriter[] = "SELECT pg_advisory_xact_lock(1752721007, 1); ";
constexpr char kLockAsContender[] = "SELECT pg_advisory_xact_lock_shared(1752721007, 1); ";
constexpr char kLockAmongContenders[] = "SELECT pg_advisory_xact_lock(1752721007, 2); ";
constexpr char kBeginReading[] = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; ";
constexpr char kSelectNow[] = "SELECT (date_part('epoch', clock_timestamp()) * 1000000)::bigint";

// Lets so many threads in at a time. Thread-safe.
class ThreadLimit {
 public:
  explicit ThreadLimit(int places) : free_(places) {}

  absl::Status Pass(absl::FunctionRef<absl::Status()> inside) {
    const absl::Condition has_place(+[](int* free) { return *free > 0; }, &free_);
    const bool entered = mutex_.LockWhenWithTimeout(has_place, absl::Minutes(1));
    if (entered) --free_;
    mutex_.Unlock();
    if (!entered) return absl::UnavailableError("database: no connection came free within a minute");
    const absl::Cleanup leave = [this] {
      const absl::MutexLock lock(&mutex_);
      ++free_;
    };
    return inside();
  }

 private:
  absl::Mutex mutex_;
  int free_;
};

class PostgresTransaction : public Transaction {
 public:
  PostgresTransaction(PostgresConnection& connection, absl::Time now, bool contending)
      : Transaction(now), connection_(connection), contending_(contending) {}

  std::optional<Row> LockFirst(const std::string& sql, const std::vector<Value>& arguments) override {
    return First(sql + " FOR UPDATE SKIP LOCKED", arguments);
  }
  void BecomeWriter() override {
    if (std::exchange(contending_, false) && status().ok()) Fail(connection_.RunScript(kLockAmongContenders).status());
  }

 private:
  absl::StatusOr<std::vector<Row>> Query(const std::string& sql, const std::vector<Value>& arguments) override {
    return connection_.Run(sql, arguments);
  }

  PostgresConnection& connection_;
  bool contending_;
};

std::string BeginLocked(const PostgresOptions& options, const char* lock) {
  return absl::StrCat("BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = ",
                      absl::ToInt64Milliseconds(options.stall_time), "; ", lock);
}

// A failure closes the connection, which rolls all of it back.
absl::Status Migrate(const PostgresOptions& options) {
  HF_ASSIGN_OR_RETURN(const std::unique_ptr<PostgresConnection> connection, PostgresConnection::Open(options.url));
  HF_ASSIGN_OR_RETURN(const int64_t version,
                      connection->RunScript(BeginLocked(options, kLockAsWriter) +
                                            "CREATE TABLE IF NOT EXISTS schema_version (version BIGINT NOT NULL); "
                                            "SELECT MAX(version) FROM schema_version"));
  HF_ASSIGN_OR_RETURN(const std::vector<std::string> scripts, MigrationsAfter(version, Dialect::kPostgres));
  if (scripts.empty()) return absl::OkStatus();
  for (const std::string& script : scripts) HF_RETURN_IF_ERROR(connection->RunScript(script).status());
  return connection->RunScript(absl::StrCat("INSERT INTO schema_version VALUES (", LatestSchemaVersion(), "); COMMIT"))
      .status();
}

class PostgresDatabase : public Database {
 public:
  explicit PostgresDatabase(PostgresOptions options)
      : options_(std::move(options)), contenders_((options_.connections - 1) / 2), readers_(options_.connections / 2) {}

  absl::Status Listen() { return listener_.Start(); }

  absl::Status Write(Body body) override {
    Session session(*this, BeginLocked(options_, kLockAsWriter), /*contending=*/false);
    return writers_.Write(session, body);
  }
  absl::Status Contend(Body body) override {
    return contenders_.Pass(
        [&] { return Session(*this, BeginLocked(options_, kLockAsContender), true).RunAlone(body); });
  }
  absl::Status Read(Body body) override {
    return readers_.Pass([&] { return Session(*this, kBeginReading, false).RunAlone(body); });
  }
  Subscription Subscribe(const std::string& topic) override { return {wakeups_, topic}; }

 private:
  std::unique_ptr<PostgresConnection> TakeKept() {
    const absl::MutexLock lock(&mutex_);
    if (kept_.empty()) return nullptr;
    std::unique_ptr<PostgresConnection> connection = std::move(kept_.back());
    kept_.pop_back();
    return connection;
  }

  // Holds a connection from its beginning to its end.
  class Session : public SharedTransaction {
   public:
    Session(PostgresDatabase& database, std::string begin, bool contending)
        : database_(database), begin_(std::move(begin)), contending_(contending) {}

    // A kept connection may have died since its last use. Nothing has been done yet, so another is tried.
    absl::Status Begin() override {
      const PostgresOptions& options = database_.options_;
      connection_ = database_.TakeKept();
      absl::StatusOr<int64_t> micros;
      if (connection_ != nullptr) micros = connection_->RunScript(begin_ + kSelectNow);
      if (!micros.ok()) {
        connection_.reset();
        HF_ASSIGN_OR_RETURN(std::unique_ptr<PostgresConnection> fresh, PostgresConnection::Open(options.url));
        HF_ASSIGN_OR_RETURN(micros, fresh->RunScript(begin_ + kSelectNow));
        connection_ = std::move(fresh);
      }
      now_ = options.clock ? options.clock() : absl::FromUnixMicros(*micros);
      return absl::OkStatus();
    }

    absl::Status Run(Body body) override {
      return Note(PostgresTransaction(*connection_, now_, contending_).RunBody(body, topics_));
    }

    absl::Status Execute(const std::string& sql) override { return Note(connection_->RunScript(sql).status()); }

    absl::Status Commit() override {
      const absl::Status committed = Execute(database_.listener_.NotifyScript(topics_) + "COMMIT");
      for (const std::string& topic : topics_) database_.wakeups_.Notify(topic);
      End();
      return Annotate(committed, "the change may or may not have been made");
    }

    void RollBack() override {
      Execute("ROLLBACK").IgnoreError();
      End();
    }

   private:
    absl::Status Note(absl::Status status) {
      // After a failover, a connection that works may be to a standby.
      suspect_ = suspect_ || absl::IsUnavailable(status);
      return status;
    }

    void End() {
      if (suspect_ || !connection_->IsIdle()) return connection_.reset();
      const absl::MutexLock lock(&database_.mutex_);
      database_.kept_.push_back(std::move(connection_));
    }

    PostgresDatabase& database_;
    const std::string begin_;
    const bool contending_;
    std::unique_ptr<PostgresConnection> connection_;
    absl::Time now_;
    std::set<std::string> topics_;
    bool suspect_ = false;
  };

  const PostgresOptions options_;
  // Each kind has its share of the connections, so that those who wait for the lock cannot starve readers.
  GroupCommit writers_{absl::Minutes(1)};
  ThreadLimit contenders_;
  ThreadLimit readers_;
  absl::Mutex mutex_;
  std::vector<std::unique_ptr<PostgresConnection>> kept_ ABSL_GUARDED_BY(mutex_);
  Wakeups wakeups_;
  PostgresListener listener_{options_.url, wakeups_};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> OpenPostgresDatabase(const PostgresOptions& options) {
  HF_RETURN_IF_ERROR(Annotate(Migrate(options), "cannot open PostgreSQL"));
  auto database = std::make_unique<PostgresDatabase>(options);
  HF_RETURN_IF_ERROR(database->Listen());
  return database;
}

void ResumePostgresCounters(Transaction& tx) {
  for (const Row& counter : tx.Run("SELECT table_name::text, column_name::text FROM information_schema.columns "
                                   "WHERE table_schema = current_schema() AND is_identity = 'YES'")) {
    tx.Run(absl::StrCat("SELECT setval(pg_get_serial_sequence(?, ?), MAX(", counter[1].bytes, ")) FROM ",
                        counter[0].bytes),
           counter);
  }
}

}  // namespace hexforge
