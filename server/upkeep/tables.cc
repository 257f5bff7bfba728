#include "server/upkeep/tables.h"

#include "absl/strings/str_join.h"
#include "common/os/status.h"
#include "server/store/sqlite_database.h"

namespace hexforge {

absl::StatusOr<std::vector<Table>> ListTables() {
  HF_ASSIGN_OR_RETURN(const std::unique_ptr<Database> fresh, OpenSqliteDatabase(":memory:"));
  std::vector<Table> tables;
  // A reader would have a connection, and so an empty database, of its own.
  HF_RETURN_IF_ERROR(fresh->WriteFor([&](Transaction& tx) {
    for (const std::string& name :
         tx.Texts("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'")) {
      tables.push_back({name, tx.Texts("SELECT name FROM pragma_table_info(?) ORDER BY pk = 0, pk, cid", {name}),
                        static_cast<int>(tx.Integer("SELECT COUNT(*) FROM pragma_table_info(?) WHERE pk > 0", {name})),
                        tx.Integer("SELECT COUNT(*) FROM " + name)});
    }
  }));
  return tables;
}

std::vector<Row> Pager::Next(Transaction& tx) {
  constexpr size_t kPageRows = 100;
  if (ended_) return {};
  const std::string key = absl::StrJoin(table_.columns.begin(), table_.columns.begin() + table_.key_size, ", ");
  std::string sql = absl::StrCat("SELECT ", absl::StrJoin(table_.columns, ", "), " FROM ", table_.name);
  if (!last_key_.empty()) absl::StrAppend(&sql, " WHERE (", key, ") > ", Placeholders(last_key_.size()));
  if (!key.empty()) absl::StrAppend(&sql, " ORDER BY ", key, " LIMIT ", kPageRows);
  std::vector<Row> rows = tx.Run(sql, last_key_);
  ended_ = key.empty() || rows.size() < kPageRows;
  if (!ended_) last_key_.assign(rows.back().begin(), rows.back().begin() + table_.key_size);
  return rows;
}

absl::Status Pager::ForEach(Database& database, absl::FunctionRef<absl::Status(const Row&)> take) {
  while (!ended_) {
    HF_ASSIGN_OR_RETURN(const std::vector<Row> rows, database.ReadFor([&](Transaction& tx) { return Next(tx); }));
    for (const Row& row : rows) HF_RETURN_IF_ERROR(take(row));
  }
  return absl::OkStatus();
}

}  // namespace hexforge
