// Which code answers a request, and who may make it.
#pragma once

#include "server/http/exchange.h"

namespace hexforge {

void Answer(Exchange& exchange);

// The token of the Authorization header, or else of the cookie's session. UNAUTHENTICATED unless the server knows it.
absl::StatusOr<std::string> TokenOf(const Exchange& exchange);

absl::Status ShowSession(Exchange& exchange);
absl::Status SignInWithToken(Exchange& exchange);
absl::Status SignInWithLink(Exchange& exchange);
absl::Status SignOut(Exchange& exchange);
// Hashes the body on the client's behalf: a browser has no SHA-256 without HTTPS, and none that streams.
absl::Status UploadFile(Exchange& exchange);
// The rest of the path is the digest.
absl::Status DownloadFile(Exchange& exchange);
// The rest of the path is "Service/Method".
absl::Status CallMethod(Exchange& exchange);
// The dashboard's files hold no data, and need no token.
absl::Status ServePage(Exchange& exchange);

}  // namespace hexforge
