// The API's enums as people read and type them: HTP_PERFORMANCE_MODE_POWER_SAVER is `power_saver`.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/generated_enum_reflection.h"

namespace hexforge {

// Empty for the unspecified value, and the number for one that this program does not know.
std::string EnumWord(const google::protobuf::EnumDescriptor& type, int value);

// In any case, with `-` or `_`. Empty gives the unspecified value. The error names `flag` and lists the choices.
absl::StatusOr<int> ParseEnumWord(const google::protobuf::EnumDescriptor& type, absl::string_view flag,
                                  absl::string_view word);

template <typename Enum>
std::string Word(Enum value) {
  return EnumWord(*google::protobuf::GetEnumDescriptor<Enum>(), value);
}

template <typename Enum>
absl::StatusOr<Enum> ParseWord(absl::string_view flag, absl::string_view word) {
  const absl::StatusOr<int> value = ParseEnumWord(*google::protobuf::GetEnumDescriptor<Enum>(), flag, word);
  if (!value.ok()) return value.status();
  return static_cast<Enum>(*value);
}

}  // namespace hexforge
