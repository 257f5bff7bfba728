#include "common/qnn/models/sample_values.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace hexforge {
namespace {

// The least magnitude that the type rounds to infinity.
double Overflow(absl::string_view dtype) {
  return dtype == "float16" ? 0x1.ffep15 : dtype == "float32" ? 0x1.ffffffp127 : INFINITY;
}

// A float16 fits every float input, so it only matters whether it is finite.
struct Half {
  explicit operator double() const {
    if ((bits & 0x7c00) != 0x7c00) return 0;
    return (bits & 0x3ff) != 0 ? NAN : (bits & 0x8000) != 0 ? -INFINITY : INFINITY;
  }

  uint16_t bits;
};

std::string Place(int64_t position, const NpyHeader& array) {
  std::vector<int64_t> index(array.shape.size());
  for (size_t step = 0; step < index.size(); ++step) {
    const size_t axis = array.fortran_order ? step : index.size() - 1 - step;
    index[axis] = position % array.shape[axis];
    position /= array.shape[axis];
  }
  return absl::StrCat("[", absl::StrJoin(index, ", "), "]");
}

template <typename Float>
std::optional<UnfitValue> Find(absl::string_view data, const NpyHeader& array, double overflow, bool finite) {
  // The header has been held against the file's size, so this cannot overflow.
  uint64_t count = 1;
  for (const int64_t size : array.shape) count *= size;
  count = std::min<uint64_t>(count, data.size() / sizeof(Float));
  for (uint64_t i = 0; i < count; ++i) {
    std::array<char, sizeof(Float)> bytes;
    std::memcpy(bytes.data(), &data[i * sizeof(Float)], sizeof(Float));
    if (array.big_endian) std::ranges::reverse(bytes);
    const auto value = static_cast<double>(std::bit_cast<Float>(bytes));
    if (std::abs(value) < overflow || (!finite && (value < 0 || std::isinf(value)))) continue;
    return UnfitValue{value, Place(static_cast<int64_t>(i), array)};
  }
  return std::nullopt;
}

}  // namespace

std::optional<UnfitValue> FindUnfitValue(absl::string_view file, const NpyHeader& array, absl::string_view input_dtype,
                                         bool finite) {
  const absl::string_view data = absl::ClippedSubstr(file, array.data_offset);
  const double overflow = Overflow(input_dtype);
  if (array.dtype == "float16") return Find<Half>(data, array, overflow, finite);
  if (array.dtype == "float32") return Find<float>(data, array, overflow, finite);
  if (array.dtype == "float64") return Find<double>(data, array, overflow, finite);
  return std::nullopt;
}

}  // namespace hexforge
