#include "server/regression/dry_run.h"

#include <set>

#include "common/os/status.h"
#include "common/text/enum_words.h"
#include "server/cache/results.h"
#include "server/jobs/kind/plan_builder.h"
#include "server/regression/cell_jobs.h"

namespace hexforge {
namespace {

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

absl::StatusOr<std::vector<v1::PlannedCell>> PlanCells(Database& database, Jobs& jobs, const SocCatalogue& socs,
                                                       const DraftBatch& draft, absl::FunctionRef<bool()> abandoned) {
  std::vector<v1::PlannedCell> cells;
  for (const records::Cell& cell : draft.cells) {
    if (abandoned()) return absl::CancelledError("the plan was abandoned");
    HF_ASSIGN_OR_RETURN(v1::Job request, NextJob(draft.batch.view(), draft.entries[cell.entry()], cell, socs));
    HF_ASSIGN_OR_RETURN(const records::Job job, jobs.Prepare(draft.batch.project(), std::move(request)));
    v1::PlannedCell& planned = cells.emplace_back();
    planned.set_model(cell.view().model());
    planned.set_soc(cell.view().soc());
    planned.set_precision(cell.view().precision());
    planned.set_toolchain(job.view().toolchain());
    planned.set_problem(ProblemOf(job));
    if (!planned.problem().empty()) continue;
    HF_RETURN_IF_ERROR(database.ReadFor([&](Transaction& tx) {
      std::set<int> seen;
      for (const int goal : GoalsOf(job.plan().targets(0), /*sure_only=*/true)) Visit(tx, job, goal, seen, planned);
    }));
  }
  return cells;
}

}  // namespace hexforge
