#include "common/os/environment.h"

#include <unistd.h>

#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"

namespace hexforge {

std::string Variable(const char* name, const std::string& otherwise) { return FirstVariable({name}, otherwise); }

std::string FirstVariable(std::initializer_list<const char*> names, const std::string& otherwise) {
  for (const char* name : names) {
    const absl::string_view value = absl::StripAsciiWhitespace(absl::NullSafeStringView(std::getenv(name)));
    if (!value.empty()) return std::string(value);
  }
  return otherwise;
}

std::map<std::string, std::string> AllVariables() {
  std::map<std::string, std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    variables.insert(std::pair<std::string, std::string>(absl::StrSplit(*entry, absl::MaxSplits('=', 1))));
  }
  return variables;
}

}  // namespace hexforge
