// The server's side of the lease protocol.
#pragma once

#include <atomic>
#include <string>

#include "common/qnn/socs/catalogue.h"
#include "server/cache/blobs.h"
#include "server/scheduler/fleet.h"
#include "server/scheduler/leases.h"

namespace hexforge {

// Told of each change within the transaction that makes it, so that a job and its steps never disagree.
class SchedulerListener {
 public:
  virtual ~SchedulerListener() = default;

  // It was leased, queued again, or has ended. One that ends as cancelled while jobs wait for it has lost an input.
  virtual void OnStepChanged(Transaction& tx, const std::string& step_id) = 0;
  // A worker came or went.
  virtual void OnToolchainsChanged(Transaction& tx) = 0;
};

// Thread-safe. LeaseService says what each call promises. A `holder` is the id of the caller's token.
class Scheduler {
 public:
  struct Options {
    // How long a lease or a worker lives without a sign of life.
    absl::Duration lease_time = absl::Seconds(15);
    // A step fails once a machine's fault has ended this many of its attempts. A device step has three times as many
    // while its device is only lost, or there is another to try.
    int max_attempts = 4;
  };

  Scheduler(Database& database, Blobs& blobs, const SocCatalogue& socs, SchedulerListener& listener, Options options)
      : database_(database), blobs_(blobs), socs_(socs), listener_(listener), options_(options) {}

  absl::StatusOr<v1::AnnounceResponse> Announce(const v1::AnnounceRequest& request);
  // Gives up early once `abandoned` says that the caller has gone.
  absl::StatusOr<v1::ClaimStepResponse> Claim(const std::string& holder, const v1::ClaimStepRequest& request,
                                              absl::FunctionRef<bool()> abandoned);
  absl::Status Renew(const std::string& holder, const v1::RenewLeaseRequest& request);
  absl::Status Finish(const std::string& holder, const v1::FinishStepRequest& request);

  // Ends the leases and workers that have expired, and the steps that waited for their memory. Call it several times a
  // lease time: a longer gap in which no server did is taken for an outage, in which nobody could renew, and everyone
  // then gets a full lease time.
  absl::Status Sweep();

 private:
  // The last two are as for TakeTurn.
  absl::StatusOr<v1::ClaimStepResponse> TryClaim(Transaction& tx, const std::string& holder,
                                                 const v1::ClaimStepRequest& request, bool patient,
                                                 bool& left_for_another);
  absl::Status CheckFiles(const std::string& holder, const v1::FinishStepRequest& request);
  v1::Lease Describe(Transaction& tx, const records::Step& step) const;
  bool MayRetry(Transaction& tx, const records::Step& step, const v1::Diagnosis& diagnosis) const;
  // Queues the step again, or ends it if that is not to be.
  void Fail(Transaction& tx, records::Step& step, const records::Lease& lease, const v1::Diagnosis& diagnosis);
  void Revoke(Transaction& tx, records::Lease& lease, const std::string& why);
  void RemoveWorker(Transaction& tx, const std::string& id, const std::string& presence, const std::string& why);

  Database& database_;
  Blobs& blobs_;
  const SocCatalogue& socs_;
  SchedulerListener& listener_;
  const Options options_;
  std::atomic<bool> has_swept_ = false;
};

}  // namespace hexforge
