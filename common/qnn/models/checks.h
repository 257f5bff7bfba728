// What can be known to be wrong with a model and its data before compiling. Each check gives every problem at once.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "hexforge/v1/model_info.pb.h"
#include "hexforge/v1/toolchain.pb.h"

namespace hexforge {

struct FixedInputs {
  // The model's inputs. One that the problems name may still have dynamic dimensions.
  std::vector<v1::Tensor> inputs;
  std::vector<v1::Diagnosis> problems;
};

// Applies the graph's `shapes`. A dimension that stays dynamic is a problem.
FixedInputs FixInputs(const v1::ModelInfo& model, const v1::Graph& graph);

// What a job does with a file of samples.
struct SampleUse {
  // Quantization ranges are taken from them.
  bool calibrates = false;
  // All of them are run, so each of their tensors becomes a file.
  bool validates = false;
  // And so does each of the float model's outputs.
  bool has_float_model = false;
  // Pictures need the first, and text the second.
  bool has_mean_and_std = false;
  bool has_tokenizer = false;
  // A gate needs them.
  bool needs_labels = false;
  // They serve several sizes of a model, so arrays may be larger than its inputs.
  bool are_cut_down = false;
};

// Whether `bytes`, the file `name`, holds samples for `inputs`, laid out as `Graph` says.
std::vector<v1::Diagnosis> CheckSamples(absl::string_view name, absl::string_view bytes,
                                        const std::vector<v1::Tensor>& inputs, const SampleUse& use);

// The arrays of an `.npz`, in the order in which they were saved. Empty for any other bytes.
std::vector<std::string> SampleNames(absl::string_view bytes);

// Whether the graph's `external_data` has all that the model refers to.
std::vector<v1::Diagnosis> CheckExternalData(const v1::ModelInfo& model, const v1::Graph& graph);

// Whether the toolchain is new enough to load the model.
std::vector<v1::Diagnosis> CheckLoadable(const v1::ModelInfo& model, const v1::Toolchain& toolchain);

}  // namespace hexforge
