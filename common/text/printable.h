// Text that came from a user, a model or a device.
#pragma once

#include <cstddef>
#include <string>

#include "absl/strings/string_view.h"

namespace hexforge {

// One line of valid UTF-8, fit for a message's string field or a terminal: bad bytes become U+FFFD, tabs and line ends
// become spaces, and other control characters are dropped. Past `max_bytes` it ends in "...".
std::string Printable(absl::string_view text, size_t max_bytes = 1000);

// As Printable, but of any length, and with its tabs and line feeds kept. CRLF becomes a line feed.
std::string PrintableLines(absl::string_view text);

}  // namespace hexforge
