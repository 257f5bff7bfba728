// Finding the server.
#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace hexforge {

struct ClientTls {
  bool enabled = false;
  // Whom to trust. The system's roots, if empty.
  std::filesystem::path ca_file;
  // The client's own certificate: both, or neither.
  std::filesystem::path cert_file;
  std::filesystem::path key_file;
  // The name to expect in the server's certificate. The address's host, if empty.
  std::string server_name;
};

struct ClientConfig {
  // "host:port".
  std::string address;
  std::string token;
  // Where the server speaks HTTP, if the file says. It is HTTPS if `tls` is enabled.
  std::string http_address;
  // The file that this came from, if any. A connection reads it again when it loses the server.
  std::filesystem::path file;
  // The file that the token came from, if it has one of its own.
  std::filesystem::path token_file;
  ClientTls tls;
};

// Reads `file`, or if that is empty $HEXFORGE_CONFIG, or else client.toml in the default data folder. A variable
// overrides its key, and with those for the server and the token no file is read. A file's token is never given with
// another address than the file's.
absl::StatusOr<ClientConfig> LoadClientConfig(const std::filesystem::path& file = {});

// What `file` says, whatever the environment does.
absl::StatusOr<ClientConfig> ReadClientConfig(const std::filesystem::path& file);

// The text of each of the files. Empty where there is none.
struct ClientKeys {
  std::string ca;
  std::string cert;
  std::string key;
};
absl::StatusOr<ClientKeys> ReadClientKeys(const ClientTls& tls);

}  // namespace hexforge
