// An `.onnx` file.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "hexforge/v1/model_info.pb.h"

namespace hexforge {

// ONNX has no magic number. This tells whether the file starts as a model does, so it holds for a cut-off one too.
bool LooksLikeOnnx(absl::string_view bytes);

// A location as a `File` names it, or empty if it is not a file in the model's folder.
std::string OnnxFileName(absl::string_view location);

// An encoded ValueInfoProto. The dtype is empty for a type that no binary takes.
absl::StatusOr<v1::Tensor> ReadOnnxValue(absl::string_view value_info);

}  // namespace hexforge
