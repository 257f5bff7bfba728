// The raw files that a runner reads: inputs/input_<sample>_<index>.raw, and input_list.txt, which names them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "hexforge/v1/model.pb.h"

namespace hexforge {

inline constexpr char kInputList[] = "input_list.txt";
inline constexpr int64_t kMaxBundledSamples = 16;

std::string RawInputName(int64_t sample, size_t index);

// INVALID_ARGUMENT for a value that is no tensor, or has no fixed size.
absl::StatusOr<int64_t> TensorBytes(const v1::Tensor& tensor);

// Writes one sample of zero bytes into `folder`.
absl::Status WriteZeroInputs(const std::vector<v1::Tensor>& inputs, const std::filesystem::path& folder);

// Writes the first samples of a `.npz` or `.npy`, laid out as `Graph` in model.proto says, each in its input's type.
// Gives their number. `model_names` gives the names of the model's inputs, and is called only if nothing else tells.
absl::StatusOr<int64_t> WriteInputs(const std::filesystem::path& samples, const std::vector<v1::Tensor>& inputs,
                                    absl::FunctionRef<std::vector<std::string>()> model_names,
                                    const std::filesystem::path& folder);

}  // namespace hexforge
