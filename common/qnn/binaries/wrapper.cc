#include "common/qnn/binaries/wrapper.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/os/file.h"
#include "common/os/status.h"
#include "common/qnn/binaries/binary.h"
#include "google/protobuf/unknown_field_set.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

constexpr char kModelName[] = "wrapper.onnx";
constexpr char kContextName[] = "context.bin";
constexpr char kDomain[] = "com.microsoft";

// A message's bytes are those of its fields, one after another. The numbers are those of onnx.proto.
std::string Field(int number, const std::string& bytes) {
  google::protobuf::UnknownFieldSet fields;
  fields.AddLengthDelimited(number, bytes);
  std::string encoded;
  fields.SerializeToString(&encoded);
  return encoded;
}

std::string Field(int number, int64_t value) {
  google::protobuf::UnknownFieldSet fields;
  fields.AddVarint(number, value);
  std::string encoded;
  fields.SerializeToString(&encoded);
  return encoded;
}

std::string Attribute(const std::string& name, int64_t value) {
  return Field(5, Field(1, name) + Field(3, value) + Field(20, 2));
}

std::string Attribute(const std::string& name, const std::string& value) {
  return Field(5, Field(1, name) + Field(4, value) + Field(20, 3));
}

absl::StatusOr<std::string> ValueInfo(const v1::Tensor& tensor) {
  static const auto& types =
      *new std::map<std::string, int64_t>{{"float32", 1}, {"uint8", 2}, {"int8", 3}, {"uint16", 4},   {"int16", 5},
                                          {"int32", 6},   {"int64", 7}, {"bool", 9}, {"float16", 10}, {"uint32", 12}};
  const auto type = types.find(tensor.dtype());
  if (type == types.end()) return absl::UnimplementedError(absl::StrCat("it takes or gives ", tensor.dtype()));
  std::string shape;
  for (const int64_t size : tensor.shape()) shape += Field(1, Field(1, size));
  return Field(1, tensor.name()) + Field(2, Field(1, Field(1, type->second) + Field(2, shape)));
}

double Elements(const v1::Tensor& tensor) {
  double count = 1;
  for (const int64_t size : tensor.shape()) count *= static_cast<double>(size);
  return count;
}

// The inputs, and then the outputs. ExecuTorch's backend passes the inputs by the number in their names.
std::vector<v1::Tensor> InOrderOfArguments(const v1::ContextGraph& graph, bool by_number) {
  std::vector<v1::Tensor> tensors(graph.inputs().begin(), graph.inputs().end());
  std::ranges::stable_sort(tensors, {}, [&](const v1::Tensor& tensor) {
    static const LazyRE2 kNumbered = {R"(^input_(\d{1,9})_)"};
    int number = 0;
    if (by_number) RE2::PartialMatch(tensor.name(), *kNumbered, &number);
    return number;
  });
  tensors.insert(tensors.end(), graph.outputs().begin(), graph.outputs().end());
  return tensors;
}

// The method's inputs and then its outputs, each as the context's tensor that it is.
absl::StatusOr<std::vector<v1::Tensor>> Ends(const v1::Method& method, const v1::ContextGraph& graph) {
  std::vector<v1::Tensor> ends(method.inputs().begin(), method.inputs().end());
  ends.insert(ends.end(), method.outputs().begin(), method.outputs().end());
  for (v1::Tensor& end : ends) end.clear_name();
  const std::vector<v1::Tensor> tensors = InOrderOfArguments(graph, method.delegates(0).id() == "QnnBackend");
  const auto& places = method.delegates(0).arguments();
  const auto keeps_state = [](const v1::Tensor& tensor) { return absl::StrContains(tensor.name(), "mutbuf_"); };
  const absl::Status more = absl::UnimplementedError("its inputs and outputs are not just those of its context binary");
  if (std::ranges::any_of(tensors, keeps_state) || places.size() != std::ssize(tensors)) return more;
  for (int i = 0; i < places.size(); ++i) {
    if (places[i] < 0 || (i < graph.inputs_size()) != (places[i] < method.inputs_size())) return more;
    v1::Tensor& end = ends[places[i]];
    if (!end.name().empty() || end.dtype() != tensors[i].dtype() || Elements(end) != Elements(tensors[i])) return more;
    end = tensors[i];
  }
  for (int place = 0; place < std::ssize(ends); ++place) {
    if (!ends[place].name().empty()) continue;
    if (place >= method.inputs_size()) return more;
    ends[place].set_name(absl::StrCat("unused_", place));
  }
  return ends;
}

absl::StatusOr<std::string> Model(const v1::Method& method, const v1::ContextGraph& graph) {
  HF_ASSIGN_OR_RETURN(const std::vector<v1::Tensor> ends, Ends(method, graph));
  std::string node;
  for (const v1::Tensor& input : graph.inputs()) node += Field(1, input.name());
  for (const v1::Tensor& output : graph.outputs()) node += Field(2, output.name());
  absl::StrAppend(&node, Field(3, graph.name()), Field(4, "EPContext"), Field(7, kDomain), Attribute("main_context", 1),
                  Attribute("embed_mode", int64_t{0}), Attribute("ep_cache_context", kContextName),
                  Attribute("partition_name", graph.name()), Attribute("source", "QNNExecutionProvider"));
  std::string whole = Field(1, node) + Field(2, method.name());
  for (int place = 0; place < std::ssize(ends); ++place) {
    HF_ASSIGN_OR_RETURN(const std::string value, ValueInfo(ends[place]));
    whole += Field(place < method.inputs_size() ? 11 : 12, value);
  }
  constexpr int64_t kIrVersion = 10;
  constexpr int64_t kOpset = 21;
  return Field(1, kIrVersion) + Field(7, whole) + Field(8, Field(2, kOpset)) +
         Field(8, Field(1, kDomain) + Field(2, 1));
}

absl::StatusOr<const v1::ContextGraph*> FindWholeGraph(const v1::BinaryInfo& info, const v1::Method& method) {
  if (!method.cpu_operators().empty()) {
    return absl::UnimplementedError(absl::StrCat("it runs ", method.cpu_operators(0).name(), " on the CPU"));
  }
  if (method.delegates_size() != 1) {
    return absl::UnimplementedError(absl::StrCat("it has ", method.delegates_size(), " partitions"));
  }
  const v1::Payload& payload = info.payloads(method.delegates(0).payload());
  const auto graph = std::ranges::find(payload.graphs(), method.delegates(0).graph(), &v1::ContextGraph::name);
  if (payload.kind() == v1::PAYLOAD_KIND_CONTEXT_BINARY && graph != payload.graphs().end()) return &*graph;
  return absl::UnimplementedError("it holds no context binary for just one SoC");
}

}  // namespace

absl::StatusOr<std::vector<std::string>> WrapContext(const fs::path& binary, const v1::BinaryInfo& info,
                                                     const v1::Method& method, const fs::path& folder) {
  HF_ASSIGN_OR_RETURN(const v1::ContextGraph* graph, FindWholeGraph(info, method));
  HF_ASSIGN_OR_RETURN(const std::string model, Model(method, *graph));
  HF_ASSIGN_OR_RETURN(const TempFolder dumped, TempFolder::Create(folder));
  HF_ASSIGN_OR_RETURN(const v1::BinaryDump dump, DumpBinary(binary, dumped.path()));
  const std::string& sha256 = info.payloads(method.delegates(0).payload()).sha256();
  const auto context = std::ranges::find(dump.files(), sha256, &v1::File::sha256);
  if (context == dump.files().end()) return absl::InvalidArgumentError("it has changed while it was read");
  std::error_code error;
  fs::rename(dumped.path() / context->name(), folder / kContextName, error);
  HF_RETURN_IF_ERROR(absl::ErrnoToStatus(error.value(), absl::StrCat("cannot write in ", folder.string())));
  HF_RETURN_IF_ERROR(WriteFileAtomically(folder / kModelName, model));
  return std::vector<std::string>{kModelName, kContextName};
}

}  // namespace hexforge
