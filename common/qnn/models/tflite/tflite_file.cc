#include "common/qnn/models/tflite/tflite_file.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "common/os/status.h"
#include "common/qnn/models/flatbuffer.h"
#include "common/qnn/models/limits.h"
#include "common/qnn/models/little_endian.h"
#include "common/text/printable.h"
#include "tflite_generated.h"

namespace hexforge {
namespace {

namespace part = tflite_part;
using Names = flatbuffers::Vector<flatbuffers::Offset<part::Name>>;

constexpr size_t kMaxShownBytes = 200;
// By number. Those that are empty are no ordinary numbers.
constexpr std::array kTypes = {"float32", "float16", "int32", "uint8",  "int64", "", "bool",   "int16", "",
                               "int8",    "float64", "",      "uint64", "",      "", "uint32", "uint16"};

std::string Shown(const flatbuffers::String* name) {
  return Printable(BytesOf(name).substr(0, 2 * kMaxShownBytes), kMaxShownBytes);
}

bool HasScale(const part::Tensor& tensor) {
  return tensor.quantization() != nullptr && OrEmpty(tensor.quantization()->scale()).size() > 0;
}

absl::StatusOr<v1::Tensor> Describe(const part::Tensor& stored) {
  const auto& shape = OrEmpty(OrEmpty(stored.shape_signature()).size() > 0 ? stored.shape_signature() : stored.shape());
  if (shape.size() > kMaxRank) return PastLimit(kMaxRank, "dimensions in a tensor");
  v1::Tensor tensor;
  tensor.set_name(Shown(stored.name()));
  for (const int size : shape) tensor.add_shape(std::max(size, -1));
  if (const auto type = static_cast<uint8_t>(stored.type()); type < kTypes.size()) tensor.set_dtype(kTypes[type]);
  const bool is_narrow = tensor.dtype() == "int8" || tensor.dtype() == "uint8" || tensor.dtype() == "int16";
  if (!is_narrow || !HasScale(stored) || stored.quantization()->scale()->size() != 1) return tensor;
  tensor.set_model_dtype("float32");
  tensor.set_scale(stored.quantization()->scale()->Get(0));
  // FlatBuffers' verifier does not hold a vector to its elements' alignment.
  tensor.set_zero_point(static_cast<int64_t>(LittleEndian(BytesOf(stored.quantization()->zero_point()), 0, 8)));
  return tensor;
}

absl::StatusOr<std::vector<v1::Tensor>> ReadEnds(const part::Graph& graph, const flatbuffers::Vector<int>* numbers,
                                                 const Names* names) {
  if (std::max(OrEmpty(numbers).size(), OrEmpty(names).size()) > kMaxInputs) {
    return PastLimit(kMaxInputs, "inputs or outputs");
  }
  std::map<int64_t, std::string> named;
  for (const part::Name* name : OrEmpty(names)) named[name->tensor()] = Shown(name->name());
  std::vector<v1::Tensor> ends;
  for (const int number : OrEmpty(numbers)) {
    if (number < 0 || std::cmp_greater_equal(number, OrEmpty(graph.tensors()).size())) {
      return absl::DataLossError("an input or output is none of its tensors");
    }
    HF_ASSIGN_OR_RETURN(ends.emplace_back(), Describe(*graph.tensors()->Get(number)));
    if (!named[number].empty()) ends.back().set_name(named[number]);
  }
  return ends;
}

absl::Status ReadOperators(const part::Model& model, const part::Graph& graph, TfliteFile& file) {
  if (OrEmpty(graph.operators()).size() > kMaxTensors) return PastLimit(kMaxTensors, "operators");
  std::map<int, int> places;
  int place = 0;
  for (const auto* ends : {graph.inputs(), graph.outputs()}) {
    for (const int number : OrEmpty(ends)) places.emplace(number, place++);
  }
  uint64_t arguments = 0;
  for (const part::Operator* stored : OrEmpty(graph.operators())) {
    if (stored->code() >= OrEmpty(model.codes()).size()) return absl::DataLossError("an operator has no code");
    const part::Code& code = *model.codes()->Get(stored->code());
    TfliteFile::Operator& read = file.operators.emplace_back();
    read.name = Shown(code.custom_name());
    if (read.name.empty()) read.name = absl::StrCat("builtin ", std::max<int>(code.number(), code.short_number()));
    if (read.name != kDispatchOperator) continue;
    read.custom_options = BytesOf(stored->custom_options());
    for (const auto* side : {stored->inputs(), stored->outputs()}) {
      if ((arguments += OrEmpty(side).size()) > kMaxTensors) return PastLimit(kMaxTensors, "tensors");
      for (const int number : OrEmpty(side)) read.arguments.push_back(places.contains(number) ? places[number] : -1);
    }
  }
  return absl::OkStatus();
}

}  // namespace

bool TfliteFile::HasMagic(absl::string_view bytes) { return absl::ClippedSubstr(bytes, 4, 4) == "TFL3"; }

absl::StatusOr<TfliteFile> TfliteFile::Read(absl::string_view bytes) {
  const auto* model = VerifiedRoot<part::Model>(bytes);
  if (model == nullptr) return absl::DataLossError("FlatBuffers' verifier refuses it");
  const auto& signatures = OrEmpty(model->signatures());
  if (signatures.size() > kMaxInputs) return PastLimit(kMaxInputs, "signatures");
  const part::Signature* first = signatures.size() > 0 ? signatures.Get(0) : nullptr;
  const uint32_t main = first != nullptr ? first->graph() : 0;
  if (main >= OrEmpty(model->graphs()).size()) return absl::DataLossError("it has no graph");
  const part::Graph& graph = *model->graphs()->Get(main);
  TfliteFile file;
  for (const part::Signature* each : signatures) file.signatures.push_back(Shown(each->key()));
  HF_ASSIGN_OR_RETURN(file.inputs, ReadEnds(graph, graph.inputs(), first != nullptr ? first->inputs() : nullptr));
  HF_ASSIGN_OR_RETURN(file.outputs, ReadEnds(graph, graph.outputs(), first != nullptr ? first->outputs() : nullptr));
  for (const part::Tensor* tensor : OrEmpty(graph.tensors())) file.quantized |= HasScale(*tensor);
  // An offset of 1 is a placeholder.
  for (const part::Buffer* buffer : OrEmpty(model->buffers())) file.has_weights_outside |= buffer->offset() > 1;
  HF_RETURN_IF_ERROR(ReadOperators(*model, graph, file));
  return file;
}

}  // namespace hexforge
