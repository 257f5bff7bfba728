// One lease, from its claim to its end.
#pragma once

#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "client/connection/blobs.h"
#include "client/lease/heartbeat.h"
#include "client/lease/kept_inputs.h"
#include "client/lease/lease_loop.h"
#include "common/ids/ids.h"

namespace hexforge {

// Not thread-safe.
class HeldLease {
 public:
  // Renews the lease from now on.
  HeldLease(Connection& connection, KeptInputs& inputs, v1::Lease lease);

  // Lays out the inputs in a new folder under `parent`, executes, uploads and finishes. On `stop` it hands the step
  // back.
  void Run(const std::filesystem::path& parent, const Executor& execute, std::stop_token stop);

 private:
  // As Attempt::share got them.
  struct Shared {
    std::string key;
    std::string name;
  };

  absl::Status Work(const std::filesystem::path& folder, const Executor& execute);
  absl::Status PlaceInputs(const std::filesystem::path& folder);
  // A server on this machine gets the large ones at once.
  absl::Status DescribeOutputs(const std::filesystem::path& folder);
  void KeepShared(const std::filesystem::path& folder, const std::stop_token& stop);
  // Waits while the server has no room for them, but may get some.
  absl::Status UploadOutputs();
  absl::Status Publish(std::stop_token stop);
  // Makes the result a fault of this machine, unless the step has failed already.
  void Fail(Cause cause, const absl::Status& trouble, const std::string& fix);
  void FailToWork(const absl::Status& trouble);

  Connection& connection_;
  KeptInputs& inputs_;
  const v1::Lease lease_;
  std::stop_source over_;
  Heartbeat heartbeat_;
  std::vector<LocalFile> outputs_;
  std::vector<Shared> shared_;
  v1::FinishStepRequest finish_;
};

// Hands a step back, if the server is there to take it. Otherwise the lease expires.
void ReleaseLease(Connection& connection, const std::string& lease_id);

}  // namespace hexforge
