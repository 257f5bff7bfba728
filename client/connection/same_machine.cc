#include "client/connection/same_machine.h"

#include <unistd.h>

#include "common/os/installation.h"
#include "common/text/printable.h"
#include "hexforge/v1/blob_service.pb.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

// For less, asking costs more than it can save.
constexpr int64_t kLeastBytes = 1 << 20;

}  // namespace

std::optional<fs::path> LocateOnServer(Connection& connection, const v1::File& file, const Transfer& transfer) {
  if (file.size_bytes() < kLeastBytes || !transfer.same_machine) return std::nullopt;
  v1::LocateBlobRequest request;
  request.set_sha256(file.sha256());
  request.set_machine(MachineId());
  v1::LocateBlobResponse response;
  const absl::Status answer = connection.Run({.request = request,
                                              .response = response,
                                              .timeout = absl::Seconds(10),
                                              .stop = transfer.stop,
                                              .lease_id = transfer.lease_id});
  // A server must not have us read just any file.
  const fs::path path = response.path();
  std::error_code error;
  const bool fits = answer.ok() && path.filename() == file.sha256() &&
                    fs::is_regular_file(fs::symlink_status(path, error)) &&
                    std::cmp_equal(fs::file_size(path, error), file.size_bytes());
  return fits ? std::optional(path) : std::nullopt;
}

void HandToServer(Connection& connection, const LocalFile& local, const fs::path& scratch, const Transfer& transfer) {
  if (local.file.size_bytes() < kLeastBytes || Printable(scratch.string()) != scratch.string()) return;
  const fs::path offered = scratch / (local.file.sha256() + ".offered");
  if (link(local.path.c_str(), offered.c_str()) != 0) return;
  v1::AdoptBlobRequest request;
  request.set_sha256(local.file.sha256());
  request.set_size_bytes(local.file.size_bytes());
  request.set_machine(MachineId());
  request.set_folder(scratch.string());
  v1::AdoptBlobResponse response;
  connection
      .Run({.request = request,
            .response = response,
            .timeout = absl::Minutes(10),
            .stop = transfer.stop,
            .lease_id = transfer.lease_id})
      .IgnoreError();
  unlink(offered.c_str());
}

}  // namespace hexforge
