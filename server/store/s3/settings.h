// Where a bucket is, and who we are to it.
#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"

namespace hexforge {

struct S3Credentials {
  std::string access_key;
  std::string secret_key;
  std::string session_token;
};

struct S3Settings {
  // Without a slash at its end.
  std::string bucket_url;
  // Empty, or with a slash at its end. Nothing in it needs escaping in a URL.
  std::string prefix;
  std::string region;
  std::string ca_file;
  // Asked for each request, so that a file's keys can be replaced under a running server.
  std::function<absl::StatusOr<S3Credentials>()> credentials;
};

// From s3://BUCKET/PREFIX and AWS's usual variables. Credentials come from those or from the file that they name, and
// from nowhere else.
absl::StatusOr<S3Settings> ReadS3Settings(const std::string& url);

}  // namespace hexforge
