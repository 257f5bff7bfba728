// Accepting batches, and cancelling them.
#pragma once

#include <string>

#include "server/jobs/jobs.h"
#include "server/regression/draft.h"

namespace hexforge {

// Thread-safe. BatchService says what its calls promise.
class Batches {
 public:
  Batches(Database& database, Blobs& blobs, Jobs& jobs, const SocCatalogue& socs)
      : database_(database), jobs_(jobs), socs_(socs), drafter_(database, blobs, socs) {}

  absl::StatusOr<v1::CheckSuiteResponse> Check(const v1::CheckSuiteRequest& request) { return drafter_.Check(request); }
  absl::Status Plan(const std::string& project, const v1::PlanBatchRequest& request,
                    absl::FunctionRef<bool(const v1::PlanBatchResponse&)> send, absl::FunctionRef<bool()> abandoned);
  absl::StatusOr<v1::Batch> Submit(const std::string& project, const std::string& default_submitter,
                                   const v1::SubmitBatchRequest& request);
  absl::StatusOr<v1::Batch> Rerun(const std::string& project, const v1::RerunBatchRequest& request);
  absl::StatusOr<v1::Batch> Cancel(const std::string& project, const std::string& id);

 private:
  // Gives the batch that has the request id, unless that ended without a verdict. Otherwise it accepts the draft.
  absl::StatusOr<v1::Batch> Accept(const std::string& project, const std::string& request_id,
                                   const google::protobuf::Message& request,
                                   absl::FunctionRef<absl::StatusOr<DraftBatch>()> make_draft);

  Database& database_;
  Jobs& jobs_;
  const SocCatalogue& socs_;
  Drafter drafter_;
};

}  // namespace hexforge
