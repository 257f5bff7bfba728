// The server's certificate and key.
#pragma once

#include <string>

#include "common/tls/pem.h"
#include "server/access/options.h"

namespace hexforge {

// The contents of the TlsFiles. All empty if there are none.
struct TlsKeys {
  CertifiedKey own;
  std::string client_ca;
};

// INVALID_ARGUMENT if the files are wrong, or listening on `host` would expose calls that nothing encrypts.
absl::StatusOr<TlsKeys> LoadTlsKeys(const AccessOptions& options, const std::string& host);

}  // namespace hexforge
