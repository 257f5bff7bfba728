#include "common/os/digest.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "absl/strings/escaping.h"
#include "common/os/status.h"

namespace hexforge {
namespace {

// These calls fail only without memory or entropy, and going on would give a wrong digest or a weak secret.
void Require(int openssl_result) {
  if (openssl_result != 1) std::abort();
}

}  // namespace

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  Require(EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr));
}

void Sha256::Update(absl::string_view bytes) { Require(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size())); }

void Sha256::UpdateField(absl::string_view bytes) {
  Update(absl::StrCat(bytes.size(), ":"));
  Update(bytes);
}

std::string Sha256::Finish() {
  std::string digest(32, '\0');
  Require(EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr));
  return absl::BytesToHexString(digest);
}

std::string Sha256Hex(absl::string_view bytes) {
  Sha256 hash;
  hash.Update(bytes);
  return hash.Finish();
}

bool IsSha256Hex(absl::string_view text) {
  return text.size() == 64 &&
         std::all_of(text.begin(), text.end(), [](char c) { return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f'); });
}

absl::StatusOr<FileDigest> DigestFile(const std::filesystem::path& path, std::stop_token stop) {
  HF_ASSIGN_OR_RETURN(const Fd file, OpenFile(path, O_RDONLY));
  Sha256 hash;
  int64_t size = 0;
  const absl::Status read = ReadPieces(file, [&](absl::string_view piece) {
    if (stop.stop_requested()) return absl::CancelledError("interrupted");
    hash.Update(piece);
    size += static_cast<int64_t>(piece.size());
    return absl::OkStatus();
  });
  HF_RETURN_IF_ERROR(Annotate(read, path.string()));
  return FileDigest{hash.Finish(), size};
}

std::string RandomHex(int bytes) {
  std::string random(bytes, '\0');
  Require(RAND_bytes(reinterpret_cast<unsigned char*>(random.data()), bytes));
  return absl::BytesToHexString(random);
}

absl::Status HashDuring(absl::string_view bytes, Sha256& hash, absl::FunctionRef<absl::Status()> work) {
  // Hashing this much takes several times as long as starting a thread.
  constexpr size_t kLargeBytes = 512 << 10;
  std::jthread hasher;
  if (bytes.size() >= kLargeBytes) {
    hasher = std::jthread([&] { hash.Update(bytes); });
  } else {
    hash.Update(bytes);
  }
  return work();
}

absl::Status WriteAndHash(const Fd& file, absl::string_view bytes, Sha256& hash) {
  return HashDuring(bytes, hash, [&] { return WriteAll(file, bytes); });
}

}  // namespace hexforge
