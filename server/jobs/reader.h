// Showing jobs to clients.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "common/qnn/socs/catalogue.h"
#include "hexforge/v1/job_service.pb.h"
#include "server/store/database.h"
#include "server/store/records.pb.h"

namespace hexforge {

class WaitingReasons;

// The job with what is not stored in it, because it changes without the job: waiting reasons and stages.
v1::Job Snapshot(Transaction& tx, const records::Job& job);
// For many jobs in one transaction.
v1::Job Snapshot(Transaction& tx, WaitingReasons& reasons, records::Job job);

// Thread-safe. JobService says what its calls promise. A stream ends early when `send` gives false or `abandoned` true.
class JobReader {
 public:
  JobReader(Database& database, const SocCatalogue& socs) : database_(database), socs_(socs) {}

  absl::StatusOr<v1::Job> Get(const std::string& project, const std::string& id);
  absl::StatusOr<v1::ListJobsResponse> List(const std::string& project, v1::ListJobsRequest request);
  absl::Status Watch(const std::string& project, const std::string& id, absl::FunctionRef<bool(const v1::Job&)> send,
                     absl::FunctionRef<bool()> abandoned);
  absl::Status StreamLogs(const std::string& project, const v1::StreamLogsRequest& request,
                          absl::FunctionRef<bool(const v1::StreamLogsResponse&)> send,
                          absl::FunctionRef<bool()> abandoned);

 private:
  Database& database_;
  const SocCatalogue& socs_;
};

}  // namespace hexforge
