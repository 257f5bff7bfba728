#include "common/qnn/binaries/diff.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/qnn/binaries/describe.h"
#include "common/qnn/binaries/runtime.h"

namespace hexforge {
namespace {

using Tensors = google::protobuf::RepeatedPtrField<v1::Tensor>;

// Calls `compare(key, first, second)` for each key that either map has. A side that lacks it gives an empty value.
template <typename Map, typename Compare>
void ForEachKey(const Map& first, const Map& second, Compare compare) {
  std::set<std::string> keys;
  for (const auto& entry : first) keys.insert(entry.first);
  for (const auto& entry : second) keys.insert(entry.first);
  using Value = typename Map::mapped_type;
  for (const std::string& key : keys) {
    compare(key, first.count(key) ? first.at(key) : Value(), second.count(key) ? second.at(key) : Value());
  }
}

std::map<std::string, const v1::Method*> MethodsByName(const v1::BinaryInfo& info) {
  std::map<std::string, const v1::Method*> methods;
  for (const v1::Method& method : info.methods()) methods[method.name()] = &method;
  return methods;
}

std::map<std::string, std::string> OperatorCounts(const v1::Method& method) {
  std::map<std::string, std::string> counts;
  for (const v1::OperatorCount& entry : method.cpu_operators()) counts[entry.name()] = absl::StrCat(entry.count());
  return counts;
}

const v1::ContextGraph& GraphOf(const v1::Delegate& delegate, const v1::Payload& payload) {
  for (const v1::ContextGraph& graph : payload.graphs()) {
    if (graph.name() == delegate.graph()) return graph;
  }
  return v1::ContextGraph::default_instance();
}

class Comparison {
 public:
  Comparison(const v1::BinaryInfo& first, const v1::BinaryInfo& second) : first_(first), second_(second) {}

  v1::BinaryDiff Run() && {
    Structure("format", RuntimeOf(first_.format()).binary_kind, RuntimeOf(second_.format()).binary_kind);
    Structure("SoCs", absl::StrJoin(first_.socs(), ", "), absl::StrJoin(second_.socs(), ", "));
    Structure("QNN version", first_.qnn_version(), second_.qnn_version());
    Structure("payloads", first_.payloads_size(), second_.payloads_size());
    Bytes("size", first_.size_bytes(), second_.size_bytes());
    Bytes("SHA-256", first_.sha256(), second_.sha256());
    ForEachKey(MethodsByName(first_), MethodsByName(second_), [&](const std::string& name, auto* first, auto* second) {
      Structure("method " + name, first ? "present" : "", second ? "present" : "");
      if (first && second) CompareMethods(absl::StrCat("method ", name, ", "), *first, *second);
    });
    for (int i = 0; i < std::min(first_.payloads_size(), second_.payloads_size()); ++i) {
      ComparePayloads(absl::StrCat("payload ", i, ", "), first_.payloads(i), second_.payloads(i));
    }
    diff_.set_verdict(!diff_.structure().empty() ? v1::DIFF_VERDICT_STRUCTURE
                      : !diff_.bytes().empty()   ? v1::DIFF_VERDICT_BYTES_ONLY
                                                 : v1::DIFF_VERDICT_IDENTICAL);
    return std::move(diff_);
  }

 private:
  static void Add(const std::string& property, const absl::AlphaNum& first, const absl::AlphaNum& second,
                  google::protobuf::RepeatedPtrField<v1::Difference>& differences) {
    if (first.Piece() == second.Piece()) return;
    v1::Difference& difference = *differences.Add();
    difference.set_property(property);
    difference.set_first(std::string(first.Piece()));
    difference.set_second(std::string(second.Piece()));
  }

  void Structure(const std::string& property, const absl::AlphaNum& first, const absl::AlphaNum& second) {
    Add(property, first, second, *diff_.mutable_structure());
  }

  void Bytes(const std::string& property, const absl::AlphaNum& first, const absl::AlphaNum& second) {
    Add(property, first, second, *diff_.mutable_bytes());
  }

  void CompareTensors(const std::string& where, const Tensors& first, const Tensors& second) {
    for (int i = 0; i < std::max(first.size(), second.size()); ++i) {
      Structure(absl::StrCat(where, " ", i), i < first.size() ? DescribeTensor(first[i]) : "",
                i < second.size() ? DescribeTensor(second[i]) : "");
    }
  }

  void CompareMethods(const std::string& where, const v1::Method& first, const v1::Method& second) {
    CompareTensors(where + "input", first.inputs(), second.inputs());
    CompareTensors(where + "output", first.outputs(), second.outputs());
    Structure(where + "constants", absl::StrJoin(first.constants(), ", "), absl::StrJoin(second.constants(), ", "));
    Bytes(where + "planned memory", first.planned_bytes(), second.planned_bytes());
    ForEachKey(OperatorCounts(first), OperatorCounts(second), [&](const auto& name, const auto& a, const auto& b) {
      Structure(absl::StrCat(where, "CPU operator ", name), a, b);
    });
    Structure(where + "delegates", first.delegates_size(), second.delegates_size());
    for (int i = 0; i < std::min(first.delegates_size(), second.delegates_size()); ++i) {
      CompareDelegates(absl::StrCat(where, "delegate ", i, ", "), first.delegates(i), second.delegates(i));
    }
  }

  void CompareDelegates(const std::string& where, const v1::Delegate& first, const v1::Delegate& second) {
    Structure(where + "id", first.id(), second.id());
    // Two backends have no options in common.
    if (first.id() != second.id()) return;
    Structure(where + "payload", first.payload(), second.payload());
    ForEachKey(first.options(), second.options(), [&](const auto& name, const auto& a, const auto& b) {
      Structure(absl::StrCat(where, "option ", name), a, b);
    });
    const v1::ContextGraph& first_graph = GraphOf(first, first_.payloads(first.payload()));
    const v1::ContextGraph& second_graph = GraphOf(second, second_.payloads(second.payload()));
    // A graph that could not be read is no difference, and many delegates can name one graph.
    if (first_graph.name().empty() || second_graph.name().empty()) return;
    if (compared_graphs_.contains(&first_graph) || compared_graphs_.contains(&second_graph)) return;
    compared_graphs_.insert({&first_graph, &second_graph});
    CompareTensors(where + "QNN input", first_graph.inputs(), second_graph.inputs());
    CompareTensors(where + "QNN output", first_graph.outputs(), second_graph.outputs());
  }

  void ComparePayloads(const std::string& where, const v1::Payload& first, const v1::Payload& second) {
    Structure(where + "kind", DescribeKind(first.kind()), DescribeKind(second.kind()));
    Structure(where + "backend", first.backend(), second.backend());
    Structure(where + "SoCs", DescribeSocs(first), DescribeSocs(second));
    Structure(where + "QNN build", first.qnn_build(), second.qnn_build());
    Bytes(where + "size", first.size_bytes(), second.size_bytes());
    Bytes(where + "SHA-256", first.sha256(), second.sha256());
  }

  const v1::BinaryInfo& first_;
  const v1::BinaryInfo& second_;
  std::set<const v1::ContextGraph*> compared_graphs_;
  v1::BinaryDiff diff_;
};

}  // namespace

v1::BinaryDiff DiffBinaries(const v1::BinaryInfo& first, const v1::BinaryInfo& second) {
  return Comparison(first, second).Run();
}

}  // namespace hexforge
