// The admin's and the workers' tokens that an installation starts with.
#pragma once

#include <filesystem>
#include <string>

#include "server/access/options.h"
#include "server/store/database.h"

namespace hexforge {

struct Welcome {
  // "host:port".
  std::string address;
  std::string http_address;
  bool self_signed = false;
  std::filesystem::path admin_config;
  std::filesystem::path worker_config;
};

// Stores the tokens that the operator gave. Any number of servers may do so, again and again.
absl::Status StoreGivenTokens(Database& database, const AccessOptions& options);

// Writes a client's file for each of the two roles whose token the operator did not give.
absl::Status WriteClientConfigs(Database& database, const AccessOptions& options, const Welcome& welcome);

}  // namespace hexforge
