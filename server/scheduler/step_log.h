// A step's log: the output of its attempts, one after another. It only grows, so a reader resumes by offset.
#pragma once

#include <cstdint>
#include <string>

#include "server/store/database.h"
#include "server/store/records.pb.h"

namespace hexforge {

// An attempt keeps this much of its output's start, and this much of its end, where the error usually is.
inline constexpr int64_t kLogHeadBytes = 8 << 20;
inline constexpr int64_t kLogTailBytes = 1 << 20;

int64_t LogSize(Transaction& tx, const std::string& step_id);
// Up to `max_bytes` from `offset` on.
std::string ReadLog(Transaction& tx, const std::string& step_id, int64_t offset, int64_t max_bytes);

// A line of the server's own.
void NoteInLog(Transaction& tx, const std::string& step_id, const std::string& text);
// Adds what is new of `bytes`, which start at `offset` of the lease's output. The caller saves the lease.
void AppendLeaseLog(Transaction& tx, records::Lease& lease, int64_t offset, absl::string_view bytes);
void CloseLeaseLog(Transaction& tx, records::Lease& lease);
void DeleteLog(Transaction& tx, const std::string& step_id);

}  // namespace hexforge
