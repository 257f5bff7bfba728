// Choosing the blobs that make room for an upload.
//
// Projects share the budget evenly, and what one leaves of its share is divided among the others. An upload evicts its
// own project's blobs, and another's only if it stays within its share while the other is beyond its own.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "server/store/blob_store.h"
#include "server/store/database.h"

namespace hexforge {

struct RoomRequest {
  BlobId id;
  int64_t size_bytes = 0;
  int64_t budget_bytes = 0;
  // The step whose result it is. Empty for a client's file.
  std::string step_id;
  // A blob that was used since then is in use.
  absl::Time idle_before;
};

// By how much the upload would pass the budget. Not above zero if it fits.
int64_t LackingBytes(Transaction& tx, const RoomRequest& request);

// The blobs to evict, in order. Nothing if all that may go are too few. It may read every blob's row, so it is for a
// transaction that takes no lock.
std::optional<std::deque<BlobId>> PlanEviction(Transaction& tx, const RoomRequest& request);
// Whether there would be a plan once the pin time had passed and all jobs but the step's own had ended.
bool MayFitLater(Transaction& tx, const RoomRequest& request);

}  // namespace hexforge
