// The kit in a bundle.
#pragma once

#include <filesystem>
#include <string>

#include "client/cli/bundle/bundler.h"
#include "common/qnn/kits/shelf.h"

namespace hexforge {

// Downloads a file whose name the server gave, into `folder`.
absl::Status DownloadInto(Connection& connection, const v1::File& file, const std::filesystem::path& folder,
                          const Transfer& transfer);

// From this installation for the emulator, else from `options.kits`, else from a farm or this host's own folder of
// kits. NOT_FOUND says which kit is missing, and how to make it.
absl::StatusOr<ShelvedKit> FindKit(Connection& connection, const KitQuery& query, const std::string& soc,
                                   const BundleOptions& options);

// Puts one runner of that kit and its libraries into `folder`. NOT_FOUND also if it is too old for `qnn_version`.
absl::Status FetchKit(Connection& connection, const KitQuery& query, const std::string& soc,
                      const std::string& qnn_version, const BundleOptions& options,
                      const std::filesystem::path& folder);

}  // namespace hexforge
