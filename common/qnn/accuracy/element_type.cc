#include "common/qnn/accuracy/element_type.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <string>

#include "absl/strings/str_cat.h"
#include "common/text/printable.h"

namespace hexforge {
namespace {

static_assert(std::endian::native == std::endian::little);

template <typename T>
T Load(const char* element) {
  T value;
  std::memcpy(&value, element, sizeof(value));
  return value;
}

long double ReadFloat16(const char* element) {
  const auto bits = Load<uint16_t>(element);
  const uint32_t rest = bits & 0x7fff;
  // Moved into a float's fields, it is right but for the exponent's bias, subnormals included.
  float magnitude = std::bit_cast<float>(rest << 13) * 0x1p112F;
  if (rest >= 0x7c00) magnitude = rest == 0x7c00 ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

long double ReadBfloat16(const char* element) { return std::bit_cast<float>(uint32_t{Load<uint16_t>(element)} << 16); }

long double ReadBool(const char* element) { return *element != 0 ? 1 : 0; }

template <typename T>
constexpr ElementType Native(absl::string_view name) {
  return {name, sizeof(T), std::is_floating_point_v<T>,
          [](const char* element) { return static_cast<long double>(Load<T>(element)); }};
}

constexpr ElementType kTypes[] = {
    {"float16", 2, true, ReadFloat16},
    {"bfloat16", 2, true, ReadBfloat16},
    Native<float>("float32"),
    Native<double>("float64"),
    Native<int8_t>("int8"),
    Native<int16_t>("int16"),
    Native<int32_t>("int32"),
    Native<int64_t>("int64"),
    Native<uint8_t>("uint8"),
    Native<uint16_t>("uint16"),
    Native<uint32_t>("uint32"),
    Native<uint64_t>("uint64"),
    {"bool", 1, false, ReadBool},
};

template <typename T>
void Append(T value, size_t bytes, std::string& raw) {
  raw.append(reinterpret_cast<const char*>(&value), bytes);
}

}  // namespace

void AppendElement(long double value, const ElementType& type, std::string& raw) {
  if (type.name == "float16") return Append(static_cast<_Float16>(static_cast<float>(value)), 2, raw);
  if (type.name == "bfloat16") return Append(std::bit_cast<uint32_t>(static_cast<float>(value)) >> 16, 2, raw);
  if (type.name == "float32") return Append(static_cast<float>(value), 4, raw);
  if (type.name == "float64") return Append(static_cast<double>(value), 8, raw);
  const long double range = std::ldexp(1.0L, static_cast<int>(8 * type.bytes));
  const long double least = type.name[0] == 'i' ? -range / 2 : 0;
  const long double whole = std::isnan(value) ? 0 : std::clamp(std::nearbyint(value), least, least + range - 1);
  Append(static_cast<uint64_t>(whole < 0 ? whole + 0x1p64L : whole), type.bytes, raw);
}

absl::StatusOr<ElementType> FindElementType(absl::string_view name) {
  std::string names;
  for (const ElementType& type : kTypes) {
    if (type.name == name) return type;
    absl::StrAppend(&names, names.empty() ? "" : ", ", type.name);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("cannot compare tensors of type '", Printable(name, 40), "', only of ", names));
}

}  // namespace hexforge
