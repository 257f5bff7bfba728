// What admins have changed.
#pragma once

#include <string>

#include "server/access/caller.h"
#include "server/store/database.h"

namespace hexforge {

// Call it in the transaction that makes the change. `action` is like "token.revoke"; `detail` must hold no secret.
void LogAdminAction(Transaction& tx, const Caller& caller, const std::string& action, absl::string_view detail);

absl::StatusOr<v1::ListAdminActionsResponse> ListAdminActions(Transaction& tx,
                                                              const v1::ListAdminActionsRequest& request);

}  // namespace hexforge
