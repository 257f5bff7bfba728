// What the content key leaves out of an exported program's JSON.
#pragma once

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "common/qnn/models/json_walk.h"

namespace hexforge {

// One for each program, which is given its values in order.
class DebugFieldFilter {
 public:
  // The part of the value that two exports of one model have in common. It lasts until the next call.
  absl::string_view Content(const JsonValue& value);

 private:
  absl::string_view NumberModules(absl::string_view stack);

  absl::flat_hash_map<std::string, size_t> module_numbers_;
  std::string content_;
};

}  // namespace hexforge
