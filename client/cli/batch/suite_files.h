// A suite's file, and the files that it names.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "client/cli/remote.h"
#include "common/os/file.h"
#include "hexforge/v1/batch_service.pb.h"

namespace hexforge {

struct LocalSuite {
  v1::Suite suite;
  std::vector<LocalFile> files;
  // As in `JobRequest`.
  std::vector<std::shared_ptr<TempFolder>> scratch;
};

// Has the server check the text, then finds and hashes its files. It prints every mistake before it fails.
absl::StatusOr<LocalSuite> LoadSuite(const Context& context, Remote& remote, const std::filesystem::path& path);

}  // namespace hexforge
