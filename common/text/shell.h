// The one place that quotes for a shell.
#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace hexforge {

// One word, whatever the text holds, for any POSIX shell.
std::string ShellQuote(absl::string_view text);
// The same for people to read: without quotes where it needs none.
std::string ShellWord(absl::string_view text);

}  // namespace hexforge
