#include "client/lease/lease_loop.h"

#include <algorithm>
#include <functional>

#include "client/lease/announcer.h"
#include "client/lease/held_lease.h"
#include "client/lease/holder_metrics.h"
#include "common/os/digest.h"
#include "common/os/file.h"
#include "common/os/log.h"
#include "common/os/stop.h"
#include "common/text/printable.h"
#include "common/text/units.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

constexpr absl::Duration kClaimWait = absl::Seconds(30);
constexpr absl::Duration kFirstPause = absl::Milliseconds(20);
constexpr char kAttemptsFolder[] = "attempts";
constexpr char kKeptInputsFolder[] = "kept-inputs";

void LogOutage(const absl::Status& status) {
  if (status.ok()) {
    LogInfo("the server answers");
  } else {
    LogWarning(Printable(status.message()), "; waiting for it");
  }
}

class Loop final : public LeaseLoop {
 public:
  Loop(const Options& options, std::unique_ptr<Connection> connection, Fd lock)
      : lock_(std::move(lock)),
        worker_id_(options.worker.id()),
        drain_(options.drain),
        attempts_(options.work_folder / kAttemptsFolder),
        connection_(std::move(connection)),
        inputs_(*connection_, options.work_folder / kKeptInputsFolder, options.kept_input_bytes),
        announcer_(*connection_, options.worker),
        announce_drain_(drain_, [this] { announcer_.SetDraining(); }) {}

  void SetEquipment(const std::vector<v1::Device>& devices, const std::vector<v1::KitInfo>& kits) override {
    announcer_.SetEquipment(devices, kits);
  }

  std::map<std::string, v1::DeviceSettings> DeviceSettings() override { return announcer_.DeviceSettings(); }

  absl::Status Serve(const std::string& device, const Executor& execute, std::stop_token stop) override {
    std::stop_source no_more_claims;
    const auto end_claims = [&] { no_more_claims.request_stop(); };
    const std::stop_callback on_drain(drain_, end_claims);
    const std::stop_callback on_stop(stop, end_claims);
    absl::Duration pause = kFirstPause;
    while (!no_more_claims.stop_requested()) {
      const absl::StatusOr<v1::ClaimStepResponse> claim = Claim(device, no_more_claims.get_token());
      if (claim.ok()) {
        pause = kFirstPause;
        if (claim->has_lease()) HeldLease(*connection_, inputs_, claim->lease()).Run(attempts_, execute, stop);
        continue;
      }
      if (IsRefusal(claim.status())) return claim.status();
      if (absl::IsFailedPrecondition(claim.status())) {
        announcer_.Repeat();
      } else if (!no_more_claims.stop_requested()) {
        LogWarning("cannot claim a step: ", Printable(claim.status().message()));
      }
      SleepUnlessStopped(no_more_claims.get_token(), pause);
      pause = std::min(pause * 2, absl::Seconds(2));
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<v1::ClaimStepResponse> Claim(const std::string& device, std::stop_token stop) {
    HF_RETURN_IF_ERROR(announcer_.Await(stop));
    v1::ClaimStepRequest request;
    request.set_worker_id(worker_id_);
    request.set_device(device);
    request.set_lease_id(RandomHex(16));
    *request.mutable_wait() = ToProto(kClaimWait);
    auto claim = connection_->Ask<v1::ClaimStepResponse>(request, stop, 2 * kClaimWait);
    // The answer that the stop cut off may have held a lease.
    if (absl::IsCancelled(claim.status())) ReleaseLease(*connection_, request.lease_id());
    return claim;
  }

  const Fd lock_;
  const std::string worker_id_;
  const std::stop_token drain_;
  const fs::path attempts_;
  const std::unique_ptr<Connection> connection_;
  KeptInputs inputs_;
  Announcer announcer_;
  const std::stop_callback<std::function<void()>> announce_drain_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<LeaseLoop>> LeaseLoop::Create(Options options) {
  HF_RETURN_IF_ERROR(MakeFolder(options.work_folder));
  std::error_code error;
  options.work_folder = fs::canonical(options.work_folder, error);
  HF_RETURN_IF_ERROR(absl::ErrnoToStatus(error.value(), "cannot find the work folder"));
  HF_ASSIGN_OR_RETURN(Fd lock, Annotate(LockFile(options.work_folder / "leases.lock"), "cannot use the work folder"));
  for (const char* name : {kAttemptsFolder, kKeptInputsFolder}) {
    RemoveTree(options.work_folder / name);
    HF_RETURN_IF_ERROR(MakeFolder(options.work_folder / name));
  }
  options.worker.set_id(RandomHex(16));
  auto connection = std::make_unique<Connection>(MeterChannel(OpenChannel(options.server)),
                                                 Connection::Options{.on_outage = LogOutage});
  connection->KeepTrying();
  return std::make_unique<Loop>(options, std::move(connection), std::move(lock));
}

}  // namespace hexforge
