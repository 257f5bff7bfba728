#include "server/jobs/progress.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "common/ids/ids.h"
#include "server/cache/results.h"
#include "server/jobs/kind/data_shapes.h"
#include "server/jobs/kind/verdict.h"
#include "server/jobs/kinds.h"
#include "server/scheduler/steps.h"

namespace hexforge {
namespace {

// A store that loses what it was just given would otherwise keep a job going for ever.
constexpr int kMaxRestarts = 3;

// Copies the step into the job's list.
void ShowStep(v1::Job& view, const v1::Step& step, bool cache_hit = false, bool joined = false) {
  const auto shown = absl::c_find_if(*view.mutable_steps(), [&](const v1::Step& s) { return s.id() == step.id(); });
  const bool is_new = shown == view.mutable_steps()->end();
  v1::Step& entry = is_new ? *view.add_steps() : *shown;
  cache_hit = is_new ? cache_hit : entry.cache_hit();
  joined = is_new ? joined : entry.joined();
  entry = step;
  entry.set_cache_hit(cache_hit);
  entry.set_joined(joined);
  entry.clear_stage();
}

void Leave(Transaction& tx, records::Job& job, records::Node& node) {
  LeaveStep(tx, node.step_id(), job.view().id());
  v1::Step step = LoadStep(tx, node.step_id()).view();
  // It may go on for other jobs.
  if (IsLive(step.state())) step.set_state(v1::STATE_CANCELLED);
  ShowStep(*job.mutable_view(), step);
  node.clear_state();
}

bool IsWanted(const records::Source& source, const std::string& name) {
  const std::string& only = source.only();
  return only.empty() || name == only || (only.starts_with('*') && name.ends_with(only.substr(1)));
}

class Progress {
 public:
  Progress(Transaction& tx, records::Job& job)
      : tx_(tx), job_(job), view_(*job.mutable_view()), kind_(KindOf(view_)), needed_(job.plan().nodes_size()) {}

  Files Advance() && {
    for (records::Node& node : *job_.mutable_plan()->mutable_nodes()) {
      if (IsLive(node.state())) TakeInStep(node);
    }
    // A node that starts over may already have been counted on by an earlier target.
    do {
      restarted_ = false;
      view_.clear_missing_inputs();
      for (int i = 0; i < view_.targets_size(); ++i) {
        if (IsLive(view_.targets(i).state())) AdvanceTarget(*view_.mutable_targets(i), job_.plan().targets(i));
      }
      const bool may_start = std::ranges::equal(view_.targets(), job_.plan().targets(),
                                                std::bind_front(&Progress::NeedsNoMoreSteps, this));
      for (int i = 0; i < view_.targets_size(); ++i) {
        AdvanceEstimate(*view_.mutable_targets(i), job_.plan().targets(i), may_start);
      }
    } while (restarted_ && tx_.status().ok());
    for (int i = 0; i < job_.plan().nodes_size(); ++i) {
      if (!needed_[i] && IsLive(NodeAt(i).state())) Leave(tx_, job_, NodeAt(i));
    }
    return std::move(taken_);
  }

 private:
  records::Node& NodeAt(int index) { return *job_.mutable_plan()->mutable_nodes(index); }

  void TakeInStep(records::Node& node) {
    const records::Step step = LoadStep(tx_, node.step_id());
    ShowStep(view_, step.view());
    node.set_state(step.view().state());
    if (IsLive(node.state())) return;
    LeaveStep(tx_, node.step_id(), view_.id());
    *node.mutable_result() = step.result();
    taken_.MergeFrom(node.result().files());
    if (node.state() == v1::STATE_CANCELLED) Restart(node);
  }

  void Restart(records::Node& node) {
    restarted_ = true;
    node.clear_state();
    node.clear_result();
    node.clear_cache_hit();
    node.set_restarts(node.restarts() + 1);
    if (node.restarts() <= kMaxRestarts) return;
    node.set_state(v1::STATE_FAILED);
    *node.mutable_result()->mutable_failure() =
        MakeDiagnosis(Cause::kBlobLost, "The server keeps losing the files that this job needs.",
                      "Check the disk that holds the server's blobs, and that nothing else removes files there.");
  }

  // A target that searches stays live until its kind has seen all the trials.
  void AdvanceTrials(v1::Target& target, const records::TargetPlan& plan) {
    for (int i = 0; i < plan.trials_size(); ++i) {
      v1::Target& trial = *target.mutable_trials(i);
      if (!IsLive(trial.state())) continue;
      AdvanceTarget(trial, plan.trials(i));
      if (trial.state() != v1::STATE_QUEUED) target.set_state(v1::STATE_RUNNING);
    }
  }

  void AdvanceTarget(v1::Target& target, const records::TargetPlan& plan) {
    if (!plan.trials().empty()) return AdvanceTrials(target, plan);
    if (plan.has_searcher()) {
      if (Need(plan.searcher()) != v1::STATE_QUEUED) target.set_state(v1::STATE_RUNNING);
      return;
    }
    if (plan.has_repairer()) TakeKnownRepair(plan);
    if (AwaitsMends(job_.plan(), plan)) return target.set_state(v1::STATE_RUNNING);
    target.clear_diagnosis();
    v1::State state = v1::STATE_SUCCEEDED;
    for (const int stage : plan.stages()) {
      // A later stage is needed too, so that its other sources run meanwhile. It counts only when its turn comes.
      const v1::State stage_state = Need(stage);
      if (state != v1::STATE_SUCCEEDED) continue;
      state = IsLive(stage_state) && stage != plan.stages(0) ? v1::STATE_RUNNING : stage_state;
      // A simulation proves nothing of the binary.
      if (state == v1::STATE_FAILED && NodeAt(stage).work().task().run().simulated()) state = v1::STATE_SUCCEEDED;
      if (state == v1::STATE_SUCCEEDED) kind_.Show(job_, NodeAt(stage), target);
      if (state == v1::STATE_FAILED) *target.mutable_diagnosis() = NodeAt(stage).result().failure();
      if (!target.has_diagnosis()) continue;
      BlameDataShapes(target);
      if (!NodeAt(stage).twin().empty()) BlameTwin(NodeAt(stage).twin(), *target.mutable_diagnosis());
      break;
    }
    if (target.has_diagnosis()) state = v1::STATE_FAILED;
    if (plan.has_explainer() && kind_.NeedsExplaining(job_, target)) {
      if (IsLive(Need(plan.explainer()))) {
        state = v1::STATE_RUNNING;
      } else {
        kind_.Show(job_, NodeAt(plan.explainer()), target);
      }
    }
    if (plan.has_repairer() && !IsLive(state) && (plan.mended() || kind_.NeedsRepair(job_, target))) {
      if (IsLive(Need(plan.repairer())) || AwaitsMends(job_.plan(), plan)) {
        state = v1::STATE_RUNNING;
      } else {
        kind_.Show(job_, NodeAt(plan.repairer()), target);
      }
    }
    if (state != v1::STATE_QUEUED) target.set_state(state);
  }

  // Unless it fails. It has its binary, and all its other steps are queued.
  bool NeedsNoMoreSteps(const v1::Target& target, const records::TargetPlan& plan) {
    if (!IsLive(target.state())) return true;
    if (!plan.trials().empty()) {
      return std::ranges::equal(target.trials(), plan.trials(), std::bind_front(&Progress::NeedsNoMoreSteps, this));
    }
    const auto has_begun = [&](int stage) { return NodeAt(stage).state() != v1::STATE_UNSPECIFIED; };
    return target.has_report() && absl::c_all_of(plan.stages(), has_begun);
  }

  // Its step is queued behind all the job's others, so that it takes no slot which they could have had.
  void AdvanceEstimate(v1::Target& target, const records::TargetPlan& plan, bool may_start) {
    for (int i = 0; i < plan.trials_size(); ++i) {
      v1::Target& trial = *target.mutable_trials(i);
      AdvanceEstimate(trial, plan.trials(i), may_start);
      const bool is_chosen = target.state() == v1::STATE_SUCCEEDED && trial.candidate() == target.candidate();
      if (is_chosen && plan.trials(i).has_estimator()) kind_.Show(job_, NodeAt(plan.trials(i).estimator()), target);
    }
    if (!plan.has_estimator() || target.has_diagnosis()) return;
    if (may_start || NodeAt(plan.estimator()).state() != v1::STATE_UNSPECIFIED) Need(plan.estimator());
    if (target.has_report()) kind_.Show(job_, NodeAt(plan.estimator()), target);
  }

  // A failure is not cached. So that a compile need not fail again, its repair stands for it.
  void TakeKnownRepair(const records::TargetPlan& plan) {
    records::Node& first = NodeAt(plan.stages(0));
    records::Node& repairer = NodeAt(plan.repairer());
    if (first.state() != v1::STATE_UNSPECIFIED || repairer.state() != v1::STATE_UNSPECIFIED) return;
    if (!TakeFromCache(first)) TakeFromCache(repairer);
  }

  // Gives the node's state, or that of its sources while it waits for them.
  v1::State Need(int index) {
    needed_[index] = true;
    records::Node& node = NodeAt(index);
    if (node.state() != v1::STATE_UNSPECIFIED || TakeFromCache(node)) return node.state();
    v1::State sources = v1::STATE_SUCCEEDED;
    for (const records::Source& source : node.sources()) {
      const v1::State state = Need(source.node());
      if (state == v1::STATE_FAILED) {
        *node.mutable_result() = NodeAt(source.node()).result();
        node.set_state(state);
        return state;
      }
      if (IsLive(state) && sources != v1::STATE_RUNNING) sources = state;
    }
    if (sources != v1::STATE_SUCCEEDED) return sources;
    const std::optional<records::Work> work = Assemble(node);
    if (!work) return v1::STATE_QUEUED;
    const JoinedStep joined = JoinStep(tx_, job_, *work);
    const records::Step step = LoadStep(tx_, joined.id);
    ShowStep(view_, step.view(), /*cache_hit=*/false, joined.shared);
    node.set_step_id(joined.id);
    node.set_state(step.view().state());
    return node.state();
  }

  bool TakeFromCache(records::Node& node) {
    if (node.work().key().empty() || view_.no_cache()) return false;
    std::optional<CachedResult> cached = FindResult(tx_, job_.project(), node.work().key());
    if (!cached) return false;
    taken_.MergeFrom(cached->result.files());
    ShowStep(view_, LoadStep(tx_, cached->step_id).view(), /*cache_hit=*/true);
    node.set_state(v1::STATE_SUCCEEDED);
    node.set_step_id(cached->step_id);
    node.set_cache_hit(true);
    *node.mutable_result() = std::move(cached->result);
    return true;
  }

  // The node's work with what its sources gave. Empty if a file is lost, and is being rebuilt or asked for.
  std::optional<records::Work> Assemble(const records::Node& node) {
    records::Work work = node.work();
    bool whole = true;
    for (const v1::File& file : work.task().inputs()) {
      if (IsStored(tx_, job_.project(), file)) continue;
      whole = false;
      const auto same = [&](const v1::File& other) { return other.sha256() == file.sha256(); };
      if (absl::c_any_of(view_.missing_inputs(), same)) continue;
      // Under the user's name for it.
      const Files given = kind_.InputFiles(view_);
      *view_.add_missing_inputs() = *absl::c_find_if(given, same);
    }
    for (const records::Source& source : node.sources()) {
      records::Node& made = NodeAt(source.node());
      if (AddSourceFiles(source, made.result(), work)) continue;
      whole = false;
      Restart(made);
    }
    return whole ? std::optional(std::move(work)) : std::nullopt;
  }

  bool AddSourceFiles(const records::Source& source, const v1::TaskResult& made, records::Work& work) {
    for (const v1::File& file : made.files()) {
      if (!IsWanted(source, file.name())) continue;
      if (!IsStored(tx_, job_.project(), file)) return false;
      v1::File& input = *work.mutable_task()->add_inputs() = file;
      input.set_name(absl::StrCat(source.folder(), "/", file.name()));
    }
    work.mutable_notices()->MergeFrom(made.notices());
    for (const v1::Signature& signature : made.compile().signatures()) {
      if (signature.graph() != work.task().reference().signature().graph()) continue;
      *work.mutable_task()->mutable_reference()->mutable_signature() = signature;
    }
    if (made.has_reference() && work.task().has_run()) {
      for (v1::BinaryRun& run : *work.mutable_task()->mutable_run()->mutable_runs()) {
        if (run.reference_folder() == source.folder()) run.mutable_reference()->MergeFrom(made.reference());
      }
    }
    return true;
  }

  Transaction& tx_;
  records::Job& job_;
  v1::Job& view_;
  const JobKind& kind_;
  std::vector<bool> needed_;
  Files taken_;
  bool restarted_ = false;
};

}  // namespace

Files AdvanceJob(Transaction& tx, records::Job& job) { return Progress(tx, job).Advance(); }

void LeaveSteps(Transaction& tx, records::Job& job) {
  if (!job.has_plan()) return;
  for (records::Node& node : *job.mutable_plan()->mutable_nodes()) {
    if (IsLive(node.state())) Leave(tx, job, node);
  }
}

}  // namespace hexforge
