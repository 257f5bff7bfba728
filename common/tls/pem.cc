#include "common/tls/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <memory>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "common/os/status.h"
#include "common/text/encoding.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;
using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;

absl::Status Wrong(const fs::path& file, absl::string_view what) {
  return absl::InvalidArgumentError(absl::StrCat(file.string(), " ", what));
}

absl::StatusOr<std::string> ReadPlain(const fs::path& file) {
  HF_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(file, 4 << 20));
  std::string plain;
  for (const absl::string_view line : absl::StrSplit(text, absl::ByAnyChar("\r\n"), absl::SkipWhitespace())) {
    absl::StrAppend(&plain, absl::StripAsciiWhitespace(line), "\n");
  }
  return plain;
}

// Null unless the text has one.
template <typename Object>
Object* Parse(const std::string& text, Object* (*read)(BIO*, Object**, pem_password_cb*, void*)) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> source(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())),
                                                         BIO_free);
  // Without a callback, OpenSSL would ask the terminal for a passphrase.
  return read(source.get(), nullptr, [](char*, int, int, void*) { return -1; }, nullptr);
}

Certificate FirstCertificate(const std::string& text) { return {Parse(text, PEM_read_bio_X509), X509_free}; }

}  // namespace

absl::StatusOr<std::string> ReadCertificates(const fs::path& file) {
  // An error left on this thread would be taken for that of its next TLS call.
  const absl::Cleanup clear = ERR_clear_error;
  HF_ASSIGN_OR_RETURN(std::string text, ReadPlain(file));
  if (FirstCertificate(text) == nullptr) return Wrong(file, "holds no certificate in PEM format");
  return text;
}

absl::StatusOr<CertifiedKey> ReadCertifiedKey(const fs::path& chain, const fs::path& key) {
  const absl::Cleanup clear = ERR_clear_error;
  CertifiedKey certified;
  HF_ASSIGN_OR_RETURN(certified.chain, ReadCertificates(chain));
  HF_ASSIGN_OR_RETURN(certified.key, ReadPlain(key));
  const Certificate certificate = FirstCertificate(certified.chain);
  const Key private_key(Parse(certified.key, PEM_read_bio_PrivateKey), EVP_PKEY_free);
  if (private_key == nullptr) return Wrong(key, "holds no private key in PEM format without a passphrase");
  if (X509_check_private_key(certificate.get(), private_key.get()) != 1) {
    return Wrong(key, absl::StrCat("is not the key of the first certificate in ", chain.string()));
  }
  if (X509_cmp_current_time(X509_get0_notAfter(certificate.get())) < 0) {
    return Wrong(chain, "holds a certificate that has expired");
  }
  certified.self_signed = X509_self_signed(certificate.get(), 1) == 1;
  return certified;
}

}  // namespace hexforge
