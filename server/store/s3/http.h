// Signed requests to one bucket, tried again when they fail in passing.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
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

struct S3Response {
  std::string body;
  std::string etag;
  int64_t content_length = 0;
  // A DELETE made or removed one.
  bool delete_marker = false;
};

// Thread-safe.
class S3Http {
 public:
  explicit S3Http(S3Settings settings);

  // NOT_FOUND if the object is absent, and ABORTED if a multipart upload is gone or has other parts. All else is
  // UNAVAILABLE, since no caller of ours is to blame for it. No error holds a secret.
  absl::StatusOr<S3Response> Send(const S3Request& request);

 private:
  using Handle = std::unique_ptr<void, void (*)(void*)>;

  Handle TakeHandle();

  const S3Settings settings_;
  absl::Mutex mutex_;
  // Each keeps its connection open.
  std::vector<Handle> kept_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace hexforge
