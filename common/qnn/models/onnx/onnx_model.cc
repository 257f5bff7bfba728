#include "common/qnn/models/onnx/onnx_model.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/ids/ids.h"
#include "common/os/digest.h"
#include "common/os/file.h"
#include "common/os/status.h"
#include "common/qnn/models/foreign_file.h"
#include "common/qnn/models/limits.h"
#include "common/qnn/models/onnx/onnx_walk.h"
#include "common/qnn/models/onnx/wire.h"
#include "common/qnn/models/problem.h"
#include "common/qnn/models/source_format.h"
#include "common/text/printable.h"

namespace hexforge {
namespace {

// Field numbers of onnx.proto.
constexpr uint32_t kModelIrVersion = 1, kModelGraph = 7, kModelOpset = 8;
constexpr uint32_t kOpsetDomain = 1, kOpsetVersion = 2;
constexpr uint32_t kGraphInitializer = 5, kGraphInput = 11, kGraphSparseInitializer = 15;
constexpr uint32_t kNodeOperator = 4;
constexpr uint32_t kTensorName = 8, kTensorExternalData = 13, kTensorDataLocation = 14, kSparseValues = 1;
constexpr uint32_t kEntryKey = 1, kEntryValue = 2;
constexpr uint32_t kValueName = 1, kValueType = 2, kTypeTensor = 1, kTypeElement = 1, kTypeShape = 2;
constexpr uint32_t kShapeDimension = 1, kDimensionValue = 1, kDimensionName = 2;

constexpr size_t kMaxLocationBytes = 1000;

// Empty for a type that no binary takes.
absl::string_view DtypeName(int64_t data_type) {
  constexpr absl::string_view kNames[] = {"",      "float32", "uint8", "int8",    "uint16",  "int16",  "int32",
                                          "int64", "",        "bool",  "float16", "float64", "uint32", "uint64"};
  return data_type > 0 && data_type < std::ssize(kNames) ? kNames[data_type] : "";
}

absl::string_view TensorType(absl::string_view value_info) {
  return BytesField(BytesField(value_info, kValueType), kTypeTensor);
}

// `on_dynamic` is given the tensor so far and the name of each dimension that has no size.
absl::StatusOr<v1::Tensor> ReadValue(absl::string_view value_info,
                                     absl::FunctionRef<void(const v1::Tensor&, absl::string_view)> on_dynamic) {
  const absl::string_view type = TensorType(value_info);
  v1::Tensor tensor;
  tensor.set_name(Printable(BytesField(value_info, kValueName)));
  tensor.set_dtype(std::string(DtypeName(VarintField(type, kTypeElement))));
  HF_RETURN_IF_ERROR(ForEachField(BytesField(type, kTypeShape), [&](const WireField& field) {
    if (!field.IsBytes(kShapeDimension)) return absl::OkStatus();
    if (tensor.shape_size() == kMaxRank) return PastLimit(kMaxRank, "dimensions in a tensor");
    const int64_t size = std::max<int64_t>(VarintField(field.bytes, kDimensionValue, -1), -1);
    if (size < 0) on_dynamic(tensor, BytesField(field.bytes, kDimensionName));
    tensor.add_shape(size);
    return absl::OkStatus();
  }));
  return tensor;
}

class ModelReader {
 public:
  explicit ModelReader(v1::ModelInfo& info) : info_(info) {}

  absl::Status Read(absl::string_view model, absl::FunctionRef<void(absl::string_view)> content) {
    if (model.size() > kMaxOnnxBytes) return PastLimit("2 GiB", "in one ONNX file, which protobuf cannot read");
    const auto visit = [&](OnnxMessage message, absl::string_view bytes) {
      if (message == OnnxMessage::kNode) ReadOperator(BytesField(bytes, kNodeOperator));
      return message == OnnxMessage::kTensor ? ReadExternalData(bytes) : absl::OkStatus();
    };
    HF_RETURN_IF_ERROR(WalkOnnx(model, visit, content));
    HF_RETURN_IF_ERROR(ReadHeader(model));
    for (const absl::string_view input : inputs_) {
      if (!initializers_.contains(BytesField(input, kValueName))) HF_RETURN_IF_ERROR(AddInput(input));
    }
    AddProblems();
    return absl::OkStatus();
  }

 private:
  void ReadOperator(absl::string_view type) {
    compiled_ |= type == "EPContext";
    if (absl::EndsWith(type, "uantizeLinear") || absl::StartsWith(type, "QLinear")) info_.set_quantized(true);
  }

  absl::Status ReadExternalData(absl::string_view tensor) {
    bool external = false;
    int64_t offset = 0, length = 0;
    HF_RETURN_IF_ERROR(ForEachField(tensor, [&](const WireField& field) {
      external |= field.IsVarint(kTensorDataLocation) && field.varint != 0;
      if (!field.IsBytes(kTensorExternalData)) return absl::OkStatus();
      const absl::string_view key = BytesField(field.bytes, kEntryKey);
      if (key != "offset" && key != "length") return absl::OkStatus();
      int64_t& number = key == "offset" ? offset : length;
      const bool valid =
          absl::SimpleAtoi(BytesField(field.bytes, kEntryValue), &number) && number >= 0 && number <= INT64_MAX / 2;
      return valid ? absl::OkStatus() : absl::DataLossError(absl::StrCat("a tensor's external ", key, " is no size"));
    }));
    if (!external) return absl::OkStatus();
    // Loaders differ in which of several locations they take, so each one counts.
    return ForEachField(tensor, [&](const WireField& field) {
      const bool is_location = field.IsBytes(kTensorExternalData) && BytesField(field.bytes, kEntryKey) == "location";
      return is_location ? AddLocation(BytesField(field.bytes, kEntryValue), offset + length) : absl::OkStatus();
    });
  }

  absl::Status AddLocation(absl::string_view location, int64_t end) {
    const std::string name = OnnxFileName(location);
    if (name.empty()) {
      if (unsafe_seen_.insert(location).second) unsafe_.emplace_back(location.substr(0, kMaxLocationBytes));
    } else {
      if (!info_.external_data_bytes().contains(name)) info_.add_external_data(name);
      int64_t& bytes = (*info_.mutable_external_data_bytes())[name];
      bytes = std::max(bytes, end);
    }
    const bool many = unsafe_.size() + info_.external_data_size() > kMaxExternalFiles;
    return many ? PastLimit(kMaxExternalFiles, "external data files") : absl::OkStatus();
  }

  absl::Status ReadHeader(absl::string_view model) {
    bool has_graph = false, has_opset = false;
    HF_RETURN_IF_ERROR(ForEachField(model, [&](const WireField& field) {
      if (field.IsVarint(kModelIrVersion)) info_.set_format_version(field.varint);
      if (field.IsBytes(kModelOpset)) {
        has_opset = true;
        const absl::string_view domain = BytesField(field.bytes, kOpsetDomain);
        if (domain.empty() || domain == "ai.onnx") info_.set_opset_version(VarintField(field.bytes, kOpsetVersion));
      }
      if (!field.IsBytes(kModelGraph)) return absl::OkStatus();
      has_graph = true;
      return ReadGraph(field.bytes);
    }));
    if (!has_graph) return absl::DataLossError("it has no graph");
    return has_opset ? absl::OkStatus() : absl::DataLossError("it names no operator set, which comes at the end");
  }

  absl::Status ReadGraph(absl::string_view graph) {
    return ForEachField(graph, [&](const WireField& field) {
      if (field.IsBytes(kGraphInput)) inputs_.push_back(field.bytes);
      if (field.IsBytes(kGraphInitializer)) initializers_.insert(BytesField(field.bytes, kTensorName));
      if (field.IsBytes(kGraphSparseInitializer)) {
        initializers_.insert(BytesField(BytesField(field.bytes, kSparseValues), kTensorName));
      }
      const bool many = std::max(inputs_.size(), initializers_.size()) > kMaxTensors;
      return many ? PastLimit(kMaxTensors, "tensors") : absl::OkStatus();
    });
  }

  absl::Status AddInput(absl::string_view value_info) {
    if (info_.inputs_size() == kMaxInputs) return PastLimit(kMaxInputs, "inputs");
    HF_ASSIGN_OR_RETURN(const v1::Tensor input,
                        ReadValue(value_info, [&](const v1::Tensor& tensor, absl::string_view name) {
                          AddDynamicDimension(tensor, name);
                        }));
    // A scalar has a shape, with nothing in it.
    if (BytesField(TensorType(value_info), kTypeShape).data() == nullptr) info_.add_unranked_inputs(input.name());
    *info_.add_inputs() = input;
    return absl::OkStatus();
  }

  void AddDynamicDimension(const v1::Tensor& input, absl::string_view name) {
    v1::DynamicDimension& dimension = *info_.add_dynamic_dimensions();
    dimension.set_input(input.name());
    dimension.set_axis(input.shape_size());
    // Some converters give each unknown size the same stand-in for a name.
    if (name != "?" && name != "None" && name != "-1") dimension.set_symbol(Printable(name));
    dimension.set_factor(1);
    dimension.set_min(1);
  }

  void AddProblems() {
    if (compiled_) {
      *info_.add_problems() =
          MakeDiagnosis(Cause::kAlreadyCompiled, "The model is an EPContext model, which is already compiled.",
                        "Give the .onnx that it was made from. `hexforge inspect` and `hexforge run` take this one.");
    }
    if (!unsafe_.empty()) {
      *info_.add_problems() = MakeDiagnosis(
          Cause::kUnsafeExternalData,
          absl::StrCat("The model refers to external data that is not a file in its folder: ", QuotedList(unsafe_),
                       "."),
          "Save it with its data beside it: onnx.save(model, 'model.onnx', save_as_external_data=True, "
          "location='model.onnx.data').");
    }
  }

  v1::ModelInfo& info_;
  std::vector<absl::string_view> inputs_;
  absl::flat_hash_set<absl::string_view> initializers_, unsafe_seen_;
  std::vector<std::string> unsafe_;
  bool compiled_ = false;
};

absl::Status ReadOnnxModel(absl::string_view bytes, v1::ModelInfo& info) {
  Sha256 digest;
  digest.UpdateField("onnx");
  HF_RETURN_IF_ERROR(ModelReader(info).Read(bytes, [&](absl::string_view piece) { digest.Update(piece); }));
  info.set_content_sha256(digest.Finish());
  return absl::OkStatus();
}

std::vector<std::string> OnnxExternalData(absl::string_view bytes) {
  v1::ModelInfo info;
  if (!ModelReader(info).Read(bytes, [](absl::string_view) {}).ok()) return {};
  return {info.external_data().begin(), info.external_data().end()};
}

// The newest ONNX that a release of ONNX Runtime loads. An older release loads no more than that.
struct OnnxSupport {
  Release runtime;
  int64_t ir_version;
  int64_t opset;
};
constexpr OnnxSupport kOnnxSupport[] = {{{1, 32}, 14, 28}};

std::vector<v1::Diagnosis> CheckRelease(const v1::ModelInfo& model, const Release& ours) {
  for (const OnnxSupport& support : kOnnxSupport) {
    if (ours > support.runtime) continue;
    std::vector<v1::Diagnosis> problems;
    const auto check = [&](absl::string_view what, int64_t version, int64_t newest, absl::string_view how) {
      if (version <= newest) return;
      problems.push_back(
          MakeDiagnosis(Cause::kNewerOnnx,
                        absl::StrCat("The model has ONNX ", what, " ", version, ", and the toolchain's ONNX Runtime ",
                                     ReleaseText(ours), " loads none past ", newest, "."),
                        absl::StrCat(how, newest, ", or pick a newer toolchain with --toolchain.")));
    };
    check("IR version", model.format_version(), support.ir_version, "Save it with model.ir_version = ");
    check("opset", model.opset_version(), support.opset, "Export it with opset_version=");
    return problems;
  }
  return {};
}

}  // namespace

std::string OnnxFileName(absl::string_view location) {
  // With the last, ONNX Runtime takes the offset for an address in its own memory.
  if (location.size() > kMaxLocationBytes || absl::StartsWith(location, "/") ||
      absl::StrContains(location, "_ORT_MEM_ADDR_")) {
    return "";
  }
  const std::string name = absl::StrJoin(
      absl::StrSplit(location, '/', [](absl::string_view part) { return !part.empty() && part != "."; }), "/");
  const bool windows_path = absl::StrContains(name, '\\') || absl::ClippedSubstr(name, 1, 2) == ":/";
  return IsSafeRelativePath(name) && !windows_path && Printable(name, 2 * kMaxLocationBytes) == name ? name : "";
}

absl::StatusOr<v1::Tensor> ReadOnnxValue(absl::string_view value_info) {
  return ReadValue(value_info, [](const v1::Tensor&, absl::string_view) {});
}

bool LooksLikeOnnx(absl::string_view bytes) {
  // Versions 1 and 2 are from 2017, and a TensorFlow SavedModel starts as they do.
  constexpr int64_t kOldest = 3, kFarFuture = 100;
  const int64_t version = VarintField(bytes.substr(0, kMaxOnnxBytes), kModelIrVersion);
  if (version < kOldest || version > kFarFuture || FindSignature(bytes)) return false;
  // Writers put the version first. Where it is not, it may be there by chance.
  return bytes[0] == kModelIrVersion << 3 || !BytesField(bytes.substr(0, kMaxOnnxBytes), kModelGraph).empty();
}

extern const SourceFormat kOnnx{.id = v1::MODEL_FORMAT_ONNX,
                                .name = "ONNX",
                                .extension = ".onnx",
                                .runtime = v1::BINARY_FORMAT_EP_CONTEXT,
                                .recognizes = LooksLikeOnnx,
                                .read = ReadOnnxModel,
                                .loader = "onnxruntime",
                                .check_loadable = CheckRelease,
                                .external_data = OnnxExternalData};

}  // namespace hexforge
