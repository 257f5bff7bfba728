#include "server/jobs/jobs.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "common/ids/ids.h"
#include "common/os/digest.h"
#include "common/os/status.h"
#include "common/text/units.h"
#include "common/text/version.h"
#include "server/cache/results.h"
#include "server/events/events.h"
#include "server/jobs/advice.h"
#include "server/jobs/job_table.h"
#include "server/jobs/kind/estimate_table.h"
#include "server/jobs/kinds.h"
#include "server/jobs/progress.h"
#include "server/jobs/reader.h"
#include "server/jobs/request.h"
#include "server/jobs/tally.h"
#include "server/jobs/upgrades.h"
#include "server/scheduler/failure.h"
#include "server/scheduler/steps.h"
#include "server/scheduler/toolchains.h"

namespace hexforge {
namespace {

// Empty for the default.
const std::string& WantedToolchain(const v1::Job& job) {
  return job.toolchain().empty() ? job.qnn_version() : job.toolchain();
}

absl::Status CheckToolchain(Transaction& tx, const v1::Job& job) {
  if (WantedToolchain(job).empty()) return absl::OkStatus();
  const KnownToolchains known = LoadToolchains(tx, Fleet(tx));
  if (known.list.empty()) return absl::OkStatus();
  const absl::StatusOr<std::string> name = known.Resolve(WantedToolchain(job));
  if (!name.ok()) return absl::InvalidArgumentError(name.status().message());
  const v1::Toolchain& toolchain = *std::ranges::find(known.list, *name, &v1::Toolchain::name);
  if (job.qnn_version().empty() || LoadsBinariesOf(job.qnn_version(), toolchain)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("a runtime with QNN ", job.qnn_version(), " loads no binary of ",
                                                 *name, ": leave out the toolchain"));
}

// Android's packages of QNN have no patch releases.
void NotePatchRelease(const v1::Toolchain& toolchain, v1::Job& job) {
  const std::string first = job.qnn_version() + ".0";
  if (job.qnn_version().empty() || job.has_run() || !IsOlderVersion(first, QnnOf(toolchain))) return;
  AddNotice(Notice::kQnnPatchRelease,
            absl::StrCat("This compiles with QNN ", QnnOf(toolchain), ". Whether ", first,
                         " loads its binaries is not known: --qnn-version ", first, " takes one that it surely loads."),
            job);
}

bool AnyTargetIs(const v1::Job& job, v1::State state) {
  return absl::c_any_of(job.targets(), [&](const v1::Target& target) { return target.state() == state; });
}

// Whether its request id is free for another try.
bool EndedWithoutVerdict(const v1::Job& job) {
  const auto is_open = [](const v1::Target& target) { return IsInconclusive(target.diagnosis()); };
  return job.state() == v1::STATE_CANCELLED ||
         (job.state() == v1::STATE_FAILED && absl::c_any_of(job.targets(), is_open));
}

absl::StatusOr<v1::Job> AnswerRepeat(Transaction& tx, const records::Job& earlier, const std::string& request_sha256) {
  if (earlier.request_sha256() == request_sha256) return Snapshot(tx, earlier);
  return absl::AlreadyExistsError(absl::StrCat("the request id was used for a different job, ", earlier.view().id()));
}

// Pins the files. For a job that has just ended, as a cache hit does at once, it only starts their pin time.
void PinOrTouch(Transaction& tx, const records::Job& job, const Files& files) {
  if (IsLive(job.view().state())) return Pin(tx, job.project(), files, job.view().id());
  for (const v1::File& file : files) TouchBlob(tx, {job.project(), file.sha256()});
}

std::optional<v1::Toolchain> BuildFor(Transaction& tx, const Fleet& fleet, const v1::Job& job) {
  std::vector<std::string> socs;
  for (const v1::Target& target : job.targets()) socs.push_back(target.soc());
  return ChooseBuild(LoadToolchains(tx, fleet), fleet, WantedToolchain(job), socs);
}

// False if there was none.
bool FailLiveTrials(const v1::Diagnosis& why, v1::Job& job) {
  bool any = false;
  for (v1::Target& target : *job.mutable_targets()) {
    for (v1::Target& trial : *target.mutable_trials()) {
      if (!IsLive(trial.state())) continue;
      trial.set_state(v1::STATE_FAILED);
      *trial.mutable_diagnosis() = why;
      any = true;
    }
  }
  return any;
}

// Of the results that the job would take from the cache.
Files CachedFiles(Transaction& tx, const records::Job& job) {
  Files files;
  std::vector<bool> needed(job.plan().nodes_size());
  for (const records::TargetPlan& target : job.plan().targets()) {
    for (const int goal : GoalsOf(target)) needed[goal] = true;
  }
  // A node comes after its sources.
  for (int i = job.plan().nodes_size() - 1; i >= 0; --i) {
    const records::Node& node = job.plan().nodes(i);
    if (!needed[i]) continue;
    if (const std::optional<CachedResult> cached = FindResult(tx, job.project(), node.work().key())) {
      files.MergeFrom(cached->result.files());
    } else {
      for (const records::Source& source : node.sources()) needed[source.node()] = true;
    }
  }
  return files;
}

}  // namespace

absl::StatusOr<v1::Job> Jobs::Submit(const std::string& project, const std::string& default_submitter,
                                     const v1::SubmitJobRequest& request) {
  if (request.request_id().size() > 128) return absl::InvalidArgumentError("the request id is longer than 128 bytes");
  HF_ASSIGN_OR_RETURN(v1::Job clean, CleanRequest(request.job(), socs_, default_submitter));
  const std::string request_sha256 = Sha256Hex(CanonicalBytes(clean));
  std::optional<v1::Job> repeated;
  std::string superseded_id;
  HF_RETURN_IF_ERROR(database_.Read([&](Transaction& tx) -> absl::Status {
    const std::optional<records::Job> earlier = FindJobByRequest(tx, project, request.request_id());
    if (earlier && !EndedWithoutVerdict(earlier->view())) {
      HF_ASSIGN_OR_RETURN(repeated, AnswerRepeat(tx, *earlier, request_sha256));
      return absl::OkStatus();
    }
    if (earlier) superseded_id = earlier->view().id();
    HF_RETURN_IF_ERROR(CheckRoom(tx, project, 1));
    return CheckToolchain(tx, clean);
  }));
  if (repeated) return *std::move(repeated);

  HF_ASSIGN_OR_RETURN(records::Job job, Prepare(project, std::move(clean)));
  job.set_request_sha256(request_sha256);
  return database_.WriteFor([&](Transaction& tx) -> absl::StatusOr<v1::Job> {
    if (const std::optional<records::Job> earlier = FindJobByRequest(tx, project, request.request_id())) {
      // A job made since this call began is its answer even if cancelled: an interrupted client repeats its submission
      // in order to cancel it, and nobody would wait for a successor.
      if (earlier->view().id() != superseded_id) return AnswerRepeat(tx, *earlier, request_sha256);
      FreeRequestId(tx, superseded_id);
    }
    Accept(tx, job, request.request_id());
    // Every other writer waits, so an ended job is not even copied.
    return IsLive(job.view().state()) ? Snapshot(tx, job) : std::move(*job.mutable_view());
  });
}

void Jobs::Accept(Transaction& tx, records::Job& job, const std::string& request_id) {
  *job.mutable_view()->mutable_create_time() = ToProto(tx.Now());
  InsertJob(tx, job, request_id);
  RecordJobAccepted(job.view());
  Drive(tx, job);
  PinOrTouch(tx, job, KindOf(job.view()).InputFiles(job.view()));
  SaveJob(tx, job);
}

// All that is slow happens here, while nobody waits for the database.
absl::StatusOr<records::Job> Jobs::Prepare(const std::string& project, v1::Job request) {
  HF_RETURN_IF_ERROR(blobs_.Require(project, KindOf(request).InputFiles(request), "has not been uploaded"));
  records::Job job;
  job.set_project(project);
  v1::Job& view = *job.mutable_view() = std::move(request);
  view.set_id(RandomHex(6));
  view.set_state(v1::STATE_QUEUED);
  const absl::Status checked = KindOf(view).Preflight(database_, blobs_.store(), socs_, job);
  if (IsLost(checked)) return absl::FailedPreconditionError(checked.message());
  HF_RETURN_IF_ERROR(checked);
  for (v1::Target& target : *view.mutable_targets()) target.set_state(v1::STATE_QUEUED);
  const auto find_hits = [&](Transaction& tx) { return view.no_cache() ? Files() : CachedFiles(tx, job); };
  HF_ASSIGN_OR_RETURN(Files hits, database_.ReadFor([&](Transaction& tx) {
    Plan(tx, job);
    return find_hits(tx);
  }));
  // Accept trusts the database. A result that turns out lost makes the job need those before it.
  while (!hits.empty()) {
    HF_ASSIGN_OR_RETURN(const auto sizes, blobs_.Verify(project, hits));
    if (absl::c_equal(sizes, hits, [](auto size, const v1::File& hit) { return size == hit.size_bytes(); })) break;
    HF_ASSIGN_OR_RETURN(hits, database_.ReadFor(find_hits));
  }
  return job;
}

void Jobs::Plan(Transaction& tx, records::Job& job) {
  const Fleet fleet(tx);
  if (const auto toolchain = BuildFor(tx, fleet, job.view())) PlanWith(*toolchain, fleet, job);
}

bool Jobs::Search(Transaction& tx, records::Job& job) {
  const auto is_live = [](const v1::Target& target) { return IsLive(target.state()); };
  const JobKind& kind = KindOf(job.view());
  bool searched = false;
  const auto plan_more = [&](const auto& with) {
    const Fleet fleet(tx);
    // One that is no longer known has no compilers, and so refuses what is left to try.
    const v1::Toolchain toolchain = BuildFor(tx, fleet, job.view()).value_or(v1::Toolchain());
    PlanBuilder plan(toolchain, socs_, fleet, job.plan());
    with(plan);
    *job.mutable_plan() = std::move(plan).Finish();
    searched = true;
  };
  for (int i = 0; i < job.view().targets_size(); ++i) {
    v1::Target& target = *job.mutable_view()->mutable_targets(i);
    if (!is_live(target)) continue;
    if (AwaitsMends(job.plan(), job.plan().targets(i))) {
      plan_more([&](PlanBuilder& plan) { kind.Mend(job, plan, target, plan.Target(i)); });
    }
    for (int n = 0; n < target.trials_size(); ++n) {
      v1::Target& trial = *target.mutable_trials(n);
      if (!is_live(trial) || !AwaitsMends(job.plan(), job.plan().targets(i).trials(n))) continue;
      plan_more([&](PlanBuilder& plan) { kind.Mend(job, plan, trial, *plan.Target(i).mutable_trials(n)); });
    }
    if (target.trials().empty() && !HasSearched(job.plan(), job.plan().targets(i))) continue;
    if (absl::c_any_of(target.trials(), is_live)) continue;
    plan_more([&](PlanBuilder& plan) { kind.Search(job, plan, target, plan.Target(i)); });
  }
  return searched && tx.status().ok();
}

void Jobs::PlanWith(const v1::Toolchain& toolchain, const Fleet& fleet, records::Job& job) {
  job.mutable_view()->set_toolchain(toolchain.name());
  records::Plan nodes;
  *nodes.mutable_nodes() = job.plan().nodes();
  job.clear_plan();
  PlanBuilder plan(toolchain, socs_, fleet, std::move(nodes));
  KindOf(job.view()).Plan(job, plan);
  NotePatchRelease(toolchain, *job.mutable_view());
  if (job.view().problems().empty()) *job.mutable_plan() = std::move(plan).Finish();
  for (v1::Target& target : *job.mutable_view()->mutable_targets()) {
    if (target.has_diagnosis()) target.set_state(v1::STATE_FAILED);
  }
}

void Jobs::Drive(Transaction& tx, records::Job& job) {
  v1::Job& view = *job.mutable_view();
  if (!job.has_plan() && view.problems().empty()) Plan(tx, job);
  if (!view.problems().empty()) return End(tx, job, v1::STATE_FAILED, &view.problems(0));
  if (!job.has_plan()) return;
  Files results = AdvanceJob(tx, job);
  // Before a search repeats what a trial says.
  TailorAdvice(socs_, job);
  while (Search(tx, job)) {
    results.MergeFrom(AdvanceJob(tx, job));
    TailorAdvice(socs_, job);
  }
  const auto is_live = [](const records::Node& node) { return IsLive(node.state()); };
  // Once every target has ended, only an estimate can be live.
  if (AnyTargetIs(view, v1::STATE_RUNNING) ||
      (!AnyTargetIs(view, v1::STATE_QUEUED) && absl::c_any_of(job.plan().nodes(), is_live))) {
    view.set_state(v1::STATE_RUNNING);
  } else {
    EndIfDecided(tx, job);
  }
  PinOrTouch(tx, job, results);
}

bool Jobs::EndIfDecided(Transaction& tx, records::Job& job) {
  if (AnyTargetIs(job.view(), v1::STATE_RUNNING) || AnyTargetIs(job.view(), v1::STATE_QUEUED)) return false;
  End(tx, job, AnyTargetIs(job.view(), v1::STATE_FAILED) ? v1::STATE_FAILED : v1::STATE_SUCCEEDED);
  return true;
}

void Jobs::End(Transaction& tx, records::Job& job, v1::State state, const v1::Diagnosis* diagnosis) {
  LeaveSteps(tx, job);
  job.clear_plan();
  v1::Job& view = *job.mutable_view();
  for (v1::Target& target : *view.mutable_targets()) {
    if (!IsLive(target.state())) continue;
    target.set_state(state);
    for (v1::Target& trial : *target.mutable_trials()) {
      if (IsLive(trial.state())) trial.set_state(v1::STATE_CANCELLED);
    }
    if (diagnosis != nullptr && !target.has_diagnosis()) *target.mutable_diagnosis() = *diagnosis;
  }
  view.set_state(state);
  view.clear_missing_inputs();
  *view.mutable_end_time() = ToProto(tx.Now());
  Unpin(tx, view.id());
  RememberEstimates(tx, job);
  job.clear_estimated();
  TallyJob(tx, job);
  RecordJobEnded(view);
}

void Jobs::Update(Transaction& tx, const std::string& id) {
  records::Job job = LoadJob(tx, id);
  if (!IsLive(job.view().state())) return;
  const std::string before = CanonicalBytes(job);
  Drive(tx, job);
  if (CanonicalBytes(job) != before) SaveJob(tx, job);
}

absl::StatusOr<v1::Job> Jobs::Cancel(const std::string& project, const std::string& id) {
  return database_.WriteFor([&](Transaction& tx) { return Cancel(tx, project, id); });
}

absl::StatusOr<v1::Job> Jobs::Cancel(Transaction& tx, const std::string& project, const std::string& id) {
  HF_ASSIGN_OR_RETURN(records::Job job, FindJob(tx, project, id));
  if (IsLive(job.view().state())) {
    if (!EndIfDecided(tx, job)) End(tx, job, v1::STATE_CANCELLED);
    SaveJob(tx, job);
  }
  return job.view();
}

absl::Status Jobs::ResumeAfterUpload() {
  const auto blocked = database_.ReadFor([](Transaction& tx) { return BlockedJobs(tx, Blocker::kInput); });
  if (!blocked.ok() || blocked->empty()) return blocked.status();
  return database_.WriteFor([&](Transaction& tx) {
    for (const std::string& id : BlockedJobs(tx, Blocker::kInput)) Update(tx, id);
  });
}

absl::Status Jobs::Sweep() {
  return database_.WriteFor([&](Transaction& tx) {
    for (const std::string& id : OverdueJobs(tx)) {
      records::Job job = LoadJob(tx, id);
      const std::string waiting = Snapshot(tx, job).waiting_reason();
      v1::Diagnosis late = MakeDiagnosis(
          Cause::kDeadlineExceeded,
          absl::StrCat("The job was still ", waiting.empty() ? "running" : absl::StrCat("waiting (", waiting, ")"),
                       " after its timeout of ", absl::FormatDuration(FromProto(job.view().timeout())), "."),
          waiting.empty() ? "Raise --timeout. The steps that had finished are cached."
                          : "Add the worker or device that it waited for, or raise --timeout.");
      if (!waiting.empty()) late.set_fault(v1::FAULT_MACHINE);
      // A search still chooses among the trials that ended in time.
      while (FailLiveTrials(late, *job.mutable_view())) Drive(tx, job);
      if (IsLive(job.view().state()) && !EndIfDecided(tx, job)) End(tx, job, v1::STATE_FAILED, &late);
      SaveJob(tx, job);
    }
    // A step can be queued long after the last of its workers left.
    FollowUpgrades(tx);
  });
}

void Jobs::OnStepChanged(Transaction& tx, const std::string& step_id) {
  for (const std::string& id : WaitingJobs(tx, step_id)) Update(tx, id);
}

void Jobs::OnToolchainsChanged(Transaction& tx) {
  for (const std::string& id : BlockedJobs(tx, Blocker::kToolchain)) Update(tx, id);
  FollowUpgrades(tx);
}

void Jobs::FollowUpgrades(Transaction& tx) {
  const std::map<std::string, records::Lane> lanes = Lanes(tx);
  if (lanes.empty()) return;
  const Fleet fleet(tx);
  std::optional<KnownToolchains> known;
  for (const auto& [lane_id, lane] : lanes) {
    const records::Needs& needs = lane.needs();
    if (!needs.has_worker() || IsServed(fleet, needs)) continue;
    if (!known) known = LoadToolchains(tx, fleet);
    const std::optional<v1::Toolchain> successor = FindSuccessor(*known, fleet, needs);
    if (!successor) continue;
    for (const auto& [seq, step] : StepsInLane(tx, lane_id)) {
      const std::string& step_id = step.view().id();
      for (const std::string& id : WaitingJobs(tx, step_id)) {
        records::Job job = LoadJob(tx, id);
        const std::vector<int> targets = TargetsHeldUpBy(job, step_id);
        if (EndIfDecided(tx, job)) SaveJob(tx, job);
        if (targets.empty()) continue;
        Replan(*successor, fleet, targets, job);
        Drive(tx, job);
        SaveJob(tx, job);
      }
    }
  }
}

void Jobs::Replan(const v1::Toolchain& toolchain, const Fleet& fleet, const std::vector<int>& targets,
                  records::Job& job) {
  records::Job fresh = job;
  for (v1::Target& target : *fresh.mutable_view()->mutable_targets()) {
    v1::Target queued;
    queued.set_soc(target.soc());
    queued.set_state(v1::STATE_QUEUED);
    *queued.mutable_binary_names() = target.binary_names();
    target = std::move(queued);
  }
  PlanWith(toolchain, fleet, fresh);
  if (fresh.has_plan()) {
    records::Plan& plan = *job.mutable_plan();
    plan.mutable_nodes()->Swap(fresh.mutable_plan()->mutable_nodes());
    plan.set_fingerprint(toolchain.fingerprint());
    for (const int i : targets) *plan.mutable_targets(i) = fresh.plan().targets(i);
  }
  for (const int i : targets) *job.mutable_view()->mutable_targets(i) = fresh.view().targets(i);
  fresh.mutable_view()->mutable_targets()->Swap(job.mutable_view()->mutable_targets());
  job.mutable_view()->Swap(fresh.mutable_view());
}

}  // namespace hexforge
