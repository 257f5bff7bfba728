// An input's shape as people type it.
#pragma once

#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "common/text/printable.h"
#include "common/text/units.h"
#include "hexforge/v1/model.pb.h"

namespace hexforge {

// What ParseDims takes, and perhaps a type: "1x128:int64". The result has no name.
inline std::optional<v1::InputShape> ParseInputShape(absl::string_view text) {
  const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(text, absl::MaxSplits(':', 1));
  const std::optional<std::vector<int64_t>> dims = ParseDims(parts.first);
  if (!dims) return std::nullopt;
  v1::InputShape shape;
  shape.mutable_dims()->Add(dims->begin(), dims->end());
  shape.set_dtype(Printable(absl::AsciiStrToLower(absl::StripAsciiWhitespace(parts.second))));
  return shape;
}

}  // namespace hexforge
