#include "common/qnn/diagnosis/excerpts.h"

#include <algorithm>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/text/printable.h"

namespace hexforge {
namespace {

constexpr size_t kMaxQuoteBytes = 600;
constexpr size_t kLeadBytes = 150;

// The whole match, then each group.
std::vector<re2::StringPiece> Groups(const Sighting& sighting) {
  std::vector<re2::StringPiece> groups(1 + sighting.regex->NumberOfCapturingGroups());
  sighting.regex->Match(sighting.text, 0, sighting.text.size(), RE2::UNANCHORED, groups.data(),
                        static_cast<int>(groups.size()));
  return groups;
}

std::string Excerpt(const Sighting& sighting) {
  const absl::string_view text = sighting.text;
  if (text.size() > kMaxQuoteBytes && sighting.regex != nullptr) {
    size_t start = Groups(sighting)[0].data() - text.data();
    if (start > kMaxQuoteBytes / 2) {
      start -= kLeadBytes;
      while (start > 0 && (text[start] & 0xC0) == 0x80) --start;
      return "..." + Printable(text.substr(start), kMaxQuoteBytes);
    }
  }
  return Printable(absl::StripAsciiWhitespace(text), kMaxQuoteBytes);
}

// Without time stamps and thread ids, by which the repeats of a message differ.
std::string MessageOf(std::string text) {
  static const LazyRE2 kStamps = {R"(\d+[:.]\d[\d:.]*(?: +\d+[ -]+\d+)?)"};
  RE2::GlobalReplace(&text, *kStamps, "");
  return text;
}

}  // namespace

void Quote(const Sightings& sightings, int most, const LogLines& shown, LogLines& lines) {
  std::vector<std::string> messages;
  for (const v1::LogLine& line : shown) messages.push_back(MessageOf(line.text()));
  for (const v1::LogLine& line : lines) messages.push_back(MessageOf(line.text()));
  for (const Sighting& sighting : sightings) {
    if (lines.size() >= most) break;
    const std::string text = Excerpt(sighting);
    std::string message = MessageOf(text);
    if (absl::c_linear_search(messages, message)) continue;
    messages.push_back(std::move(message));
    v1::LogLine& line = *lines.Add();
    line.set_line(sighting.line);
    line.set_text(text);
  }
  std::stable_sort(lines.pointer_begin(), lines.pointer_end(), [](auto* a, auto* b) { return a->line() < b->line(); });
}

void Capture(const Sighting& sighting, Captures& captures, size_t max_bytes) {
  const std::vector<re2::StringPiece> groups = Groups(sighting);
  for (const auto& [name, index] : sighting.regex->NamedCapturingGroups()) {
    const re2::StringPiece group = groups[index];
    if (!group.empty()) captures.emplace(name, Printable({group.data(), group.size()}, max_bytes));
  }
}

std::string FillIn(absl::string_view text, const Captures& captures) {
  static const LazyRE2 kUpToBlank = {R"((?s)(.*?)\{(\w+)\|([^}]*)\})"};
  re2::StringPiece rest(text.data(), text.size());
  std::string filled;
  for (std::string before, name, otherwise; RE2::Consume(&rest, *kUpToBlank, &before, &name, &otherwise);) {
    const auto found = captures.find(name);
    absl::StrAppend(&filled, before, found == captures.end() ? otherwise : found->second);
  }
  return filled.append(rest.data(), rest.size());
}

}  // namespace hexforge
