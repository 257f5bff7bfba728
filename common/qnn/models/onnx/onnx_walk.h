// One pass over all of an ONNX model: subgraphs, functions, attributes and training graphs too.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace hexforge {

// The messages of onnx.proto that can hold a tensor or a debug field.
enum class OnnxMessage { kModel, kGraph, kNode, kAttribute, kTensor, kSparseTensor, kValueInfo, kFunction, kTraining };

// Visits each such message, after those inside it. `content` gets, piece by piece, a form of the model that leaves out
// only its debug fields.
absl::Status WalkOnnx(absl::string_view model, absl::FunctionRef<absl::Status(OnnxMessage, absl::string_view)> visit,
                      absl::FunctionRef<void(absl::string_view)> content);

}  // namespace hexforge
