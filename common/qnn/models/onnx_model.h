// An `.onnx` file.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "hexforge/v1/model_info.pb.h"

namespace hexforge {

// ONNX has no magic number. This tells whether the file starts as a model does, so it holds for a cut-off one too.
bool LooksLikeOnnx(absl::string_view bytes);

// Fills `info`. Errors are RESOURCE_EXHAUSTED past a limit, else DATA_LOSS.
absl::Status ReadOnnxModel(absl::string_view bytes, v1::ModelInfo& info);

// The `external_data` that ReadOnnxModel would give, without reading any weight. Empty for what is no readable model.
std::vector<std::string> OnnxExternalData(absl::string_view bytes);

// A location as a `File` names it, or empty if it is not a file in the model's folder.
std::string OnnxFileName(absl::string_view location);

// An encoded ValueInfoProto. The dtype is empty for a type that no binary takes.
absl::StatusOr<v1::Tensor> ReadOnnxValue(absl::string_view value_info);

}  // namespace hexforge
