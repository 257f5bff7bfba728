#include "server/scheduler/golden_sample.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace hexforge {
namespace {

constexpr char kFolder[] = "golden/";

}  // namespace

v1::TaskResult WithGoldenSample(const v1::Task& task, v1::TaskResult result) {
  std::set<std::string> graphs;
  for (const v1::BinaryRun& run : task.run().runs()) {
    if (task.run().simulated() || run.reference().inputs_only() || !graphs.insert(run.graph()).second) continue;
    for (const auto& [start, kind] : {std::pair("/input_0_", "/input_"), std::pair("/golden_0_", "/output_")}) {
      const std::string prefix = run.reference_folder() + start;
      for (const v1::File& input : task.inputs()) {
        if (absl::string_view rest = input.name(); absl::ConsumePrefix(&rest, prefix)) {
          (*result.add_files() = input).set_name(absl::StrCat(kFolder, run.graph(), kind, rest));
        }
      }
    }
  }
  return result;
}

bool IsOfGoldenSample(const v1::File& file) { return file.name().starts_with(kFolder); }

}  // namespace hexforge
