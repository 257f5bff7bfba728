// Freeing what a bucket with versions keeps of deleted and overwritten objects.
#pragma once

#include <string>

#include "server/store/s3/bucket.h"

namespace hexforge {

// Deletes all but the current object of each key that begins with `start`. Others may write those keys meanwhile.
// It sends no request until the bucket has shown that it has versions.
absl::Status FreeHiddenVersions(Bucket& bucket, const std::string& start);

}  // namespace hexforge
