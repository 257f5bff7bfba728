// A binary's inputs and outputs beside its model's.
#pragma once

#include <algorithm>

#include "absl/strings/string_view.h"
#include "hexforge/v1/binary.pb.h"

namespace hexforge {

class Contents;

// What a binary keeps its `Signatures` under.
inline constexpr char kSignaturesKey[] = "hexforge_signatures";

// Gives the methods' tensors what that JSON says of them. What does not fit them gets a note, and is left out.
void ApplySignatures(absl::string_view json, Contents& contents);

// Whether the model has it in another form.
bool IsAdapted(const v1::Tensor& tensor);
bool HasAdaptedEnds(const auto& graph) {
  const auto is_adapted = [](const v1::Tensor& tensor) { return IsAdapted(tensor); };
  return std::ranges::any_of(graph.inputs(), is_adapted) || std::ranges::any_of(graph.outputs(), is_adapted);
}
// With the name, the type and the shape that it has in the model.
v1::Tensor AsInModel(const v1::Tensor& tensor);

}  // namespace hexforge
