#include "device_farm/runs/context_feed.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "common/os/file.h"
#include "common/os/status.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

using Tensors = google::protobuf::RepeatedPtrField<v1::Tensor>;

bool IsWritable(const ElementType& type) { return !type.is_float || type.name == "float32"; }

absl::Status Convert(const fs::path& from, const ElementType& from_type, const fs::path& to, const ElementType& to_type,
                     absl::FunctionRef<long double(long double)> map) {
  HF_ASSIGN_OR_RETURN(const MappedFile file, MappedFile::Open(from));
  const absl::string_view source = file.bytes();
  if (source.size() % from_type.bytes != 0) {
    return absl::InvalidArgumentError(absl::StrCat(from.filename().string(), " does not hold ", from_type.name));
  }
  std::string bytes;
  for (size_t at = 0; at < source.size(); at += from_type.bytes)
    AppendElement(map(from_type.read(&source[at])), to_type, bytes);
  return WriteFileAtomically(to, bytes);
}

// ONNX Runtime keeps a tensor's name, or takes the one on the far side of its Q/DQ node, which quantizers derive from
// it. Failing that, only a shape that no other tensor has is safe to go by.
absl::StatusOr<std::vector<int>> Pair(const Tensors& model, const Tensors& context) {
  using Likeness = bool (*)(const v1::Tensor&, const v1::Tensor&);
  static constexpr Likeness kLikenesses[] = {
      [](const v1::Tensor& a, const v1::Tensor& b) { return a.name() == b.name(); },
      [](const v1::Tensor& a, const v1::Tensor& b) { return absl::StartsWith(b.name(), a.name() + "_"); },
      [](const v1::Tensor& a, const v1::Tensor& b) { return std::ranges::equal(a.shape(), b.shape()); }};
  if (model.size() != context.size()) {
    return absl::UnimplementedError("its context binary does not have all its inputs and outputs");
  }
  std::vector<int> partners(model.size(), -1);
  for (const Likeness alike : kLikenesses) {
    for (int j = 0; j < context.size(); ++j) {
      if (std::ranges::count(partners, j) > 0) continue;
      std::vector<int> candidates;
      for (int i = 0; i < model.size(); ++i) {
        if (partners[i] < 0 && alike(model[i], context[j])) candidates.push_back(i);
      }
      if (candidates.size() == 1) partners[candidates[0]] = j;
    }
  }
  if (const auto alone = std::ranges::find(partners, -1); alone != partners.end()) {
    return absl::UnimplementedError(absl::StrCat("no tensor of its context binary is known to be its '",
                                                 model[static_cast<int>(alone - partners.begin())].name(), "'"));
  }
  return partners;
}

// `nodes` counts the model's QuantizeLinear nodes, for inputs, or its DequantizeLinear nodes.
absl::StatusOr<std::vector<Edge>> PlanEdges(const Tensors& model, const Tensors& context, int nodes,
                                            bool in_context_order) {
  HF_ASSIGN_OR_RETURN(const std::vector<int> partners, Pair(model, context));
  std::vector<Edge> edges(partners.size());
  for (int index = 0; index < model.size(); ++index) {
    Edge& edge = edges[in_context_order ? partners[index] : index];
    edge.index = index;
    edge.context = context[partners[index]];
    HF_ASSIGN_OR_RETURN(edge.model_type, FindElementType(model[index].dtype()));
    HF_ASSIGN_OR_RETURN(edge.context_type, FindElementType(edge.context.dtype()));
    if (!edge.Converts()) continue;
    const bool quantizes = edge.model_type.name == "float32" && edge.context.scale() > 0;
    if (edge.context_type.is_float || !IsWritable(edge.model_type) || edge.model_type.is_float != quantizes) {
      return absl::UnimplementedError(absl::StrCat("its '", model[index].name(), "' is ", edge.model_type.name,
                                                   ", but ", edge.context_type.name, " in its context binary"));
    }
    if (quantizes) --nodes;
  }
  if (nodes > 0) return absl::UnimplementedError("it has Q/DQ nodes on the CPU that are not at its edges");
  return edges;
}

// qnn-net-run replaces what it does not want in a file's name.
std::string Letters(absl::string_view name) {
  std::string letters(name);
  std::erase_if(letters, std::not_fn(absl::ascii_isalnum));
  return letters;
}

}  // namespace

absl::Status Edge::ToContext(const fs::path& from, const fs::path& to) const {
  return Convert(from, model_type, to, context_type, [this](long double value) -> long double {
    if (!model_type.is_float) return value;
    return std::nearbyint(static_cast<float>(value) / static_cast<float>(context.scale())) +
           static_cast<long double>(context.zero_point());
  });
}

absl::Status Edge::ToModel(const fs::path& from, const fs::path& to) const {
  return Convert(from, context_type, to, model_type, [this](long double value) {
    return model_type.is_float ? (value - static_cast<long double>(context.zero_point())) * context.scale() : value;
  });
}

absl::StatusOr<ContextFeed> PlanFeed(const v1::BinaryInfo& info) {
  const v1::Method& method = info.methods(0);
  int quantizers = 0;
  int dequantizers = 0;
  std::vector<std::string> others;
  for (const v1::OperatorCount& count : method.cpu_operators()) {
    const absl::string_view name = absl::StripPrefix(count.name(), "com.microsoft.");
    if (name == "QuantizeLinear") {
      quantizers += count.count();
    } else if (name == "DequantizeLinear") {
      dequantizers += count.count();
    } else {
      others.push_back(count.name());
    }
  }
  if (!others.empty())
    return absl::UnimplementedError(absl::StrCat("it runs ", absl::StrJoin(others, ", "), " on the CPU"));
  if (method.delegates_size() != 1) {
    return absl::UnimplementedError(absl::StrCat("it has ", method.delegates_size(), " partitions"));
  }
  const v1::Payload& payload = info.payloads(method.delegates(0).payload());
  if (payload.sha256().empty()) return absl::InvalidArgumentError(absl::StrCat(payload.file(), " is not beside it"));
  if (payload.kind() != v1::PAYLOAD_KIND_CONTEXT_BINARY || payload.graphs_size() != 1) {
    return absl::UnimplementedError("it does not hold a context binary with exactly one graph");
  }
  ContextFeed feed;
  HF_ASSIGN_OR_RETURN(feed.inputs, PlanEdges(method.inputs(), payload.graphs(0).inputs(), quantizers, true));
  HF_ASSIGN_OR_RETURN(feed.outputs, PlanEdges(method.outputs(), payload.graphs(0).outputs(), dequantizers, false));
  return feed;
}

FileSizes::const_iterator FindResult(const FileSizes& found, int sample, const std::string& tensor) {
  const std::string folder = absl::StrCat("Result_", sample, "/");
  for (const char* ending : {"_native.raw", ".raw"}) {
    if (const auto file = found.find(absl::StrCat(folder, tensor, ending)); file != found.end()) return file;
  }
  std::vector<FileSizes::const_iterator> alike;
  for (auto file = found.lower_bound(folder); file != found.end() && file->first.starts_with(folder); ++file) {
    const absl::string_view stem = absl::StripSuffix(absl::string_view(file->first).substr(folder.size()), ".raw");
    if (Letters(absl::StripSuffix(stem, "_native")) == Letters(tensor)) alike.push_back(file);
  }
  return alike.size() == 1 ? alike[0] : found.end();
}

}  // namespace hexforge
