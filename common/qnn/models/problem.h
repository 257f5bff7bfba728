// How preflight words what it finds.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace hexforge {

// A name from a user's file, in quotes and of a bounded length.
std::string Quoted(absl::string_view name);
// "'a', 'b' and 'c'", cut short if there are many.
std::string QuotedList(const std::vector<std::string>& names);

// "1x3x224x224", as `--shape` takes it. A dynamic dimension is "?", and no dimensions are "a scalar".
std::string FormatShape(absl::Span<const int64_t> shape);

}  // namespace hexforge
