// Signed requests to one bucket, tried again when they fail in passing.
#pragma once

#include <map>
#include <string>

#include "common/http/client.h"
#include "server/store/s3/settings.h"

namespace hexforge {

struct S3Request {
  std::string method;
  // With the prefix. Empty for the bucket itself.
  std::string key;
  std::map<std::string, std::string> query;
  absl::string_view body;
  // Such as "0-99".
  std::string range;
};

// NOT_FOUND if the object is absent, and ABORTED if a multipart upload is gone or has other parts. All else is
// UNAVAILABLE, since no caller of ours is to blame for it. No error holds a secret. Thread-safe.
absl::StatusOr<HttpResponse> SendSigned(const S3Settings& settings, const S3Request& request);

}  // namespace hexforge
