#include "workers/shared_work.h"

#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "common/os/file.h"
#include "common/qnn/models/source_format.h"

namespace hexforge {
namespace {

// No input has these names: a compile's are in folders.
constexpr char kLowering[] = "lowering";
constexpr char kPasses[] = "passes";

// With the digest of each model's code in the place of its own. A step trusts the file that it is left, so it must come
// from a step that has run no other code.
std::optional<v1::Task> WithoutWeights(v1::Task task, const std::filesystem::path& inputs) {
  for (v1::TaskGraph& graph : *task.mutable_compile()->mutable_graphs()) {
    const auto digest = FormatOf(graph.format()).code_digest;
    if (digest == nullptr) return std::nullopt;
    const absl::StatusOr<MappedFile> model = MappedFile::Open(inputs / graph.model());
    graph.set_model(model.ok() ? digest(model->bytes()) : "");
    if (graph.model().empty()) return std::nullopt;
  }
  // The others are data.
  task.clear_inputs();
  task.mutable_compile()->clear_recipe();
  return task;
}

}  // namespace

v1::Task ShareWork(const Attempt& attempt) {
  v1::Task task = attempt.lease.task();
  if (!task.has_compile() || attempt.lease.no_cache()) return task;
  const auto share = [&](const char* name, v1::Task covered) {
    covered.mutable_compile()->clear_socs();
    return attempt.share(
        absl::StrCat(name, "/", attempt.lease.toolchain_fingerprint(), "/", covered.SerializeAsString()), name);
  };
  task.mutable_compile()->set_lowering(kLowering);
  if (share(kLowering, task)) return task;
  if (const std::optional<v1::Task> covered = WithoutWeights(task, attempt.inputs)) {
    share(kPasses, *covered);
    task.mutable_compile()->set_passes(kPasses);
  }
  return task;
}

}  // namespace hexforge
