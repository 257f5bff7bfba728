#include "common/text/encoding.h"

#include <iconv.h>

#include <cerrno>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/os/file.h"

namespace hexforge {

absl::string_view AsUtf8(absl::string_view bytes, std::string& storage) {
  if (!absl::StartsWith(bytes, "\xFF\xFE") && !absl::StartsWith(bytes, "\xFE\xFF")) {
    return absl::StripPrefix(bytes, "\xEF\xBB\xBF");
  }
  storage.clear();
  storage.reserve(bytes.size() / 2);
  char* in = const_cast<char*>(bytes.data());
  size_t left = bytes.size();
  const iconv_t converter = iconv_open("UTF-8", "UTF-16");
  for (int error = E2BIG; error == E2BIG || error == EILSEQ;) {
    char piece[64 << 10];
    char* out = piece;
    size_t room = sizeof(piece);
    error = iconv(converter, &in, &left, &out, &room) == 0 ? 0 : errno;
    storage.append(piece, out - piece);
    if (error != EILSEQ) continue;
    storage += "\uFFFD";
    in += 2;
    left -= 2;
  }
  iconv_close(converter);
  return storage;
}

absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& file, int64_t max_bytes) {
  const absl::StatusOr<std::string> bytes = ReadFile(file, max_bytes);
  if (!bytes.ok()) return absl::InvalidArgumentError(bytes.status().message());
  std::string storage;
  const absl::string_view text = AsUtf8(*bytes, storage);
  if (!absl::StrContains(text, '\0')) return std::string(text);
  return absl::InvalidArgumentError(absl::StrCat(file.string(), " is not text: save it as UTF-8"));
}

}  // namespace hexforge
