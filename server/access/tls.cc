#include "server/access/tls.h"

#include <arpa/inet.h>

#include "common/os/status.h"

namespace hexforge {
namespace {

bool IsLoopback(const std::string& host) {
  in_addr address{};
  return host == "localhost" || host == "::1" ||
         (inet_pton(AF_INET, host.c_str(), &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
}

}  // namespace

absl::StatusOr<TlsKeys> LoadTlsKeys(const AccessOptions& options, const std::string& host) {
  const TlsFiles& files = options.tls;
  TlsKeys keys;
  if (!files.enabled()) {
    if (IsLoopback(host) || options.allow_plaintext) return keys;
    return absl::InvalidArgumentError(
        absl::StrCat("on ", host,
                     ", tokens and models would cross the network unencrypted; give --tls-cert and --tls-key, or on a "
                     "network that you trust, add --allow-plaintext"));
  }
  if (files.cert.empty() || files.key.empty()) {
    return absl::InvalidArgumentError("TLS needs both --tls-cert and --tls-key");
  }
  HF_ASSIGN_OR_RETURN(keys.own, ReadCertifiedKey(files.cert, files.key));
  if (!files.client_ca.empty()) {
    HF_ASSIGN_OR_RETURN(keys.client_ca, ReadCertificates(files.client_ca));
  }
  return keys;
}

}  // namespace hexforge
