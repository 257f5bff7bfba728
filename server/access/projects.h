// Projects. AccessService says what its calls promise.
#pragma once

#include "absl/status/statusor.h"
#include "server/access/caller.h"
#include "server/store/database.h"

namespace hexforge {

absl::StatusOr<v1::Project> CreateProject(Transaction& tx, const Caller& admin, const std::string& name);
v1::ListProjectsResponse ListProjects(Transaction& tx);
// NOT_FOUND, with suggestions.
absl::Status CheckProjectExists(Transaction& tx, const std::string& name);

}  // namespace hexforge
