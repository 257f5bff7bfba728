// The options with which ExecuTorch compiled a QNN delegate.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "hexforge/v1/binary.pb.h"

namespace hexforge {

struct QnnCompileSpec {
  std::string backend;
  std::vector<v1::PayloadSoc> socs;
  bool flexible = false;
  bool online_prepare = false;
  std::map<std::string, std::string> options;
};

// Takes the value of `qnn_compile_spec`, from any release. Nothing if it is damaged.
std::optional<QnnCompileSpec> ReadQnnCompileSpec(absl::string_view bytes);

}  // namespace hexforge
