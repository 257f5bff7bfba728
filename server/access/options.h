// What an operator says about who may reach a server, and how much they may ask of it.
#pragma once

#include <filesystem>

namespace hexforge {

// The largest request.
inline constexpr int kMaxMessageBytes = 16 << 20;

struct TlsFiles {
  // The server's certificate, then any intermediates.
  std::filesystem::path cert;
  std::filesystem::path key;
  // Who signs the certificates of workers and farms. If empty, they need none.
  std::filesystem::path client_ca;

  bool enabled() const { return !cert.empty() || !key.empty() || !client_ca.empty(); }
};

struct AccessOptions {
  TlsFiles tls;
  // Lets the server listen beyond loopback without TLS.
  bool allow_plaintext = false;
  // Tokens that the operator chose. If empty, $HEXFORGE_ADMIN_TOKEN and $HEXFORGE_WORKER_TOKEN may give them.
  std::filesystem::path admin_token_file;
  std::filesystem::path worker_token_file;
  // For each project.
  int max_streams = 1024;
};

}  // namespace hexforge
