// What a runner or a library says of itself. Nothing in it is run.
#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace hexforge {

// `aarch64`, `hexagon`, `x86_64`, `arm`, or `ELF machine N`. Empty if it is no ELF file.
std::string ElfMachine(absl::string_view bytes);

// For a Hexagon's file, the version that it was built for, such as 75. Else 0.
int HexagonVersion(absl::string_view bytes);

// Such as `2.51.0`. Empty if it names none.
std::string QnnVersionIn(absl::string_view bytes);

// Whether a runtime cannot load a binary for being older. False if either version is unknown.
bool IsOlderQnn(absl::string_view runtime, absl::string_view binary);

}  // namespace hexforge
