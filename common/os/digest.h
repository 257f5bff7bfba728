// SHA-256 digests and random ids, both as lower-case hex.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/os/file.h"

struct evp_md_ctx_st;

namespace hexforge {

// A digest in the making. Not thread-safe.
class Sha256 {
 public:
  Sha256();

  void Update(absl::string_view bytes);
  // Adds the length too, so that ("ab", "c") and ("a", "bc") differ.
  void UpdateField(absl::string_view bytes);
  // Ends it: call nothing afterwards.
  std::string Finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

std::string Sha256Hex(absl::string_view bytes);
bool IsSha256Hex(absl::string_view text);

struct FileDigest {
  std::string sha256;
  int64_t size_bytes = 0;
};

// Reads the file in pieces, so any size takes little memory. CANCELLED soon after a stop.
absl::StatusOr<FileDigest> DigestFile(const std::filesystem::path& path, std::stop_token stop = {});

// Unpredictable: fit for secrets.
std::string RandomHex(int bytes);

// WriteAll and `hash.Update`. They take about as long as each other, so a large piece is hashed on a second thread.
absl::Status WriteAndHash(const Fd& file, absl::string_view bytes, Sha256& hash);
// The same, beside any work that leaves `bytes` as they are.
absl::Status HashDuring(absl::string_view bytes, Sha256& hash, absl::FunctionRef<absl::Status()> work);

}  // namespace hexforge
