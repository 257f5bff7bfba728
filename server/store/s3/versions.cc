#include "server/store/s3/versions.h"

#include <algorithm>
#include <vector>

#include "common/os/status.h"

namespace hexforge {

absl::Status FreeHiddenVersions(Bucket& bucket, const std::string& start) {
  if (!bucket.has_versions()) return absl::OkStatus();
  std::vector<ObjectVersion> hidden;
  HF_RETURN_IF_ERROR(bucket.ListVersions(start, [&](const ObjectVersion& version) {
    // While versioning is suspended, a new upload takes the place of the null marker, and its id.
    const bool is_spare_marker = version.is_delete_marker && version.id != "null";
    if (!version.is_latest || is_spare_marker) hidden.push_back(version);
    return absl::OkStatus();
  }));
  // Without the marker on top, what lies under it would be current again.
  std::ranges::stable_partition(hidden, [](const ObjectVersion& version) { return !version.is_latest; });
  for (const ObjectVersion& version : hidden) HF_RETURN_IF_ERROR(bucket.DeleteVersion(version));
  return absl::OkStatus();
}

}  // namespace hexforge
