// ONNX Runtime: reading the EPContext models that it compiles to, and running them.

#include <map>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "common/os/file.h"
#include "common/os/status.h"
#include "common/qnn/binaries/qnn_payload.h"
#include "common/qnn/binaries/runtime.h"
#include "common/qnn/binaries/signatures.h"
#include "common/qnn/models/limits.h"
#include "common/qnn/models/onnx/onnx_model.h"
#include "common/qnn/models/onnx/wire.h"
#include "common/text/printable.h"

namespace hexforge {
namespace {

// Field numbers of onnx.proto.
constexpr uint32_t kModelGraph = 7, kGraphNode = 1, kGraphInitializer = 5, kGraphInput = 11, kGraphOutput = 12;
constexpr uint32_t kNodeName = 3, kNodeOperator = 4, kNodeAttribute = 5, kNodeDomain = 7;
constexpr uint32_t kAttributeName = 1, kAttributeInt = 3, kAttributeString = 4;
constexpr uint32_t kTensorName = 8, kValueName = 1, kModelMetadata = 14, kEntryKey = 1, kEntryValue = 2;

constexpr size_t kMaxContextFiles = 1000;

// An EPContext node's attributes. Those that are never taken are its options.
class Attributes {
 public:
  absl::Status Read(absl::string_view node, Contents& contents) {
    return ForEachField(node, [&](const WireField& field) {
      if (!field.IsBytes(kNodeAttribute)) return absl::OkStatus();
      by_name_[BytesField(field.bytes, kAttributeName)] = field.bytes;
      return contents.Count(1);
    });
  }

  absl::string_view TakeString(absl::string_view name) { return BytesField(Take(name), kAttributeString); }

  // The operator's flags are on unless they are given.
  bool TakeFlag(absl::string_view name) {
    const absl::string_view attribute = Take(name);
    return attribute.empty() || VarintField(attribute, kAttributeInt) != 0;
  }

  void ListRest(v1::Delegate& delegate) const {
    for (const auto& [name, attribute] : by_name_) {
      const absl::string_view text = BytesField(attribute, kAttributeString);
      (*delegate.mutable_options())[ShownName(name)] =
          text.data() != nullptr ? ShownName(text) : absl::StrCat(VarintField(attribute, kAttributeInt));
    }
  }

 private:
  absl::string_view Take(absl::string_view name) {
    const auto entry = by_name_.extract(name);
    return entry ? entry.mapped() : absl::string_view();
  }

  std::map<absl::string_view, absl::string_view> by_name_;
};

class GraphReader {
 public:
  GraphReader(absl::string_view stem, NeighbourReader read_neighbour, Contents& contents)
      : stem_(stem), read_neighbour_(read_neighbour), contents_(contents), method_(*contents.info.add_methods()) {}

  absl::Status Read(absl::string_view graph) {
    method_.set_name("forward");
    std::set<absl::string_view> weights;
    HF_RETURN_IF_ERROR(ForEachField(graph, [&](const WireField& field) {
      if (field.IsBytes(kGraphNode)) return ReadNode(field.bytes);
      if (!field.IsBytes(kGraphInitializer)) return absl::OkStatus();
      weights.insert(BytesField(field.bytes, kTensorName));
      return contents_.Count(1);
    }));
    if (method_.delegates().empty()) {
      return absl::InvalidArgumentError("it is an ONNX model that is not compiled: it has no EPContext node");
    }
    SetCpuOperators(operators_, method_);
    HF_RETURN_IF_ERROR(FindSharedPayloads());
    return ForEachField(graph, [&](const WireField& field) {
      if (field.IsBytes(kGraphOutput)) return ReadValue(field.bytes, *method_.add_outputs());
      if (!field.IsBytes(kGraphInput) || weights.contains(BytesField(field.bytes, kValueName))) return absl::OkStatus();
      return ReadValue(field.bytes, *method_.add_inputs());
    });
  }

 private:
  absl::Status ReadValue(absl::string_view value_info, v1::Tensor& tensor) {
    HF_ASSIGN_OR_RETURN(tensor, ReadOnnxValue(value_info));
    return contents_.Count(1);
  }

  absl::Status ReadNode(absl::string_view node) {
    const absl::string_view type = BytesField(node, kNodeOperator), domain = BytesField(node, kNodeDomain);
    if (type == "EPContext") return ReadPartition(node);
    const bool is_new = ++operators_[absl::StrCat(ShownName(domain), domain.empty() ? "" : ".", ShownName(type))] == 1;
    return contents_.Count(is_new ? 1 : 0);
  }

  absl::Status ReadPartition(absl::string_view node) {
    HF_RETURN_IF_ERROR(contents_.Count(1));
    Attributes attributes;
    HF_RETURN_IF_ERROR(attributes.Read(node, contents_));
    v1::Delegate& delegate = *method_.add_delegates();
    delegate.set_id(ShownName(attributes.TakeString("source")));
    const absl::string_view partition = attributes.TakeString("partition_name");
    delegate.set_graph(ShownName(partition.empty() ? BytesField(node, kNodeName) : partition));
    const absl::string_view context = attributes.TakeString("ep_cache_context");
    const absl::string_view dlc = attributes.TakeString("ep_dlc_context");
    const absl::string_view version = attributes.TakeString("ep_sdk_version");
    const bool is_main = attributes.TakeFlag("main_context"), embedded = attributes.TakeFlag("embed_mode");
    attributes.ListRest(delegate);
    if (!is_main) {
      sharing_.push_back(&delegate);
      return absl::OkStatus();
    }

    const std::string source = absl::AsciiStrToLower(delegate.id());
    const bool is_qnn = source == "qnnexecutionprovider" || source == "qnn" || source == "qairtexport";
    HF_ASSIGN_OR_RETURN(const int index, !dlc.empty() ? AddFile(dlc, is_qnn)
                                         : embedded   ? AddEmbedded(context, is_qnn)
                                                      : AddFile(context, is_qnn));
    delegate.set_payload(index);
    v1::Payload& payload = *contents_.info.mutable_payloads(index);
    if (is_qnn && payload.qnn_build().empty()) payload.set_qnn_build(ShownName(absl::StripPrefix(version, "v")));
    return absl::OkStatus();
  }

  absl::StatusOr<int> AddPayload(absl::string_view bytes, bool is_qnn, const std::string& dump_name) {
    v1::Payload& payload = contents_.AddPayload(bytes);
    payload.set_kind(v1::PAYLOAD_KIND_OTHER);
    if (is_qnn) {
      HF_RETURN_IF_ERROR(ReadQnnPayload(bytes, payload, contents_));
      contents_.dump.push_back({dump_name, bytes});
    }
    return contents_.info.payloads_size() - 1;
  }

  absl::StatusOr<int> AddEmbedded(absl::string_view bytes, bool is_qnn) {
    const int index = contents_.info.payloads_size();
    const std::string number = index == 0 ? "" : absl::StrCat("_", index);
    return AddPayload(bytes, is_qnn, absl::StrCat(ShownName(stem_), "_qnn", number, ".bin"));
  }

  absl::StatusOr<int> AddFile(absl::string_view location, bool is_qnn) {
    const std::string name = OnnxFileName(location);
    if (name.empty()) {
      return absl::InvalidArgumentError(absl::StrCat("the path of its context binary, '", ShownName(location),
                                                     "', is malformed or leads outside the model's folder"));
    }
    const auto [known, is_new] = files_.try_emplace(name, contents_.info.payloads_size());
    if (!is_new) return known->second;
    if (files_.size() > kMaxContextFiles) return PastLimit(kMaxContextFiles, "context files");
    const absl::StatusOr<absl::string_view> bytes = read_neighbour_(name);
    if (absl::IsNotFound(bytes.status())) {
      contents_.info.add_payloads()->set_kind(is_qnn ? v1::PAYLOAD_KIND_CONTEXT_BINARY : v1::PAYLOAD_KIND_OTHER);
      contents_.Note(absl::StrCat("Its context binary ", name, " is not beside it. It cannot run without that file."));
    } else {
      HF_RETURN_IF_ERROR(bytes.status());
      HF_RETURN_IF_ERROR(Annotate(AddPayload(*bytes, is_qnn, std::filesystem::path(name).filename()).status(), name));
    }
    contents_.info.mutable_payloads(known->second)->set_file(name);
    return known->second;
  }

  // A node that is not a main one runs a graph of another node's context.
  absl::Status FindSharedPayloads() {
    if (contents_.info.payloads().empty()) return absl::DataLossError("no EPContext node holds a context binary");
    std::map<absl::string_view, int> holders;
    for (int i = 0; i < contents_.info.payloads_size(); ++i) {
      for (const v1::ContextGraph& graph : contents_.info.payloads(i).graphs()) holders.emplace(graph.name(), i);
    }
    for (v1::Delegate* delegate : sharing_) delegate->set_payload(holders[delegate->graph()]);
    return absl::OkStatus();
  }

  const absl::string_view stem_;
  const NeighbourReader read_neighbour_;
  Contents& contents_;
  v1::Method& method_;
  std::map<std::string, int> operators_, files_;
  std::vector<v1::Delegate*> sharing_;
};

absl::Status ReadModel(absl::string_view bytes, GraphReader reader) {
  if (bytes.size() > kMaxOnnxBytes) return PastLimit("2 GiB", "in one ONNX file, which protobuf cannot read");
  HF_RETURN_IF_ERROR(ForEachField(bytes, [](const WireField&) { return absl::OkStatus(); }));
  const absl::string_view graph = BytesField(bytes, kModelGraph);
  return graph.empty() ? absl::DataLossError("it has no graph") : reader.Read(graph);
}

absl::Status ReadSignatures(absl::string_view model, Contents& contents) {
  absl::string_view json;
  HF_RETURN_IF_ERROR(ForEachField(model, [&](const WireField& field) {
    if (field.IsBytes(kModelMetadata) && BytesField(field.bytes, kEntryKey) == kSignaturesKey) {
      json = BytesField(field.bytes, kEntryValue);
    }
    return absl::OkStatus();
  }));
  if (!json.empty()) ApplySignatures(json, contents);
  return absl::OkStatus();
}

absl::Status ReadEpContext(absl::string_view bytes, absl::string_view stem, NeighbourReader read_neighbour,
                           Contents& contents) {
  const absl::Status read = ReadModel(bytes, GraphReader(stem, read_neighbour, contents));
  if (read.ok()) return ReadSignatures(bytes, contents);
  if (!absl::IsDataLoss(read) && !absl::IsResourceExhausted(read)) return read;
  const absl::string_view what = absl::IsDataLoss(read) ? "cut off or damaged" : "past a limit";
  return absl::InvalidArgumentError(absl::StrCat("it is an ONNX model that is ", what, ": ", read.message()));
}

constexpr RunnerProgram kRunner = SmallRunner(/*wrapped=*/false);

}  // namespace

extern const Runtime kOnnxRuntime{.id = v1::BINARY_FORMAT_EP_CONTEXT,
                                  .binary_kind = "ONNX model with EPContext nodes",
                                  .binary_ending = "_ctx.onnx",
                                  .recognizes = LooksLikeOnnx,
                                  .read = ReadEpContext,
                                  .runner = &kRunner,
                                  .stand_in = &kNetRun,
                                  .has_one_graph = true};

}  // namespace hexforge
