#include "common/text/printable.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "google/protobuf/stubs/common.h"

namespace hexforge {

std::string Printable(absl::string_view text, size_t max_bytes) {
  std::string printable;
  while (!text.empty()) {
    const auto lead = static_cast<unsigned char>(text[0]);
    size_t length = std::min<size_t>(lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : lead >= 0xC0 ? 2 : 1, text.size());
    absl::string_view shown = text.substr(0, length);
    if (!google::protobuf::internal::IsStructurallyValidUTF8(shown.data(), static_cast<int>(length))) {
      shown = "\uFFFD";
      length = 1;
    } else if (lead == '\t' || lead == '\n' || lead == '\r') {
      shown = " ";
    } else if (lead < 0x20 || lead == 0x7F || (lead == 0xC2 && static_cast<unsigned char>(text[1]) < 0xA0)) {
      shown = "";
    }
    if (printable.size() + shown.size() > max_bytes) return printable + "...";
    printable.append(shown.data(), shown.size());
    text.remove_prefix(length);
  }
  return printable;
}

std::string PrintableLines(absl::string_view text) {
  std::string lines;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\t\n"), text.size());
    // A bad byte grows to three.
    lines += Printable(absl::StripSuffix(text.substr(0, end), "\r"), 3 * end + 4);
    if (end < text.size()) lines += text[end];
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

}  // namespace hexforge
