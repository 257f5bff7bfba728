#include "common/text/shell.h"

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace hexforge {

std::string ShellQuote(absl::string_view text) {
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", R"('\'')"}}), "'");
}

std::string ShellWord(absl::string_view text) {
  const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || absl::StrContains("_-.,:/=%", c); };
  return !text.empty() && absl::c_all_of(text, is_plain) ? std::string(text) : ShellQuote(text);
}

}  // namespace hexforge
