#include "common/qnn/kits/library.h"

#include <elf.h>

#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/text/version.h"
#include "re2/re2.h"

namespace hexforge {

std::string ElfMachine(absl::string_view bytes) {
  Elf32_Ehdr header;  // The machine is in the same place in a 64-bit file.
  if (bytes.size() < sizeof(header) || !absl::StartsWith(bytes, ELFMAG)) return "";
  std::memcpy(&header, bytes.data(), sizeof(header));
  switch (header.e_machine) {
    case EM_AARCH64:
      return "aarch64";
    case EM_QDSP6:
      return "hexagon";
    case EM_X86_64:
      return "x86_64";
    case EM_ARM:
      return "arm";
    default:
      return absl::StrCat("ELF machine ", header.e_machine);
  }
}

int HexagonVersion(absl::string_view bytes) {
  if (ElfMachine(bytes) != "hexagon") return 0;
  Elf32_Ehdr header;
  std::memcpy(&header, bytes.data(), sizeof(header));
  // Each of its digits has four bits.
  return static_cast<int>((header.e_flags >> 4 & 0xF) * 10 + (header.e_flags & 0xF));
}

// Qualcomm's libraries hold "AISW_VERSION: 2.37.0", their build as "v2.37.0.250724175447", or both.
std::string QnnVersionIn(absl::string_view bytes) {
  // Something must follow the number, which may otherwise be cut off.
  static const LazyRE2 kLabel = {R"(AISW_VERSION: (\d+\.\d+\.\d+)[\d.]*[^\d.])", RE2::Latin1};
  static const LazyRE2 kBuild = {R"(v(2\.\d+\.\d+)\.\d{6}[\d.]*[^\d.])", RE2::Latin1};
  const re2::StringPiece text(bytes.data(), bytes.size());
  std::string version;
  if (!RE2::PartialMatch(text, *kLabel, &version)) RE2::PartialMatch(text, *kBuild, &version);
  return version;
}

bool IsOlderQnn(absl::string_view runtime, absl::string_view binary) {
  return !runtime.empty() && IsOlderVersion(runtime, binary);
}

}  // namespace hexforge
