// When each blob was last used, which starts its pin time and decides which is evicted first.
#pragma once

#include <vector>

#include "server/store/blob_store.h"
#include "server/store/database.h"

namespace hexforge {

// Neither records a use within `grain` of the last. The second then writes nothing, and so waits for no sync.
void Touch(Transaction& tx, const BlobId& id, absl::Duration grain = absl::ZeroDuration());
absl::Status TouchAll(Database& database, const std::vector<BlobId>& ids, absl::Duration grain);

}  // namespace hexforge
