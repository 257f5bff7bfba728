// The element types of raw, little-endian tensors.
#pragma once

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace hexforge {

struct ElementType {
  // NumPy's.
  absl::string_view name;
  size_t bytes;
  bool is_float;
  // Exact for every type. The element need not be aligned.
  long double (*read)(const char* element);
};

// INVALID_ARGUMENT, with the names that there are, for any other.
absl::StatusOr<ElementType> FindElementType(absl::string_view name);

// An integer is rounded, and saturates, as in QuantizeLinear.
void AppendElement(long double value, const ElementType& type, std::string& raw);

}  // namespace hexforge
