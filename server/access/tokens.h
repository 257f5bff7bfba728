// Tokens. Only a token's digest is stored.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "server/access/caller.h"
#include "server/store/database.h"

namespace hexforge {

std::string NewSecret();
// The start of the secret's digest.
std::string TokenId(absl::string_view secret);
// The secret in an Authorization header, unless that is of another scheme.
std::optional<std::string> BearerToken(absl::string_view header);

// Makes `secret` stand for `holder`. False if it is known already; it then stays as it is.
bool StoreToken(Transaction& tx, absl::string_view secret, const Caller& holder,
                absl::Time expires = absl::InfiniteFuture());

// UNAUTHENTICATED if there is no such token, or it has expired or been revoked.
absl::StatusOr<Caller> Authenticate(Database& database, absl::string_view secret);

// AccessService's calls, which says what they promise.
absl::StatusOr<v1::Token> FindToken(Transaction& tx, const std::string& id);
absl::StatusOr<v1::CreateTokenResponse> CreateToken(Transaction& tx, const Caller& admin,
                                                    const v1::CreateTokenRequest& request);
absl::StatusOr<v1::ListTokensResponse> ListTokens(Transaction& tx, const v1::ListTokensRequest& request);
absl::StatusOr<v1::Token> RevokeToken(Transaction& tx, const Caller& admin, const std::string& id);

}  // namespace hexforge
