#include "server/jobs/llm/worker_steps.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/ids/ids.h"
#include "common/text/units.h"

namespace hexforge {

int WorkerSteps::Add(v1::StepKind kind, records::Node node, int64_t memory_bytes, absl::string_view doing) {
  records::Needs any_size = node.work().needs();
  any_size.mutable_worker()->set_fingerprint(plan_.toolchain().fingerprint());
  int64_t most = 0;
  for (const Runner& runner : plan_.fleet().Able(any_size)) most = std::max(most, runner.worker->step_memory_bytes());
  if (most > 0 && most < memory_bytes && memory_bytes > refused_bytes_) {
    refused_bytes_ = memory_bytes;
    problem_ = MakeDiagnosis(Cause::kWorkerTooSmall,
                             absl::StrCat(doing, " this model needs about ", FormatBytes(memory_bytes),
                                          " of memory, and no worker gives a step more than ", FormatBytes(most), "."),
                             absl::StrCat("Start a worker, or `hexforge up`, with --slots 1 --step-memory ",
                                          (memory_bytes >> 30) + 1, "G on a machine that has that much."));
  }
  return plan_.AddWorkerStep(kind, std::move(node), memory_bytes);
}

}  // namespace hexforge
