// Running the context binary of a `.pte` or a `.tflite` without its runtime: in an ONNX model whose one node is that
// context.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hexforge/v1/binary.pb.h"

namespace hexforge {

// Writes the model into `folder`, with the context binary beside it, and gives both names, the model's first. It has
// the method's inputs and outputs, in their order. UNIMPLEMENTED, with the reason, if the method is more than its
// context.
absl::StatusOr<std::vector<std::string>> WrapContext(const std::filesystem::path& binary, const v1::BinaryInfo& info,
                                                     const v1::Method& method, const std::filesystem::path& folder);

}  // namespace hexforge
