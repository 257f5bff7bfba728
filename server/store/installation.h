// The one row that all servers share.
#pragma once

#include "server/store/database.h"

namespace hexforge {

// About when any server last looked for expired leases.
inline absl::Time LastSweep(Transaction& tx) {
  return absl::FromUnixMicros(tx.Integer("SELECT swept FROM installation"));
}
inline void NoteSweep(Transaction& tx) { tx.Run("UPDATE installation SET swept = ?", {tx.Now()}); }

// The digest of the blob that marks this database's blob store. Empty if none does.
inline std::string LoadMark(Transaction& tx) {
  return tx.First("SELECT mark FROM installation").value_or(Row(1))[0].bytes;
}
inline void SaveMark(Transaction& tx, const std::string& sha256) {
  tx.Run("UPDATE installation SET mark = ?", {sha256});
}

}  // namespace hexforge
