// The seam in front of the database, which is the service's only truth.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "google/protobuf/message_lite.h"
#include "server/store/wakeups.h"

namespace hexforge {

// A statement's argument, or a column of a row.
struct Value {
  enum class Type { kNull, kInteger, kText, kBytes };

  Value() = default;
  template <typename Number>
    requires std::integral<Number> || std::is_enum_v<Number>
  Value(Number number) : type(Type::kInteger), integer(static_cast<int64_t>(number)) {}
  Value(absl::Time time) : Value(absl::ToUnixMicros(time)) {}
  Value(std::string text) : type(Type::kText), bytes(std::move(text)) {}
  Value(const google::protobuf::MessageLite& message) : type(Type::kBytes), bytes(message.SerializeAsString()) {}
  static Value Bytes(absl::string_view bytes) {
    Value value{std::string(bytes)};
    value.type = Type::kBytes;
    return value;
  }
  // NULL unless `present`.
  static Value If(bool present, Value value) { return present ? std::move(value) : Value(); }

  bool is_null() const { return type == Type::kNull; }
  absl::Time time() const { return absl::FromUnixMicros(integer); }

  Type type = Type::kNull;
  int64_t integer = 0;
  std::string bytes;
};

using Row = std::vector<Value>;

// The first error sticks: later statements do nothing and give no rows, and the transaction is rolled back with that
// error. So only code with an effect outside the database needs to look at `status()`.
class Transaction {
 public:
  explicit Transaction(absl::Time now) : now_(now) {}
  virtual ~Transaction() = default;

  // One statement, in SQL that SQLite and PostgreSQL share, with a `?` for each argument. A sum is read as
  // `CAST(SUM(x) AS BIGINT)`: PostgreSQL gives it a type of its own.
  std::vector<Row> Run(const std::string& sql, const std::vector<Value>& arguments = {});
  // The database's clock, which stands still during a transaction.
  absl::Time Now() const { return now_; }
  // Wakes the topic's subscribers once this commits.
  void Notify(const std::string& topic) { topics_.insert(topic); }

  // These two are for the body of Database::Contend. The first locks the row that a SELECT with LIMIT 1 gives, and
  // skips those that other contenders have locked. The second waits until this is the only transaction that writes.
  virtual std::optional<Row> LockFirst(const std::string& sql, const std::vector<Value>& arguments) {
    return First(sql, arguments);
  }
  virtual void BecomeWriter() {}

  std::optional<Row> First(const std::string& sql, const std::vector<Value>& arguments = {});
  // The first column of the first row, or 0.
  int64_t Integer(const std::string& sql, const std::vector<Value>& arguments = {});
  // The first column of every row.
  std::vector<std::string> Texts(const std::string& sql, const std::vector<Value>& arguments = {});

  template <typename Message>
  Message Parse(const Value& value) {
    Message message;
    if (!message.ParseFromString(value.bytes)) Fail(absl::DataLossError("a record in the database is corrupt"));
    return message;
  }
  // The message in the first column of every row.
  template <typename Message>
  std::vector<Message> Records(const std::string& sql, const std::vector<Value>& arguments = {}) {
    std::vector<Message> messages;
    for (const Row& row : Run(sql, arguments)) messages.push_back(Parse<Message>(row[0]));
    return messages;
  }
  template <typename Message>
  std::optional<Message> Record(const std::string& sql, const std::vector<Value>& arguments = {}) {
    const std::optional<Row> row = First(sql, arguments);
    return row ? std::optional(Parse<Message>((*row)[0])) : std::nullopt;
  }

  // For a row that another has named: fails the transaction if it is not there. `what` is like "the step 3f".
  template <typename Message>
  Message Required(const std::string& what, const std::string& sql, const std::vector<Value>& arguments) {
    std::optional<Message> found = Record<Message>(sql, arguments);
    if (!found) Fail(absl::DataLossError("the database lacks " + what));
    return std::move(found).value_or(Message());
  }

  void Fail(const absl::Status& error) { status_.Update(error); }
  const absl::Status& status() const { return status_; }

  // For a database: runs a body, and adds the topics that it notified to `topics` if it succeeds.
  absl::Status RunBody(absl::FunctionRef<absl::Status(Transaction&)> body, std::set<std::string>& topics);

 private:
  virtual absl::StatusOr<std::vector<Row>> Query(const std::string& sql, const std::vector<Value>& arguments) = 0;

  const absl::Time now_;
  std::set<std::string> topics_;
  absl::Status status_;
};

// Thread-safe. Transactions do not nest, and never call the blob store, which may stall.
class Database {
 public:
  using Body = absl::FunctionRef<absl::Status(Transaction&)>;

  virtual ~Database() = default;

  // Runs `body` at most once, while no other writer of any server runs. When it returns OK the changes survive a power
  // cut; when `body` fails, there are none. After UNAVAILABLE they may have been made, or not.
  virtual absl::Status Write(Body body) = 0;
  // As Write, but contenders run side by side until they call BecomeWriter, which comes before any change. What one
  // read before that, another contender may have changed since, unless it is locked.
  virtual absl::Status Contend(Body body) { return Write(body); }
  // Sees one snapshot, and does not wait for writers.
  virtual absl::Status Read(Body body) = 0;
  // Subscribe before looking, so that no change falls between the look and the wait.
  virtual Subscription Subscribe(const std::string& topic) = 0;

  // As Write and Read, for a body that returns nothing, a value or an absl::StatusOr. The last two give a StatusOr.
  template <typename Function>
  auto WriteFor(Function body) {
    return For(&Database::Write, body);
  }
  template <typename Function>
  auto ReadFor(Function body) {
    return For(&Database::Read, body);
  }

 private:
  template <typename T>
  static absl::StatusOr<T> WithStatus(T);
  template <typename T>
  static absl::StatusOr<T> WithStatus(absl::StatusOr<T>);

  template <typename Function>
  auto For(absl::Status (Database::*transact)(Body), Function& body) {
    if constexpr (std::is_void_v<std::invoke_result_t<Function, Transaction&>>) {
      return (this->*transact)([&](Transaction& tx) { return body(tx), absl::OkStatus(); });
    } else {
      using Result = decltype(WithStatus(body(std::declval<Transaction&>())));
      std::optional<Result> result;
      const absl::Status status = (this->*transact)([&](Transaction& tx) { return result.emplace(body(tx)).status(); });
      return status.ok() ? *std::move(result) : Result(status);
    }
  }
};

// "(?, ?, ?)".
std::string Placeholders(size_t count);
// `table` is like "cells (batch_id, place)". A statement is a round trip, so each takes many rows.
void InsertRows(Transaction& tx, const std::string& table, const std::vector<Row>& rows);

}  // namespace hexforge
