#include "common/qnn/models/pt2/debug_field_filter.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/qnn/models/limits.h"

namespace hexforge {

absl::string_view DebugFieldFilter::Content(const JsonValue& value) {
  if (!value.is_string || !value.PathEndsWith({"graph", "nodes", "", "metadata", "*"})) return value.text;
  const std::string& field = value.path.back();
  // Both only tell where a node came from: paths and lines of source, and the addresses of Python objects. The loader
  // keeps them as data. A node's other metadata names modules and functions, which quantizers go by.
  if (field == "stack_trace" || field == "from_node") return "";
  return field == "nn_module_stack" ? NumberModules(value.text) : value.text;
}

// The stack is "key,path,class;key,path,class...". A strict export's keys start with the module's address. Numbers in
// order of appearance take their place, so it still shows which keys are equal.
absl::string_view DebugFieldFilter::NumberModules(absl::string_view stack) {
  content_.clear();
  for (const absl::string_view module : absl::StrSplit(stack, ';')) {
    const absl::string_view address = module.substr(0, module.find_first_not_of("0123456789"));
    if (address.size() > 6 && module_numbers_.size() < kMaxTensors) {
      const size_t number = module_numbers_.try_emplace(address, module_numbers_.size()).first->second;
      absl::StrAppend(&content_, "#", number, ":", module.substr(address.size()), ";");
    } else {
      absl::StrAppend(&content_, "=", module, ";");
    }
  }
  return content_;
}

}  // namespace hexforge
