#include "common/qnn/models/onnx/onnx_walk.h"

#include "common/os/status.h"
#include "common/qnn/models/limits.h"
#include "common/qnn/models/onnx/wire.h"

namespace hexforge {
namespace {

using enum OnnxMessage;

struct Child {
  OnnxMessage parent;
  uint32_t field;
  OnnxMessage message;
};

constexpr Child kChildren[] = {
    {kModel, 7, kGraph},              // graph
    {kModel, 20, kTraining},          // training_info
    {kModel, 25, kFunction},          // functions
    {kGraph, 1, kNode},               // node
    {kGraph, 5, kTensor},             // initializer
    {kGraph, 11, kValueInfo},         // input
    {kGraph, 12, kValueInfo},         // output
    {kGraph, 13, kValueInfo},         // value_info
    {kGraph, 15, kSparseTensor},      // sparse_initializer
    {kNode, 5, kAttribute},           // attribute
    {kAttribute, 5, kTensor},         // t
    {kAttribute, 6, kGraph},          // g
    {kAttribute, 10, kTensor},        // tensors
    {kAttribute, 11, kGraph},         // graphs
    {kAttribute, 22, kSparseTensor},  // sparse_tensor
    {kAttribute, 23, kSparseTensor},  // sparse_tensors
    {kSparseTensor, 1, kTensor},      // values
    {kSparseTensor, 2, kTensor},      // indices
    {kFunction, 7, kNode},            // node
    {kFunction, 11, kAttribute},      // attribute_proto
    {kFunction, 12, kValueInfo},      // value_info
    {kTraining, 1, kGraph},           // initialization
    {kTraining, 2, kGraph},           // algorithm
};

constexpr std::pair<OnnxMessage, uint32_t> kDocStrings[] = {
    {kModel, 6}, {kGraph, 10}, {kNode, 6}, {kAttribute, 13}, {kTensor, 12}, {kValueInfo, 3}, {kFunction, 8}};

bool IsDebugField(OnnxMessage message, const WireField& field) {
  for (const auto& [parent, number] : kDocStrings) {
    if (parent == message && field.IsBytes(number)) return true;
  }
  constexpr uint32_t kNodeMetadata = 9, kKey = 1;
  if (message != kNode || !field.IsBytes(kNodeMetadata)) return false;
  // PyTorch's exporter writes source paths in the first, and can write the addresses of functions in the second.
  const absl::string_view key = BytesField(field.bytes, kKey);
  return (key == "pkg.torch.onnx.stack_trace" || key == "pkg.torch.onnx.fx_node") &&
         ForEachField(field.bytes, [](const WireField&) { return absl::OkStatus(); }).ok();
}

struct Progress {
  absl::FunctionRef<absl::Status(OnnxMessage, absl::string_view)> visit;
  absl::FunctionRef<void(absl::string_view)> content;
  uint64_t fields = 0;
};

absl::Status Walk(OnnxMessage message, absl::string_view bytes, uint64_t depth, Progress& progress) {
  if (depth > kMaxNesting) return PastLimit(kMaxNesting, "levels of nesting");
  HF_RETURN_IF_ERROR(ForEachField(bytes, [&](const WireField& field) {
    if (++progress.fields > kMaxOnnxFields) return PastLimit(kMaxOnnxFields, "fields");
    if (IsDebugField(message, field)) return absl::OkStatus();
    for (const Child& child : kChildren) {
      if (child.parent != message || !field.IsBytes(child.field)) continue;
      // Brackets stand in for its length, which counts the debug fields.
      const char opening[] = {'(', static_cast<char>(child.field)};
      progress.content({opening, sizeof opening});
      HF_RETURN_IF_ERROR(Walk(child.message, field.bytes, depth + 1, progress));
      progress.content(")");
      return absl::OkStatus();
    }
    // An encoded field tells its own length.
    progress.content("=");
    progress.content(field.encoded);
    return absl::OkStatus();
  }));
  return progress.visit(message, bytes);
}

}  // namespace

absl::Status WalkOnnx(absl::string_view model, absl::FunctionRef<absl::Status(OnnxMessage, absl::string_view)> visit,
                      absl::FunctionRef<void(absl::string_view)> content) {
  Progress progress{visit, content};
  return Walk(kModel, model, 0, progress);
}

}  // namespace hexforge
