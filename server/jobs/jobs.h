// A job's life, from its submission to its end.
#pragma once

#include <string>
#include <vector>

#include "common/qnn/socs/catalogue.h"
#include "hexforge/v1/job_service.pb.h"
#include "server/jobs/room.h"
#include "server/scheduler/scheduler.h"

namespace hexforge {

// Thread-safe. JobService says what its calls promise.
class Jobs : public SchedulerListener {
 public:
  struct Options {
    // How many queued and running jobs a project may have.
    int max_live = 100'000;
  };

  Jobs(Database& database, Blobs& blobs, const SocCatalogue& socs, Options options)
      : database_(database), blobs_(blobs), socs_(socs), room_(options.max_live) {}

  absl::StatusOr<v1::Job> Submit(const std::string& project, const std::string& default_submitter,
                                 const v1::SubmitJobRequest& request);
  absl::StatusOr<v1::Job> Cancel(const std::string& project, const std::string& id);

  // The halves of Submit, and Cancel, for a caller whose own records must change in the same transaction. `request` is
  // from CleanRequest. Prepare stores no job; it may be slow, and is called outside any transaction.
  absl::StatusOr<records::Job> Prepare(const std::string& project, v1::Job request);
  void Accept(Transaction& tx, records::Job& job, const std::string& request_id = "");
  absl::StatusOr<v1::Job> Cancel(Transaction& tx, const std::string& project, const std::string& id);

  // RESOURCE_EXHAUSTED unless the project may have `count` more live jobs. Submit asks this; Accept does not.
  absl::Status CheckRoom(Transaction& tx, const std::string& project, int64_t count) {
    return room_.Check(tx, project, count);
  }

  // Lets the jobs that had lost an input go on, if it is back. Call it after an upload.
  absl::Status ResumeAfterUpload();
  // Fails the jobs that are past their deadline, and lets those that an upgrade has stranded go on.
  absl::Status Sweep();

  void OnStepChanged(Transaction& tx, const std::string& step_id) override;
  void OnToolchainsChanged(Transaction& tx) override;

 private:
  // Does nothing until the job's toolchain is known.
  void Plan(Transaction& tx, records::Job& job);
  // Plans all targets anew, and keeps the nodes that the job has.
  void PlanWith(const v1::Toolchain& toolchain, const Fleet& fleet, records::Job& job);
  // Takes on the search of each target whose trials have all ended. False if there was none.
  bool Search(Transaction& tx, records::Job& job);
  // An upgrade of the workers changes a toolchain's fingerprint but not its name. Targets that it strands follow it.
  void FollowUpgrades(Transaction& tx);
  // Starts these targets over, and leaves the others as they are. Drive the job afterwards.
  void Replan(const v1::Toolchain& toolchain, const Fleet& fleet, const std::vector<int>& targets, records::Job& job);
  // Plans and advances a live job, and ends it if all its targets have ended.
  void Drive(Transaction& tx, records::Job& job);
  // Drives a stored job, and saves it if that changed it.
  void Update(Transaction& tx, const std::string& id);
  // Gives `state`, and any `diagnosis`, to the job and to its live targets.
  void End(Transaction& tx, records::Job& job, v1::State state, const v1::Diagnosis* diagnosis = nullptr);
  // If every target has ended, so does the job, without the estimates that it still waits for.
  bool EndIfDecided(Transaction& tx, records::Job& job);

  Database& database_;
  Blobs& blobs_;
  const SocCatalogue& socs_;
  QueueRoom room_;
};

}  // namespace hexforge
