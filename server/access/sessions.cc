#include "server/access/sessions.h"

#include <openssl/evp.h>

#include <memory>

#include "absl/strings/escaping.h"
#include "common/os/digest.h"
#include "common/os/status.h"

namespace hexforge {
namespace {

// Encrypts or decrypts. A secret is the key to one token only, so the counter may start at zero.
absl::StatusOr<std::string> ApplyCipher(const std::string& secret, absl::string_view input) {
  const std::string key = absl::HexStringToBytes(Sha256Hex("key " + secret));
  constexpr unsigned char kCounter[16] = {};
  std::string text(input);
  auto* bytes = reinterpret_cast<unsigned char*>(text.data());
  int size = static_cast<int>(text.size());
  const std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> cipher(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  if (cipher == nullptr ||
      EVP_EncryptInit(cipher.get(), EVP_aes_256_ctr(), reinterpret_cast<const unsigned char*>(key.data()), kCounter) !=
          1 ||
      EVP_EncryptUpdate(cipher.get(), bytes, &size, bytes, size) != 1) {
    return absl::InternalError("OpenSSL cannot encrypt with AES");
  }
  return text;
}

}  // namespace

absl::StatusOr<Session> OpenSession(Database& database, SessionKind kind, absl::string_view token) {
  const std::string secret = RandomHex(24);
  HF_ASSIGN_OR_RETURN(const std::string sealed, ApplyCipher(secret, token));
  return database.WriteFor([&](Transaction& tx) {
    const absl::Time expires = tx.Now() + (kind == SessionKind::kLink ? kLinkLife : kCookieLife);
    tx.Run("DELETE FROM sessions WHERE expires <= ?", {tx.Now()});
    tx.Run("INSERT INTO sessions (sha256, kind, expires, sealed_token) VALUES (?, ?, ?, ?)",
           {Sha256Hex(secret), kind, expires, Value::Bytes(sealed)});
    return Session{secret, expires};
  });
}

absl::StatusOr<std::string> TokenOfSession(Database& database, SessionKind kind, const std::string& secret) {
  const auto unseal_with = [&](const std::string& sql) {
    return [&, sql](Transaction& tx) -> absl::StatusOr<std::string> {
      const std::optional<Row> row = tx.First(sql, {Sha256Hex(secret), kind, tx.Now()});
      if (!row) return absl::UnauthenticatedError("the session has ended: sign in again");
      return ApplyCipher(secret, (*row)[0].bytes);
    };
  };
  const std::string session = "FROM sessions WHERE sha256 = ? AND kind = ? AND expires > ?";
  return kind == SessionKind::kLink ? database.WriteFor(unseal_with("DELETE " + session + " RETURNING sealed_token"))
                                    : database.ReadFor(unseal_with("SELECT sealed_token " + session));
}

absl::Status CloseSession(Database& database, const std::string& secret) {
  if (secret.empty()) return absl::OkStatus();
  return database.WriteFor(
      [&](Transaction& tx) { tx.Run("DELETE FROM sessions WHERE sha256 = ?", {Sha256Hex(secret)}); });
}

}  // namespace hexforge
