// Moving a large file between this process and a server on the same machine, without sending its bytes. Each call may
// fail for any reason, after which the caller moves the file as it would to any server.
#pragma once

#include <filesystem>
#include <optional>

#include "client/connection/blobs.h"

namespace hexforge {

// The server's own file, whose digest the caller must still check.
std::optional<std::filesystem::path> LocateOnServer(Connection& connection, const v1::File& file,
                                                    const Transfer& transfer);

// Has the server make a hard link to the file its blob, so nothing may write to the file afterwards. For the holder of
// a lease. It makes a name in `scratch`, which is on the file's file system.
void HandToServer(Connection& connection, const LocalFile& local, const std::filesystem::path& scratch,
                  const Transfer& transfer);

}  // namespace hexforge
