// Finding the values of an array that an input cannot take.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "common/qnn/models/npy_header.h"

namespace hexforge {

struct UnfitValue {
  // As in the file: NaN, infinite, or too large for the input's type.
  double value = 0;
  // Its index, as NumPy writes it: "[3, 0, 7]".
  std::string place;
};

// The first in `file`, which may be only the start of an `.npy`. Unless the values must be `finite`, infinity passes,
// and so does a number that becomes minus infinity: an additive attention mask holds those.
std::optional<UnfitValue> FindUnfitValue(absl::string_view file, const NpyHeader& array, absl::string_view input_dtype,
                                         bool finite);

}  // namespace hexforge
