// The main graph of a `.tflite`, be it a model or a binary.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hexforge/v1/model.pb.h"

namespace hexforge {

// It points into the bytes that it was read from.
struct TfliteFile {
  struct Operator {
    // A custom one's name, or else "builtin" and its number.
    std::string name;
    absl::string_view custom_options;
    // As `Delegate.arguments`. Only for one that runs a context binary.
    std::vector<int> arguments;
  };

  static bool HasMagic(absl::string_view bytes);
  // `bytes` are aligned to 8. Errors are as a SourceFormat's.
  static absl::StatusOr<TfliteFile> Read(absl::string_view bytes);

  // The keys of all its signatures. The main graph is the first one's.
  std::vector<std::string> signatures;
  // As they are stored, under the signature's names. One with a scale has the `model_dtype` float32.
  std::vector<v1::Tensor> inputs;
  std::vector<v1::Tensor> outputs;
  std::vector<Operator> operators;
  bool quantized = false;
  // As in a file over 2 GiB.
  bool has_weights_outside = false;
};

// The operator that runs one graph of a context binary.
inline constexpr char kDispatchOperator[] = "DISPATCH_OP";

}  // namespace hexforge
