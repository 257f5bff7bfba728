// Moving files to and from the server. Any size takes little memory, and a transfer that is cut goes on where it was.
//
// Trouble with a local file is FAILED_PRECONDITION, or RESOURCE_EXHAUSTED for a full disk: NOT_FOUND and DATA_LOSS are
// always about the server's copy.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "client/connection/connection.h"
#include "hexforge/v1/file.pb.h"

namespace hexforge {

// A file on this machine, and how the API names it.
struct LocalFile {
  std::filesystem::path path;
  v1::File file;
};

// Hashes a regular file.
absl::StatusOr<LocalFile> DescribeFile(const std::filesystem::path& path, const std::string& name,
                                       std::stop_token stop = {});

// RESOURCE_EXHAUSTED if the server would never take a file of this size. It needs no digest, and stores nothing.
absl::Status CheckUploadSize(Connection& connection, const std::string& name, int64_t size_bytes,
                             std::stop_token stop = {});

struct Transfer {
  std::stop_token stop;
  // Told how much of a file is through, after each piece.
  std::function<void(const v1::File&, int64_t done_bytes)> on_progress;
  // For a worker: the lease that the files belong to.
  std::string lease_id;
  // How many files go up at once. With more than one, `on_progress` must be thread-safe.
  size_t streams = 1;
  // False for a download that nobody would read after a power cut.
  bool sync = true;
  // Whether a download may read the file of a server on this machine.
  bool same_machine = true;
};

// Uploads those of the files that the server lacks.
absl::Status UploadFiles(Connection& connection, const std::vector<LocalFile>& files, const Transfer& transfer = {});

// Writes beside `target`, checks the digest, syncs and renames: `target` is the whole file, or stays as it was.
absl::Status DownloadFile(Connection& connection, const v1::File& file, const std::filesystem::path& target,
                          const Transfer& transfer = {});

}  // namespace hexforge
