#include "server/scheduler/scheduler.h"

#include "absl/algorithm/container.h"
#include "absl/time/clock.h"
#include "common/ids/ids.h"
#include "common/os/status.h"
#include "common/text/printable.h"
#include "common/text/units.h"
#include "google/protobuf/util/message_differencer.h"
#include "server/cache/results.h"
#include "server/events/events.h"
#include "server/scheduler/devices.h"
#include "server/scheduler/failure.h"
#include "server/scheduler/golden_sample.h"
#include "server/scheduler/locality.h"
#include "server/scheduler/quarantine.h"
#include "server/scheduler/queue.h"
#include "server/scheduler/step_log.h"
#include "server/scheduler/step_memory.h"
#include "server/scheduler/steps.h"
#include "server/scheduler/toolchains.h"
#include "server/store/installation.h"

namespace hexforge {
namespace {

// A cancel reaches the lease's holder as the answer to a renewal, and must end its process within 2 s.
constexpr absl::Duration kRenewInterval = absl::Milliseconds(400);
// New work wakes a claim at once. This only bounds how late it sees that its caller has gone, or a retry is due.
constexpr absl::Duration kClaimRecheck = absl::Milliseconds(500);
// Nothing wakes a claim when the worker that it left a step for becomes busy.
constexpr absl::Duration kLocalityRecheck = absl::Milliseconds(10);

absl::Status CheckName(const std::string& what, const std::string& text) {
  if (!text.empty() && Printable(text, 128) == text) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(what, " must be 1 to 128 bytes of printable text"));
}

// For a line of a log.
std::vector<std::string> JobsToName(Transaction& tx, const records::Step& step) {
  constexpr size_t kMostNamed = 16;
  std::vector<std::string> ids = WaitingJobs(tx, step.view().id());
  ids.resize(std::min(ids.size(), kMostNamed));
  return ids;
}

bool IsSameButForTime(v1::Worker earlier, const v1::Worker& later) {
  *earlier.mutable_report_time() = later.report_time();
  return google::protobuf::util::MessageDifferencer::Equals(earlier, later);
}

void QueueAgain(Transaction& tx, records::Step& step) {
  // Only a quarantined device's trial has no job.
  if (WaitingJobs(tx, step.view().id()).empty()) return EndStep(tx, step, v1::STATE_CANCELLED);
  step.mutable_view()->set_state(v1::STATE_QUEUED);
  step.mutable_view()->clear_stage();
  SaveStep(tx, step);
}

void Publish(Transaction& tx, records::Step& step, const v1::TaskResult& result) {
  step.clear_result();
  *step.mutable_result()->mutable_notices() = step.work().notices();
  step.mutable_result()->MergeFrom(result);
  // A less busy worker may get further in that time.
  const bool gave_up = result.repair().out_of_time() && result.repair().mends().empty();
  if (!step.work().key().empty() && !gave_up) {
    StoreResult(tx, step.project(), step.work().key(), {step.view().id(), step.result()});
  }
  EndStep(tx, step, v1::STATE_SUCCEEDED);
}

// `failure` is empty for a pass.
void NoteHealth(Transaction& tx, const records::Lease& lease, const records::Step& step,
                const std::optional<v1::Diagnosis>& failure) {
  if (lease.device().empty()) return;
  const Fleet fleet(tx);
  const std::optional<Runner> runner = fleet.Find(lease.worker_id(), lease.device());
  if (!runner) return;
  if (failure) return NoteDeviceFault(tx, *runner, step, *failure);
  NoteDevicePass(tx, *runner, step);
}

}  // namespace

absl::StatusOr<v1::AnnounceResponse> Scheduler::Announce(const v1::AnnounceRequest& request) {
  v1::Worker worker = request.worker();
  HF_RETURN_IF_ERROR(CheckName("a worker's id", worker.id()));
  HF_RETURN_IF_ERROR(CheckName("a worker's name", worker.name()));
  for (std::string& name : *worker.mutable_socs()) {
    HF_ASSIGN_OR_RETURN(const v1::Soc soc, socs_.Find(name));
    name = soc.name();
  }
  for (const v1::Toolchain& toolchain : worker.toolchains()) {
    HF_RETURN_IF_ERROR(CheckName("a toolchain's name", toolchain.name()));
    HF_RETURN_IF_ERROR(CheckName("a toolchain's fingerprint", toolchain.fingerprint()));
  }
  v1::AnnounceResponse response;
  HF_RETURN_IF_ERROR(database_.Write([&](Transaction& tx) {
    const auto [known, presence] = FindWorker(tx, worker.id());
    if (presence == "replaced") {
      return absl::AlreadyExistsError(absl::StrCat("another process has since taken the name '", worker.name(),
                                                   "'; give each worker and farm its own --name"));
    }
    if (request.leaving()) {
      RemoveWorker(tx, worker.id(), "gone", "shut down");
      return absl::OkStatus();
    }
    *worker.mutable_report_time() = ToProto(tx.Now());
    SaveWorker(tx, worker);
    // Most announcements are only signs of life, which need not wake every claim on every server.
    const bool changed = presence != "live" || !IsSameButForTime(known, worker);
    if (changed) tx.Notify(kQueueTopic);
    DeviceRecords records = LoadDeviceRecords(tx);
    for (const auto& [key, record] : records) {
      if (record.farm() == worker.name()) (*response.mutable_device_settings())[record.serial()] = record.settings();
    }
    for (const v1::Device& device : worker.devices()) {
      v1::Device& record = records[{worker.name(), device.serial()}];
      record.set_farm(worker.name());
      record.set_serial(device.serial());
      RememberDevice(tx, device, std::move(record));
    }
    for (const v1::Toolchain& toolchain : worker.toolchains()) RememberToolchain(tx, toolchain);
    if (presence == "live") {
      if (changed && worker.draining()) listener_.OnToolchainsChanged(tx);
      return absl::OkStatus();
    }
    for (const auto& [other, other_presence] : UnreplacedWorkers(tx)) {
      if (other.name() != worker.name() || other.id() == worker.id()) continue;
      RemoveWorker(tx, other.id(), "replaced", "was restarted");
    }
    listener_.OnToolchainsChanged(tx);
    return absl::OkStatus();
  }));
  *response.mutable_interval() = ToProto(options_.lease_time / 4);
  return response;
}

absl::StatusOr<v1::ClaimStepResponse> Scheduler::Claim(const std::string& holder, const v1::ClaimStepRequest& request,
                                                       absl::FunctionRef<bool()> abandoned) {
  HF_RETURN_IF_ERROR(CheckName("lease_id", request.lease_id()));
  const absl::Time deadline = absl::Now() + std::min(FromProto(request.wait()), absl::Minutes(1));
  Subscription queue = database_.Subscribe(kQueueTopic);
  absl::Time patient_until = absl::InfiniteFuture();
  for (bool woken = false; !abandoned();) {
    v1::ClaimStepResponse response;
    bool left_for_another = false;
    HF_RETURN_IF_ERROR(database_.Contend([&](Transaction& tx) {
      // A new step wakes every free slot, and all but one come too late. They must not hold up its commit.
      if (woken && request.device().empty() && Lanes(tx).empty()) return absl::OkStatus();
      HF_ASSIGN_OR_RETURN(response, TryClaim(tx, holder, request, absl::Now() < patient_until, left_for_another));
      return absl::OkStatus();
    }));
    const absl::Time now = absl::Now();
    if (response.has_lease() || now >= deadline) return response;
    patient_until = left_for_another ? std::min(patient_until, now + kLocalityWait) : absl::InfiniteFuture();
    woken = queue.Wait(std::min(deadline - now, left_for_another ? kLocalityRecheck : kClaimRecheck));
  }
  return absl::UnavailableError("the claim was abandoned");
}

absl::StatusOr<v1::ClaimStepResponse> Scheduler::TryClaim(Transaction& tx, const std::string& holder,
                                                          const v1::ClaimStepRequest& request, bool patient,
                                                          bool& left_for_another) {
  v1::ClaimStepResponse response;
  if (const std::optional<StoredLease> given = FindLease(tx, request.lease_id())) {
    if (!given->expires || given->record.worker_id() != request.worker_id() || given->holder != holder) {
      return LeaseOver();
    }
    *response.mutable_lease() = Describe(tx, LoadStep(tx, given->record.step_id()));
    return response;
  }
  const Fleet fleet(tx);
  const std::optional<Runner> runner = fleet.Find(request.worker_id(), request.device());
  if (!runner) return absl::FailedPreconditionError("this worker or device has not been announced");
  const auto holds_device = [&](const records::Lease& lease) {
    return lease.worker_id() == request.worker_id() && lease.device() == request.device();
  };
  const bool on_trial = runner->device != nullptr && runner->device->state() == v1::DEVICE_STATE_QUARANTINED;
  // The built-in emulator, which serves any SoC, takes as many steps as its farm asks for.
  const bool is_shared = runner->device == nullptr || (runner->device->emulated() && runner->device->soc().empty());
  const auto device_is_held = [&] { return (on_trial || !is_shared) && absl::c_any_of(LiveLeases(tx), holds_device); };
  if (device_is_held()) return response;
  if (on_trial) tx.BecomeWriter();
  std::optional<records::Step> next =
      on_trial ? StartTrial(tx, *runner) : TakeTurn(tx, fleet, *runner, patient, left_for_another);
  if (!next) return response;
  // A caller that gave up on one server may have reached another with the same claim. Its next try gets that lease.
  if (FindLease(tx, request.lease_id()) || device_is_held()) {
    return absl::UnavailableError("another try of this claim came first");
  }

  records::Step& step = *next;
  step.set_lease_id(request.lease_id());
  v1::Step& view = *step.mutable_view();
  view.set_state(v1::STATE_RUNNING);
  view.set_attempts(view.attempts() + 1);
  view.set_worker(runner->Name());
  *view.mutable_start_time() = ToProto(tx.Now());
  // A retry never changes kind.
  if (runner->device != nullptr)
    step.mutable_work()->mutable_needs()->mutable_device()->set_emulated(runner->device->emulated());
  SaveStep(tx, step);
  NoteInLog(tx, view.id(), absl::StrCat("attempt ", view.attempts(), " on ", view.worker()));
  RecordStepLeased(view);
  if (runner->device == nullptr) NoteKeptInputs(tx, step.project(), request.worker_id(), step.work().task().inputs());

  records::Lease lease;
  lease.set_id(request.lease_id());
  lease.set_step_id(view.id());
  lease.set_project(step.project());
  lease.set_submitter(step.submitter());
  lease.set_pool(view.pool());
  lease.set_worker_id(request.worker_id());
  lease.set_device(request.device());
  lease.set_log_start(LogSize(tx, view.id()));
  SaveLiveLease(tx, lease, holder, tx.Now() + options_.lease_time);
  listener_.OnStepChanged(tx, view.id());
  *response.mutable_lease() = Describe(tx, step);
  return response;
}

v1::Lease Scheduler::Describe(Transaction& tx, const records::Step& step) const {
  v1::Lease lease;
  lease.set_id(step.lease_id());
  lease.set_step_id(step.view().id());
  lease.set_project(step.project());
  lease.set_no_cache(!step.joinable());
  for (const std::string& id : JobsToName(tx, step)) lease.add_job_ids(id);
  lease.set_attempt(step.view().attempts());
  *lease.mutable_task() = step.work().task();
  lease.set_toolchain_fingerprint(step.work().needs().worker().fingerprint());
  *lease.mutable_renew_interval() = ToProto(std::min(kRenewInterval, options_.lease_time / 4));
  return lease;
}

absl::Status Scheduler::Renew(const std::string& holder, const v1::RenewLeaseRequest& request) {
  if (request.log_offset() < 0 || request.log_offset() > int64_t{1} << 60) {
    return absl::InvalidArgumentError("log_offset is out of range");
  }
  const std::string stage = Printable(request.stage(), 200);
  // Gives whether there is anything to save.
  const auto renew = [&](Transaction& tx, bool save) -> absl::StatusOr<bool> {
    HF_ASSIGN_OR_RETURN(StoredLease lease, HeldLease(tx, request.lease_id(), holder));
    records::Step step = LoadStep(tx, lease.record.step_id());
    const bool new_stage = !stage.empty() && stage != step.view().stage();
    if (!save) return new_stage || *lease.expires - tx.Now() < options_.lease_time * 0.75;
    if (new_stage) {
      step.mutable_view()->set_stage(stage);
      SaveStep(tx, step);
    }
    AppendLeaseLog(tx, lease.record, request.log_offset(), request.log());
    SaveLiveLease(tx, lease.record, holder, tx.Now() + options_.lease_time);
    return true;
  };
  // Most renewals bring nothing, and need neither a sync nor the writers' lock.
  if (request.log().empty()) {
    HF_ASSIGN_OR_RETURN(const bool due, database_.ReadFor([&](Transaction& tx) { return renew(tx, false); }));
    if (!due) return absl::OkStatus();
  }
  return database_.WriteFor([&](Transaction& tx) { return renew(tx, true); }).status();
}

absl::Status Scheduler::CheckFiles(const std::string& holder, const v1::FinishStepRequest& request) {
  const v1::TaskResult& result = request.result();
  for (const v1::File& file : result.files()) {
    if (!IsSafeRelativePath(file.name())) {
      return absl::InvalidArgumentError(absl::StrCat("'", Printable(file.name()), "' is not a plain relative path"));
    }
  }
  if (result.files().empty() && request.lost_inputs().empty()) return absl::OkStatus();
  const auto find_lease = [&](Transaction& tx) { return HeldLease(tx, request.lease_id(), holder); };
  HF_ASSIGN_OR_RETURN(const StoredLease lease, database_.ReadFor(find_lease));
  if (request.lost_inputs().empty())
    return blobs_.Require(lease.record.project(), result.files(), "has not been uploaded");
  // Its jobs go by what the database knows of their files, and a holder's word is not enough for that.
  const auto load_step = [&](Transaction& tx) { return LoadStep(tx, lease.record.step_id()); };
  HF_ASSIGN_OR_RETURN(const records::Step step, database_.ReadFor(load_step));
  return blobs_.Verify(step.project(), step.work().task().inputs()).status();
}

absl::Status Scheduler::Finish(const std::string& holder, const v1::FinishStepRequest& request) {
  const absl::Status files = CheckFiles(holder, request);
  return database_.Write([&](Transaction& tx) {
    std::optional<StoredLease> stored = FindLease(tx, request.lease_id());
    if (!stored || stored->holder != holder) return LeaseOver();
    records::Lease& lease = stored->record;
    if (!stored->expires) return lease.finished() ? absl::OkStatus() : LeaseOver();
    lease.set_finished(true);
    EndLease(tx, lease);
    records::Step step = LoadStep(tx, lease.step_id());
    if (request.released()) {
      NoteInLog(tx, lease.step_id(), "handed back unfinished");
      QueueAgain(tx, step);
    } else if (!request.lost_inputs().empty()) {
      HF_RETURN_IF_ERROR(files);
      NoteInLog(tx, lease.step_id(), "an input was lost");
      EndStep(tx, step, v1::STATE_CANCELLED);
    } else if (request.result().has_failure()) {
      const std::string log = ReadLog(tx, lease.step_id(), lease.log_start(), 2 * kLogHeadBytes);
      const v1::Diagnosis failure = DiagnoseAttempt(request.result().failure(), log);
      NoteHealth(tx, lease, step, failure);
      Fail(tx, step, lease, failure);
    } else if (const std::optional<v1::Diagnosis> flaw = FindFlaw(step.work().task(), request.result())) {
      Fail(tx, step, lease, *flaw);
    } else {
      HF_RETURN_IF_ERROR(files);
      Publish(tx, step, WithGoldenSample(step.work().task(), request.result()));
      if (step.view().kind() == v1::STEP_KIND_QUANTIZE) {
        NoteKeptInputs(tx, step.project(), lease.worker_id(), step.result().files());
      }
      NoteHealth(tx, lease, step, std::nullopt);
    }
    listener_.OnStepChanged(tx, lease.step_id());
    // A device's next claim may already be waiting for this lease to end.
    if (!lease.device().empty()) tx.Notify(kQueueTopic);
    return absl::OkStatus();
  });
}

bool Scheduler::MayRetry(Transaction& tx, const records::Step& step, const v1::Diagnosis& diagnosis) const {
  // Its holder has waited for room as long as that made sense, and any other would meet the same server.
  if (diagnosis.cause() == Cause::kServerStorageFull) return false;
  if (step.faults() < options_.max_attempts) return true;
  const records::Needs& needs = step.work().needs();
  if (!needs.has_device() || step.faults() >= 3 * options_.max_attempts) return false;
  return diagnosis.cause() == Cause::kDeviceLost || HasUntriedRunner(Fleet(tx), needs, step.submitter());
}

void Scheduler::Fail(Transaction& tx, records::Step& step, const records::Lease& lease,
                     const v1::Diagnosis& diagnosis) {
  if (AskForMoreMemory(Fleet(tx, tx.Now() - options_.lease_time), lease, diagnosis, step)) {
    NoteInLog(tx, lease.step_id(),
              absl::StrCat("attempt ", step.view().attempts(), " ended: it moves to where it gets more memory"));
    return QueueAgain(tx, step);
  }
  const bool machine = diagnosis.fault() == v1::FAULT_MACHINE;
  records::Needs& needs = *step.mutable_work()->mutable_needs();
  if (machine) {
    if (!absl::c_linear_search(needs.failed_on(), step.view().worker())) needs.add_failed_on(step.view().worker());
    step.set_faults(step.faults() + 1);
    NoteInLog(tx, lease.step_id(), absl::StrCat("attempt ", step.view().attempts(), " ended: ", diagnosis.summary()));
    RecordMachineFault(step.view(), JobsToName(tx, step), diagnosis);
  }
  if (!machine || !MayRetry(tx, step, diagnosis)) {
    *step.mutable_result()->mutable_failure() = diagnosis;
    return EndStep(tx, step, v1::STATE_FAILED);
  }
  needs.set_retry_micros(absl::ToUnixMicros(tx.Now() + absl::Seconds(std::min(step.faults() * step.faults(), 16))));
  QueueAgain(tx, step);
}

void Scheduler::Revoke(Transaction& tx, records::Lease& lease, const std::string& why) {
  EndLease(tx, lease);
  records::Step step = LoadStep(tx, lease.step_id());
  Fail(tx, step, lease, LeaseLost(absl::StrCat(step.view().worker(), " ", why, " while it ran the step")));
  listener_.OnStepChanged(tx, lease.step_id());
}

void Scheduler::RemoveWorker(Transaction& tx, const std::string& id, const std::string& presence,
                             const std::string& why) {
  SetPresence(tx, id, presence);
  ForgetKeptInputs(tx, id);
  // One at a time: a step that fails for good can cancel others, and so end their leases.
  while (true) {
    std::vector<records::Lease> leases = LiveLeases(tx);
    const auto held = absl::c_find_if(leases, [&](const records::Lease& lease) { return lease.worker_id() == id; });
    if (held == leases.end()) break;
    Revoke(tx, *held, why);
  }
  listener_.OnToolchainsChanged(tx);
}

absl::Status Scheduler::Sweep() {
  return database_.WriteFor([&](Transaction& tx) {
    const absl::Time now = tx.Now();
    const absl::Duration gap = now - LastSweep(tx);
    // Not every time, which would cost a sync.
    if (absl::AbsDuration(gap) > options_.lease_time / 16) NoteSweep(tx);
    // After a restart, workers also need time to connect again.
    if (gap > options_.lease_time / (has_swept_.exchange(true) ? 2 : 8)) {
      ExtendLiveLeases(tx, now + options_.lease_time);
      TakeLiveWorkersAsHeard(tx);
    }
    while (std::optional<records::Lease> lease = AnyExpiredLease(tx)) Revoke(tx, *lease, "stopped answering");
    for (const std::string& id : SweepWorkers(tx, now - options_.lease_time)) {
      RemoveWorker(tx, id, "gone", "stopped answering");
    }
    for (records::Step& step : StepsLeftWithoutMemory(tx, now - options_.lease_time)) {
      // The failure of one may have cancelled the next.
      if (!IsLive(LoadStep(tx, step.view().id()).view().state())) continue;
      NoteInLog(tx, step.view().id(), step.result().failure().summary());
      EndStep(tx, step, v1::STATE_FAILED);
      listener_.OnStepChanged(tx, step.view().id());
    }
  });
}

}  // namespace hexforge
