// A `.tflite` as a model.

#include <algorithm>

#include "common/ids/ids.h"
#include "common/os/status.h"
#include "common/qnn/models/problem.h"
#include "common/qnn/models/source_format.h"
#include "common/qnn/models/tflite/tflite_file.h"

namespace hexforge {
namespace {

absl::Status ReadTflite(absl::string_view bytes, v1::ModelInfo& info) {
  HF_ASSIGN_OR_RETURN(const TfliteFile file, TfliteFile::Read(bytes));
  if (std::ranges::count(file.operators, kDispatchOperator, &TfliteFile::Operator::name) > 0) {
    *info.add_problems() =
        MakeDiagnosis(Cause::kAlreadyCompiled, "The .tflite is already compiled for an NPU.",
                      "Give the one that it was made from. `hexforge inspect` and `hexforge run` take this one.");
  }
  if (file.signatures.size() > 1) {
    *info.add_problems() = MakeDiagnosis(
        Cause::kFormatUnsupported,
        absl::StrCat("The .tflite has several signatures, and only one could be checked: ", QuotedList(file.signatures),
                     "."),
        "Convert each to a file of its own, or compile the model from a .pt2 with --graph.");
  }
  if (file.has_weights_outside) {
    *info.add_problems() =
        MakeDiagnosis(Cause::kFormatUnsupported, "The .tflite keeps its weights outside its FlatBuffer.",
                      "Convert it without buffer offsets, which only a file over 2 GiB needs.");
  }
  info.set_quantized(file.quantized);
  for (const v1::Tensor& stored : file.inputs) {
    v1::Tensor& input = *info.add_inputs();
    input.set_name(stored.name());
    input.set_dtype(stored.model_dtype().empty() ? stored.dtype() : stored.model_dtype());
    *input.mutable_shape() = stored.shape();
    for (int axis = 0; axis < input.shape_size(); ++axis) {
      if (input.shape(axis) >= 0) continue;
      v1::DynamicDimension& dimension = *info.add_dynamic_dimensions();
      dimension.set_input(input.name());
      dimension.set_axis(axis);
      dimension.set_factor(1);
      dimension.set_min(1);
    }
  }
  return absl::OkStatus();
}

}  // namespace

extern const SourceFormat kTflite{.id = v1::MODEL_FORMAT_TFLITE,
                                  .name = ".tflite",
                                  .extension = ".tflite",
                                  .runtime = v1::BINARY_FORMAT_LITERT,
                                  .recognizes = TfliteFile::HasMagic,
                                  .read = ReadTflite,
                                  .has_quantized_ends = true};

}  // namespace hexforge
