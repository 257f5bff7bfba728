// Taking live batches forward. It looks only at the cells that have a job, and at the next few that need one, so a step
// costs the same in a batch of any size. It keeps nothing in memory: every server may run one.
#pragma once

#include <stop_token>
#include <string>

#include "server/jobs/jobs.h"

namespace hexforge {

// Thread-safe.
class BatchDriver {
 public:
  BatchDriver(Database& database, Jobs& jobs, const SocCatalogue& socs)
      : database_(database), jobs_(jobs), socs_(socs) {}

  // Gives each live batch one turn: collects results and starts jobs. True if there may be more to do at once.
  absl::StatusOr<bool> Advance();
  // Ends the batches that are past their deadline.
  absl::Status Sweep();

  // Repeats both until `stop`, each on its own thread: a slow preflight must not put a deadline off.
  void Run(std::stop_token stop);

 private:
  absl::StatusOr<bool> Advance(const std::string& batch_id);

  Database& database_;
  Jobs& jobs_;
  const SocCatalogue& socs_;
};

}  // namespace hexforge
