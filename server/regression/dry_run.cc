// What a batch would do.
#include <set>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/os/status.h"
#include "common/text/enum_words.h"
#include "server/cache/results.h"
#include "server/jobs/kind/plan_builder.h"
#include "server/regression/batches.h"
#include "server/regression/cell_jobs.h"
#include "server/regression/reports/reports.h"

namespace hexforge {
namespace {

constexpr size_t kPieceBytes = 256 << 10;

// A cached step needs none of those before it. The first that is visited makes the binary.
void Visit(Transaction& tx, const records::Job& job, int index, std::set<int>& seen, v1::PlannedCell& planned) {
  if (!seen.insert(index).second) return;
  const records::Node& node = job.plan().nodes(index);
  const std::string& key = node.work().key();
  if (!key.empty() && !job.view().no_cache() && FindResult(tx, job.project(), key)) {
    if (seen.size() == 1) planned.set_cached(true);
    return;
  }
  for (const records::Source& source : node.sources()) Visit(tx, job, source.node(), seen, planned);
  planned.add_steps(Word(node.work().kind()));
}

std::string ProblemOf(const records::Job& job) {
  if (!job.view().problems().empty()) return job.view().problems(0).summary();
  if (!job.has_plan()) return "No worker has announced its toolchain yet.";
  return job.view().targets(0).diagnosis().summary();
}

}  // namespace

// Preflights and plans every cell, and looks its keys up.
absl::Status Batches::Plan(const std::string& project, const v1::PlanBatchRequest& request,
                           absl::FunctionRef<bool(const v1::PlanBatchResponse&)> send,
                           absl::FunctionRef<bool()> abandoned) {
  HF_ASSIGN_OR_RETURN(const DraftBatch draft, drafter_.FromSuite(project, "", request.suite(), request.options()));
  std::vector<v1::PlannedCell> cells;
  for (const records::Cell& cell : draft.cells) {
    if (abandoned()) return absl::CancelledError("the plan was abandoned");
    HF_ASSIGN_OR_RETURN(v1::Job next, NextJob(draft.batch.view(), draft.entries[cell.entry()], cell, socs_));
    HF_ASSIGN_OR_RETURN(const records::Job job, jobs_.Prepare(project, std::move(next)));
    v1::PlannedCell& planned = cells.emplace_back();
    planned.set_model(cell.view().model());
    planned.set_soc(cell.view().soc());
    planned.set_precision(cell.view().precision());
    planned.set_toolchain(job.view().toolchain());
    planned.set_problem(ProblemOf(job));
    if (!planned.problem().empty()) continue;
    HF_RETURN_IF_ERROR(database_.ReadFor([&](Transaction& tx) {
      std::set<int> seen;
      for (const int goal : GoalsOf(job.plan().targets(0), /*sure_only=*/true)) Visit(tx, job, goal, seen, planned);
    }));
  }

  const std::string table = PlanTable(cells);
  const std::vector<absl::string_view> lines = absl::StrSplit(absl::StripSuffix(table, "\n"), '\n');
  v1::PlanBatchResponse piece;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (i < cells.size()) *piece.add_cells() = cells[i];
    absl::StrAppend(piece.mutable_text(), lines[i], "\n");
    if (piece.text().size() < kPieceBytes && i + 1 < lines.size()) continue;
    if (!send(piece)) return absl::UnavailableError("the stream was cut");
    piece.Clear();
  }
  return absl::OkStatus();
}

}  // namespace hexforge
