#include "server/jobs/compile/sizes.h"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "absl/strings/str_join.h"
#include "common/os/status.h"
#include "server/jobs/kind/spec_checks.h"

namespace hexforge {
namespace {

absl::Status AddSizes(v1::Graph graph, size_t most_graphs, v1::CompileSpec& spec) {
  std::vector<std::string> inputs;
  std::map<std::string, std::vector<v1::InputShape>> shapes;
  size_t count = 1;
  for (const v1::InputShape& shape : graph.shapes()) {
    if (!shapes.contains(shape.name())) inputs.push_back(shape.name());
    shapes[shape.name()].push_back(shape);
    count = std::max(count, shapes[shape.name()].size());
  }
  graph.clear_shapes();
  std::vector<v1::Graph> sizes;
  std::set<std::string> seen;
  for (size_t size = 0; size < count; ++size) {
    v1::Graph each;
    for (const std::string& input : inputs) {
      const std::vector<v1::InputShape>& own = shapes[input];
      HF_RETURN_IF_ERROR(Require(own.size() == 1 || own.size() == count, "--shape gives '", input, "' ", own.size(),
                                 " shapes and another input ", count, ": give each one shape, or one for each size"));
      *each.add_shapes() = own[size % own.size()];
    }
    if (seen.insert(each.SerializeAsString()).second) sizes.push_back(std::move(each));
  }
  HF_RETURN_IF_ERROR(CheckCount("graphs", spec.graphs_size() + sizes.size(), most_graphs));
  for (const v1::Graph& size : sizes) {
    v1::Graph& added = *spec.add_graphs() = graph;
    *added.mutable_shapes() = size.shapes();
    if (sizes.size() == 1) break;
    added.set_size_of(graph.name());
    // After the inputs that tell the sizes apart, as far as it takes.
    for (int i = 0; i < size.shapes_size(); ++i) {
      const auto has_same = [&](int end) {
        return std::ranges::count_if(sizes, [&](const v1::Graph& other) {
          return std::equal(size.shapes().begin(), size.shapes().begin() + end, other.shapes().begin(),
                            [](const auto& a, const auto& b) { return std::ranges::equal(a.dims(), b.dims()); });
        });
      };
      if (has_same(i + 1) == has_same(i)) continue;
      absl::StrAppend(added.mutable_name(), "_", absl::StrJoin(size.shapes(i).dims(), "x"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SplitSizes(v1::CompileSpec& spec, size_t most_graphs) {
  google::protobuf::RepeatedPtrField<v1::Graph> given;
  given.Swap(spec.mutable_graphs());
  for (v1::Graph& graph : given) HF_RETURN_IF_ERROR(AddSizes(std::move(graph), most_graphs, spec));
  return absl::OkStatus();
}

}  // namespace hexforge
