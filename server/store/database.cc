#include "server/store/database.h"

#include "absl/strings/str_join.h"

namespace hexforge {

std::vector<Row> Transaction::Run(const std::string& sql, const std::vector<Value>& arguments) {
  absl::StatusOr<std::vector<Row>> rows = status_.ok() ? Query(sql, arguments) : status_;
  Fail(rows.status());
  return std::move(rows).value_or(std::vector<Row>());
}

absl::Status Transaction::RunBody(absl::FunctionRef<absl::Status(Transaction&)> body, std::set<std::string>& topics) {
  Fail(body(*this));
  if (status_.ok()) topics.merge(topics_);
  return status_;
}

std::optional<Row> Transaction::First(const std::string& sql, const std::vector<Value>& arguments) {
  std::vector<Row> rows = Run(sql, arguments);
  if (rows.empty()) return std::nullopt;
  return std::move(rows.front());
}

int64_t Transaction::Integer(const std::string& sql, const std::vector<Value>& arguments) {
  const std::optional<Row> row = First(sql, arguments);
  return row ? (*row)[0].integer : 0;
}

std::vector<std::string> Transaction::Texts(const std::string& sql, const std::vector<Value>& arguments) {
  std::vector<std::string> texts;
  for (Row& row : Run(sql, arguments)) texts.push_back(std::move(row[0].bytes));
  return texts;
}

std::string Placeholders(size_t count) {
  return absl::StrCat("(", absl::StrJoin(std::vector<std::string>(count, "?"), ", "), ")");
}

void InsertRows(Transaction& tx, const std::string& table, const std::vector<Row>& rows) {
  constexpr size_t kRowsAtOnce = 100;
  for (size_t start = 0; start < rows.size(); start += kRowsAtOnce) {
    const absl::Span<const Row> some = absl::MakeConstSpan(rows).subspan(start, kRowsAtOnce);
    std::vector<Value> values;
    for (const Row& row : some) values.insert(values.end(), row.begin(), row.end());
    const std::vector tuples(some.size(), Placeholders(some[0].size()));
    tx.Run(absl::StrCat("INSERT INTO ", table, " VALUES ", absl::StrJoin(tuples, ", ")), values);
  }
}

}  // namespace hexforge
