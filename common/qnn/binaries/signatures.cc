#include "common/qnn/binaries/signatures.h"

#include "common/qnn/binaries/contents.h"
#include "google/protobuf/util/json_util.h"

namespace hexforge {
namespace {

using Tensors = google::protobuf::RepeatedPtrField<v1::Tensor>;

constexpr size_t kMaxJsonSize = 4 << 20;

bool Fits(const Tensors& said, const Tensors& own) {
  return std::ranges::equal(said, own, [](const v1::Tensor& a, const v1::Tensor& b) {
    const bool same_shape =
        std::ranges::equal(a.shape(), b.shape(), [](int64_t x, int64_t y) { return x == y || x < 0; });
    return a.dtype() == b.dtype() && same_shape && a.mean_size() == a.std_size() && a.mean_size() <= 3 &&
           (!a.channels_last() || a.shape_size() > 2);
  });
}

void Apply(const Tensors& said, Tensors& own) {
  for (int i = 0; i < own.size(); ++i) {
    v1::Tensor tensor = said[i];
    tensor.set_name(ShownName(tensor.name()));
    tensor.set_model_dtype(ShownName(tensor.model_dtype()));
    *tensor.mutable_shape() = own[i].shape();
    own[i] = std::move(tensor);
  }
}

}  // namespace

void ApplySignatures(absl::string_view json, Contents& contents) {
  v1::Signatures signatures;
  google::protobuf::util::JsonParseOptions options;
  // A later release may have written it.
  options.ignore_unknown_fields = true;
  if (json.size() > kMaxJsonSize ||
      !google::protobuf::util::JsonStringToMessage(std::string(json), &signatures, options).ok()) {
    return contents.Note("The names of its inputs and outputs cannot be read.");
  }
  auto& methods = *contents.info.mutable_methods();
  for (const v1::Signature& signature : signatures.graphs()) {
    const auto method =
        methods.size() == 1 ? methods.begin() : std::ranges::find(methods, signature.graph(), &v1::Method::name);
    if (method == methods.end() || !Fits(signature.inputs(), method->inputs()) ||
        !Fits(signature.outputs(), method->outputs())) {
      return contents.Note("What it says of its inputs and outputs does not fit them.");
    }
    Apply(signature.inputs(), *method->mutable_inputs());
    Apply(signature.outputs(), *method->mutable_outputs());
  }
}

bool IsAdapted(const v1::Tensor& tensor) { return tensor.channels_last() || !tensor.model_dtype().empty(); }

v1::Tensor AsInModel(const v1::Tensor& tensor) {
  v1::Tensor plain;
  plain.set_name(tensor.name());
  plain.set_dtype(tensor.model_dtype().empty() ? tensor.dtype() : tensor.model_dtype());
  auto& shape = *plain.mutable_shape() = tensor.shape();
  if (tensor.channels_last() && shape.size() > 2) std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  return plain;
}

}  // namespace hexforge
