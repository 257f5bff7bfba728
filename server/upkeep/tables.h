// Every table of the schema, whatever migrations have added.
#pragma once

#include <string>
#include <vector>

#include "server/store/database.h"

namespace hexforge {

struct Table {
  std::string name;
  // The primary key's come first.
  std::vector<std::string> columns;
  int key_size = 0;
  // How many rows the migrations put in.
  int64_t first_rows = 0;
};

absl::StatusOr<std::vector<Table>> ListTables();

// Reads a table in the order of its key, so that one of any size takes little memory.
class Pager {
 public:
  explicit Pager(Table table) : table_(std::move(table)) {}

  // Empty after the last page. Each page may come from another transaction.
  std::vector<Row> Next(Transaction& tx);

  // Passes each row, outside the short transaction that read it.
  absl::Status ForEach(Database& database, absl::FunctionRef<absl::Status(const Row&)> take);

 private:
  const Table table_;
  Row last_key_;
  bool ended_ = false;
};

}  // namespace hexforge
