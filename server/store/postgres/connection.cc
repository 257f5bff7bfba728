#include "server/store/postgres/connection.h"

#include <libpq-fe.h>
#include <poll.h>

#include <array>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/os/status.h"
#include "server/store/postgres/wire.h"

namespace hexforge {
namespace {

// Statements are written for their indexes, and a plan made while a table was empty would be kept as it grows. The
// keepalives end the transaction of a server whose machine has vanished.
constexpr char kSession[] =
    "SET enable_seqscan = off; SET jit = off; SET lock_timeout = '60s'; SET client_min_messages = error; "
    "SET client_encoding = 'UTF8'; SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; "
    "SET tcp_keepalives_count = 3";

std::string OneLine(absl::string_view message) {
  return absl::StrCat("database: ",
                      absl::StrJoin(absl::StrSplit(message, absl::ByAnyChar(" \t\n"), absl::SkipEmpty()), " "));
}

absl::StatusCode CodeOf(absl::string_view state) {
  if (state == "53100") return absl::StatusCode::kResourceExhausted;
  // The connection, a read-only standby, a deadlock, resources, a lock's time-out, a shutdown, and I/O.
  for (const char* passing : {"08", "25006", "25P03", "40", "53", "55P03", "57", "58"}) {
    if (absl::StartsWith(state, passing)) return absl::StatusCode::kUnavailable;
  }
  return state.empty() ? absl::StatusCode::kUnavailable : absl::StatusCode::kInternal;
}

// libpq's own errors quote the URL, or a piece of a password that it took for a host or a port.
absl::Status CheckUrl(const std::string& url) {
  PQconninfoOption* options = PQconninfoParse(url.c_str(), nullptr);
  bool sound = options != nullptr;
  for (const PQconninfoOption* option = options; sound && option->keyword != nullptr; ++option) {
    const absl::string_view key = option->keyword;
    const absl::string_view value = option->val == nullptr ? "" : option->val;
    if (key == "host" || key == "dbname") sound = !absl::StrContains(value, '@');
    if (key == "port") sound = value.find_first_not_of("0123456789,") == absl::string_view::npos;
  }
  PQconninfoFree(options);
  if (sound) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "the database's URL is malformed; write postgres://USER:PASSWORD@HOST:PORT/NAME?OPTION=VALUE, with %40 for @, "
      "%2F for / and %25 for % in the password, or give the password in PGPASSWORD");
}

}  // namespace

absl::StatusOr<std::unique_ptr<PostgresConnection>> PostgresConnection::Open(const std::string& url) {
  HF_RETURN_IF_ERROR(CheckUrl(url));
  // The URL comes last, so that it may override the rest.
  const auto keys = std::to_array<const char*>({"fallback_application_name", "connect_timeout", "keepalives_idle",
                                                "keepalives_interval", "tcp_user_timeout", "target_session_attrs",
                                                "dbname", nullptr});
  const auto values =
      std::to_array<const char*>({"hexforge", "10", "10", "5", "30000", "read-write", url.c_str(), nullptr});
  PGconn* handle = PQconnectdbParams(keys.data(), values.data(), /*expand_dbname=*/1);
  auto connection = std::make_unique<PostgresConnection>(handle);
  if (PQstatus(handle) != CONNECTION_OK) return absl::UnavailableError(OneLine(PQerrorMessage(handle)));
  // The default prints to stderr, and a shutdown's notice comes again as an error.
  PQsetNoticeProcessor(handle, [](void*, const char*) {}, nullptr);
  if (const absl::string_view encoding = PQparameterStatus(handle, "server_encoding"); encoding != "UTF8") {
    return absl::FailedPreconditionError(
        absl::StrCat("the database's encoding is ", encoding, "; create it with ENCODING 'UTF8' TEMPLATE template0"));
  }
  HF_RETURN_IF_ERROR(connection->RunScript(kSession).status());
  return connection;
}

PostgresConnection::PostgresConnection(PGconn* handle) : handle_(handle, PQfinish) {}

absl::StatusOr<PostgresConnection::Result> PostgresConnection::Checked(PGresult* result) const {
  Result owned(result, PQclear);
  if (PQresultStatus(result) == PGRES_COMMAND_OK || PQresultStatus(result) == PGRES_TUPLES_OK) return owned;
  // Not the detail, which quotes rows.
  const char* message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
  const char* state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
  return absl::Status(CodeOf(state == nullptr ? "" : state),
                      OneLine(message == nullptr ? PQerrorMessage(handle_.get()) : message));
}

absl::StatusOr<std::string> PostgresConnection::Prepare(const std::string& sql, const std::vector<unsigned>& types) {
  auto key = std::pair(sql, types);
  if (const auto known = statements_.find(key); known != statements_.end()) return known->second;
  constexpr size_t kMostStatements = 500;
  if (statements_.size() >= kMostStatements) {
    HF_RETURN_IF_ERROR(RunScript("DEALLOCATE ALL").status());
    statements_.clear();
  }
  const std::string name = absl::StrCat("s", statements_.size());
  const absl::StatusOr<Result> prepared = Checked(PQprepare(
      handle_.get(), name.c_str(), NumberPlaceholders(sql).c_str(), static_cast<int>(types.size()), types.data()));
  if (absl::IsInternal(prepared.status())) {
    return absl::InternalError(absl::StrCat(prepared.status().message(), ", in: ", sql));
  }
  HF_RETURN_IF_ERROR(prepared.status());
  return statements_[std::move(key)] = name;
}

absl::StatusOr<std::vector<Row>> PostgresConnection::Run(const std::string& sql, const std::vector<Value>& arguments) {
  std::vector<std::string> encoded;
  encoded.reserve(arguments.size());
  std::vector<unsigned> types;
  std::vector<const char*> values;
  std::vector<int> lengths;
  for (const Value& argument : arguments) {
    const std::string& bytes = encoded.emplace_back(ToWire(argument));
    types.push_back(WireType(argument));
    values.push_back(argument.type == Value::Type::kNull ? nullptr : bytes.data());
    lengths.push_back(static_cast<int>(bytes.size()));
  }
  constexpr int kBinary = 1;
  const std::vector<int> formats(arguments.size(), kBinary);
  HF_ASSIGN_OR_RETURN(const std::string name, Prepare(sql, types));
  HF_ASSIGN_OR_RETURN(const Result owned,
                      Checked(PQexecPrepared(handle_.get(), name.c_str(), static_cast<int>(values.size()),
                                             values.data(), lengths.data(), formats.data(), kBinary)));
  const PGresult* result = owned.get();
  std::vector<Row> rows(PQntuples(result), Row(PQnfields(result)));
  for (int r = 0; r < std::ssize(rows); ++r) {
    for (int c = 0; c < std::ssize(rows[r]); ++c) {
      if (PQgetisnull(result, r, c) != 0) continue;
      const absl::string_view bytes(PQgetvalue(result, r, c), PQgetlength(result, r, c));
      HF_ASSIGN_OR_RETURN(rows[r][c], FromWire(PQftype(result, c), bytes));
    }
  }
  return rows;
}

absl::StatusOr<int64_t> PostgresConnection::RunScript(const std::string& sql) {
  HF_ASSIGN_OR_RETURN(const Result result, Checked(PQexec(handle_.get(), sql.c_str())));
  int64_t integer = 0;
  return PQntuples(result.get()) > 0 && absl::SimpleAtoi(PQgetvalue(result.get(), 0, 0), &integer) ? integer : 0;
}

absl::StatusOr<std::vector<std::string>> PostgresConnection::AwaitNotifications(absl::Duration timeout) {
  pollfd socket{.fd = PQsocket(handle_.get()), .events = POLLIN};
  poll(&socket, 1, static_cast<int>(absl::ToInt64Milliseconds(timeout)));
  if (PQconsumeInput(handle_.get()) == 0) return absl::UnavailableError(OneLine(PQerrorMessage(handle_.get())));
  std::vector<std::string> payloads;
  while (PGnotify* notification = PQnotifies(handle_.get())) {
    payloads.emplace_back(notification->extra);
    PQfreemem(notification);
  }
  return payloads;
}

bool PostgresConnection::IsIdle() const { return PQtransactionStatus(handle_.get()) == PQTRANS_IDLE; }

}  // namespace hexforge
