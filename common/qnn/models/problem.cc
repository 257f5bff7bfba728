#include "common/qnn/models/problem.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text/printable.h"

namespace hexforge {

std::string Quoted(absl::string_view name) { return absl::StrCat("'", Printable(name, 200), "'"); }

std::string QuotedList(const std::vector<std::string>& names) {
  if (names.empty()) return "none";
  const size_t shown = std::min<size_t>(names.size(), 8);
  std::string list;
  for (size_t i = 0; i < shown; ++i) {
    if (i > 0) list += i + 1 == names.size() ? " and " : ", ";
    list += Quoted(names[i]);
  }
  if (shown < names.size()) absl::StrAppend(&list, " and ", names.size() - shown, " more");
  return list;
}

std::string FormatShape(absl::Span<const int64_t> shape) {
  if (shape.empty()) return "a scalar";
  return absl::StrJoin(shape, "x", [](std::string* out, int64_t size) { *out += size < 0 ? "?" : absl::StrCat(size); });
}

}  // namespace hexforge
