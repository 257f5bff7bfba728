#include "server/scheduler/step_log.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace hexforge {
namespace {

void Append(Transaction& tx, const std::string& step_id, absl::string_view bytes) {
  if (bytes.empty()) return;
  tx.Run("INSERT INTO logs (step_id, until, data) VALUES (?, ?, ?)",
         {step_id, LogSize(tx, step_id) + std::ssize(bytes), Value::Bytes(bytes)});
}

}  // namespace

int64_t LogSize(Transaction& tx, const std::string& step_id) {
  return tx.Integer("SELECT MAX(until) FROM logs WHERE step_id = ?", {step_id});
}

std::string ReadLog(Transaction& tx, const std::string& step_id, int64_t offset, int64_t max_bytes) {
  std::string text;
  while (std::ssize(text) < max_bytes) {
    const int64_t position = offset + std::ssize(text);
    const std::optional<Row> row = tx.First(
        "SELECT until, data FROM logs WHERE step_id = ? AND until > ? ORDER BY until LIMIT 1", {step_id, position});
    if (!row) break;
    const std::string& piece = (*row)[1].bytes;
    text.append(piece, std::ssize(piece) - ((*row)[0].integer - position), max_bytes - std::ssize(text));
  }
  return text;
}

void NoteInLog(Transaction& tx, const std::string& step_id, const std::string& text) {
  const int64_t size = LogSize(tx, step_id);
  const bool at_line_start = size == 0 || ReadLog(tx, step_id, size - 1, 1) == "\n";
  Append(tx, step_id, absl::StrCat(at_line_start ? "" : "\n", "[hexforge] ", text, "\n"));
}

void AppendLeaseLog(Transaction& tx, records::Lease& lease, int64_t offset, absl::string_view bytes) {
  bytes = absl::ClippedSubstr(bytes, std::max<int64_t>(0, lease.log_received() - offset));
  const size_t head = std::clamp<int64_t>(kLogHeadBytes - lease.log_received(), 0, std::ssize(bytes));
  Append(tx, lease.step_id(), bytes.substr(0, head));
  std::string& tail = *lease.mutable_log_tail();
  absl::StrAppend(&tail, bytes.substr(head));
  tail.erase(0, std::max<int64_t>(0, std::ssize(tail) - kLogTailBytes));
  lease.set_log_received(std::max(offset, lease.log_received()) + std::ssize(bytes));
}

void CloseLeaseLog(Transaction& tx, records::Lease& lease) {
  if (const int64_t dropped = lease.log_received() - kLogHeadBytes - std::ssize(lease.log_tail()); dropped > 0) {
    NoteInLog(tx, lease.step_id(), absl::StrCat(dropped, " bytes of output are left out here"));
  }
  Append(tx, lease.step_id(), lease.log_tail());
  lease.clear_log_tail();
}

void DeleteLog(Transaction& tx, const std::string& step_id) { tx.Run("DELETE FROM logs WHERE step_id = ?", {step_id}); }

}  // namespace hexforge
