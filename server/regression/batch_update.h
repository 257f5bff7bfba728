// Changing a live batch, within one transaction.
#pragma once

#include "server/jobs/jobs.h"
#include "server/regression/batch_table.h"

namespace hexforge {

// Another server may have got there first, so each call looks at the cell again and does nothing if it is too late.
class BatchUpdate {
 public:
  BatchUpdate(Transaction& tx, Jobs& jobs, records::Batch batch) : tx_(tx), jobs_(jobs), batch_(std::move(batch)) {}

  // Takes in the result of the cell's job, if that has ended.
  void Collect(int place);
  // Accepts the job that was prepared for the cell, which was then `seen`. An error ends the cell as unmeasured.
  void Start(const records::Cell& seen, absl::StatusOr<records::Job>& job);
  // Cancels its jobs, and leaves every cell that has not ended unmeasured.
  void Cancel();
  void TimeOut();

  // Ends the batch if its cells have all ended, and saves it.
  v1::Batch Finish() &&;

 private:
  const std::string& id() const { return batch_.view().id(); }
  void CutShort(const std::string& why);
  // `job` has ended.
  void TakeInJob(const v1::Job& job, records::Cell& cell);
  void End();

  Transaction& tx_;
  Jobs& jobs_;
  records::Batch batch_;
  bool cancelled_ = false;
};

}  // namespace hexforge
