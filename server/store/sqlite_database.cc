#include "server/store/sqlite_database.h"

#include <sqlite3.h>

#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "common/os/status.h"
#include "server/store/group_commit.h"
#include "server/store/schema.h"

namespace hexforge {
namespace {

// Not thread-safe.
class Connection {
 public:
  static absl::StatusOr<std::unique_ptr<Connection>> Open(const std::filesystem::path& file) {
    // Counting its memory would have every connection take one lock for each allocation.
    [[maybe_unused]] static const int configured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    auto connection = std::make_unique<Connection>();
    const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(file.c_str(), &connection->handle_, flags, nullptr) != SQLITE_OK) return connection->Error();
    sqlite3_busy_timeout(connection->handle_, 10'000);
    HF_RETURN_IF_ERROR(connection->RunScript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"));
    return connection;
  }

  ~Connection() {
    for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
    sqlite3_close(handle_);
  }

  absl::Status RunScript(const std::string& sql) {
    return sqlite3_exec(handle_, sql.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK ? absl::OkStatus() : Error();
  }

  absl::StatusOr<std::vector<Row>> Run(const std::string& sql, const std::vector<Value>& arguments = {}) {
    sqlite3_stmt*& statement = statements_[sql];
    if (statement == nullptr &&
        sqlite3_prepare_v3(handle_, sql.c_str(), -1, SQLITE_PREPARE_PERSISTENT, &statement, nullptr) != SQLITE_OK) {
      return Error();
    }
    const absl::Cleanup reset = [&] {
      sqlite3_reset(statement);
      sqlite3_clear_bindings(statement);
    };
    for (int i = 0; i < std::ssize(arguments); ++i) {
      if (Bind(statement, i + 1, arguments[i]) != SQLITE_OK) return Error();
    }
    std::vector<Row> rows;
    int result = SQLITE_OK;
    while ((result = sqlite3_step(statement)) == SQLITE_ROW) {
      Row& row = rows.emplace_back();
      for (int i = 0; i < sqlite3_column_count(statement); ++i) row.push_back(Column(statement, i));
    }
    if (result != SQLITE_DONE) return Error();
    return rows;
  }

 private:
  static int Bind(sqlite3_stmt* statement, int index, const Value& value) {
    switch (value.type) {
      case Value::Type::kInteger:
        return sqlite3_bind_int64(statement, index, value.integer);
      case Value::Type::kText:
        return sqlite3_bind_text64(statement, index, value.bytes.data(), value.bytes.size(), SQLITE_STATIC,
                                   SQLITE_UTF8);
      case Value::Type::kBytes:
        return sqlite3_bind_blob64(statement, index, value.bytes.data(), value.bytes.size(), SQLITE_STATIC);
      default:
        return sqlite3_bind_null(statement, index);
    }
  }

  static Value Column(sqlite3_stmt* statement, int index) {
    const int type = sqlite3_column_type(statement, index);
    if (type == SQLITE_NULL) return {};
    if (type == SQLITE_INTEGER) return sqlite3_column_int64(statement, index);
    const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement, index));
    const absl::string_view view(bytes, sqlite3_column_bytes(statement, index));
    return type == SQLITE_TEXT ? Value(std::string(view)) : Value::Bytes(view);
  }

  absl::Status Error() const {
    const std::string message = absl::StrCat("database: ", sqlite3_errmsg(handle_));
    switch (sqlite3_errcode(handle_)) {
      case SQLITE_FULL:
        return absl::ResourceExhaustedError(message);
      case SQLITE_BUSY:
      case SQLITE_IOERR:
        return absl::UnavailableError(message);
      default:
        return absl::InternalError(message);
    }
  }

  sqlite3* handle_ = nullptr;
  absl::flat_hash_map<std::string, sqlite3_stmt*> statements_;
};

class SqliteTransaction : public Transaction {
 public:
  SqliteTransaction(Connection& connection, absl::Time now) : Transaction(now), connection_(connection) {}

 private:
  absl::StatusOr<std::vector<Row>> Query(const std::string& sql, const std::vector<Value>& arguments) override {
    return connection_.Run(sql, arguments);
  }

  Connection& connection_;
};

class Session : public SharedTransaction {
 public:
  Session(Connection& connection, const char* begin, const std::function<absl::Time()>& clock, Wakeups& wakeups)
      : connection_(connection), begin_(begin), clock_(clock), wakeups_(wakeups) {}

  absl::Status Begin() override { return Execute(begin_); }
  absl::Status Run(Database::Body body) override {
    return SqliteTransaction(connection_, clock_()).RunBody(body, topics_);
  }
  absl::Status Execute(const std::string& sql) override { return connection_.Run(sql).status(); }
  // SQLite rolls back by itself after some errors, and then refuses this.
  void RollBack() override { Execute("ROLLBACK").IgnoreError(); }

  absl::Status Commit() override {
    if (absl::Status committed = Execute("COMMIT"); !committed.ok()) {
      RollBack();
      return committed;
    }
    for (const std::string& topic : topics_) wakeups_.Notify(topic);
    return absl::OkStatus();
  }

 private:
  Connection& connection_;
  const char* const begin_;
  const std::function<absl::Time()>& clock_;
  Wakeups& wakeups_;
  std::set<std::string> topics_;
};

class SqliteDatabase : public Database {
 public:
  SqliteDatabase(std::filesystem::path file, std::unique_ptr<Connection> writer, std::function<absl::Time()> clock)
      : file_(std::move(file)), clock_(std::move(clock)), writer_(std::move(writer)) {}

  absl::Status Migrate() {
    return Write([&](Transaction& tx) {
      const int64_t version = tx.Integer("PRAGMA user_version");
      HF_RETURN_IF_ERROR(tx.status());
      HF_ASSIGN_OR_RETURN(const std::vector<std::string> scripts, MigrationsAfter(version, Dialect::kSqlite));
      if (scripts.empty()) return absl::OkStatus();
      for (const std::string& script : scripts) HF_RETURN_IF_ERROR(writer_->RunScript(script));
      return writer_->RunScript(absl::StrCat("PRAGMA user_version = ", LatestSchemaVersion()));
    });
  }

  absl::Status Write(Body body) override {
    Session writes(*writer_, "BEGIN IMMEDIATE", clock_, wakeups_);
    return writers_.Write(writes, body);
  }

  absl::Status Read(Body body) override {
    HF_ASSIGN_OR_RETURN(std::unique_ptr<Connection> reader, TakeReader());
    absl::Status status = Session(*reader, "BEGIN", clock_, wakeups_).RunAlone(body);
    constexpr size_t kKeptReaders = 32;
    const absl::MutexLock lock(&readers_mutex_);
    if (readers_.size() < kKeptReaders) readers_.push_back(std::move(reader));
    return status;
  }

  Subscription Subscribe(const std::string& topic) override { return {wakeups_, topic}; }

 private:
  absl::StatusOr<std::unique_ptr<Connection>> TakeReader() {
    if (const absl::MutexLock lock(&readers_mutex_); !readers_.empty()) {
      std::unique_ptr<Connection> reader = std::move(readers_.back());
      readers_.pop_back();
      return reader;
    }
    HF_ASSIGN_OR_RETURN(std::unique_ptr<Connection> reader, Connection::Open(file_));
    HF_RETURN_IF_ERROR(reader->RunScript("PRAGMA query_only = ON"));
    return reader;
  }

  const std::filesystem::path file_;
  const std::function<absl::Time()> clock_;
  Wakeups wakeups_;
  GroupCommit writers_;
  // Used by one of `writers_` at a time.
  const std::unique_ptr<Connection> writer_;
  absl::Mutex readers_mutex_;
  std::vector<std::unique_ptr<Connection>> readers_ ABSL_GUARDED_BY(readers_mutex_);
};

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> OpenSqliteDatabase(const std::filesystem::path& file,
                                                             std::function<absl::Time()> clock) {
  absl::StatusOr<std::unique_ptr<Connection>> writer = Connection::Open(file);
  HF_RETURN_IF_ERROR(Annotate(writer.status(), file.string()));
  // What a savepoint would undo is otherwise written to a temporary file.
  HF_RETURN_IF_ERROR((*writer)->RunScript("PRAGMA temp_store = MEMORY"));
  auto database = std::make_unique<SqliteDatabase>(file, *std::move(writer), std::move(clock));
  HF_RETURN_IF_ERROR(Annotate(database->Migrate(), file.string()));
  return database;
}

}  // namespace hexforge
