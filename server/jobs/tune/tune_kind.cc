#include "server/jobs/tune/tune_kind.h"

#include "common/ids/ids.h"
#include "common/os/status.h"
#include "common/text/units.h"
#include "server/jobs/compile/compile_kind.h"
#include "server/jobs/compile/options.h"
#include "server/jobs/compile/plan.h"
#include "server/jobs/compile/quantizing.h"
#include "server/jobs/kind/results.h"
#include "server/jobs/kind/spec_checks.h"
#include "server/jobs/tune/candidates.h"
#include "server/jobs/tune/choice.h"

namespace hexforge {
namespace {

constexpr int64_t kDefaultSearchSeconds = 180;
// Of a mix: what no rule covers then has 16 bits, and the rewrites are those for 16 bits.
constexpr char kBasePrecision[] = "16a8w";

// A rule must fit a layer of every graph, and only the HTP is simulated.
void PlanSearcher(records::Job& job, PlanBuilder& plan, const v1::Soc& soc, v1::Target& target,
                  records::TargetPlan& stages) {
  const v1::CompileSpec& spec = job.view().compile();
  v1::CompileOptions asked = spec.options();
  asked.set_precision(kBasePrecision);
  const SettledOptions settled = SettleForToolchain(job, asked, plan.toolchain());
  if (!settled.problems.empty() || !SettleForSocs(settled.options, {soc}).problems.empty()) return;
  if (spec.graphs_size() > 1 || settled.options.backend() != v1::BACKEND_HTP) {
    return AddNotice(Notice::kSearchIncomplete,
                     "Only whole precisions are tried: a mix is found for one graph on the HTP.", target);
  }
  DraftStep step;
  const int64_t seconds = spec.has_search_time() ? spec.search_time().seconds() : kDefaultSearchSeconds;
  *step.task().mutable_search() =
      DraftSearch(step, {spec.graphs(0), job.graphs(0)}, settled.options, {soc}, spec.validation(), seconds);
  stages.set_searcher(std::move(step).AddTo(plan, v1::STEP_KIND_SEARCH));
}

// False if it has ended the target. A model that cannot be simulated may still be quantized whole.
bool ShowSearched(const v1::TaskResult& result, v1::Target& target) {
  AddNotices(result, target);
  if (!result.has_failure()) return true;
  if (result.failure().fault() == v1::FAULT_MODEL) {
    AddNotice(Notice::kSearchIncomplete,
              "Only whole precisions are tried, as the search for a mix failed: " + result.failure().summary(), target);
    return true;
  }
  *target.mutable_diagnosis() = result.failure();
  target.set_state(v1::STATE_FAILED);
  return false;
}

class Kind : public CompileJobs {
 public:
  absl::Status Clean(v1::Job& job, const SocCatalogue& socs) const override {
    HF_RETURN_IF_ERROR(CompileJobs::Clean(job, socs));
    const v1::CompileSpec& spec = job.compile();
    const std::string who = spec.has_tune() ? "tuning" : "the precision auto";
    HF_RETURN_IF_ERROR(
        Require(!spec.has_tune() || spec.options().precision().empty(), "tuning chooses the precision: leave it out"));
    HF_RETURN_IF_ERROR(Require(!spec.has_recipe(), who, " makes a recipe, and takes none"));
    HF_RETURN_IF_ERROR(Require(!spec.no_validate(), who, " chooses by the check, so it cannot do without one"));
    HF_RETURN_IF_ERROR(Require(!spec.one_binary(), who, " chooses for each SoC, so it cannot make one binary"));
    const absl::Duration time = FromProto(spec.search_time());
    HF_RETURN_IF_ERROR(Require(!spec.has_search_time() || (time >= absl::Seconds(1) && time <= absl::Hours(24)),
                               "the time for a search must be from a second to a day"));
    return spec.has_tune() ? CleanTune(*job.mutable_compile()->mutable_tune()) : absl::OkStatus();
  }

  void Plan(records::Job& job, PlanBuilder& plan) const override {
    if (!CheckModels(job, plan.toolchain())) return;
    v1::Job& view = *job.mutable_view();
    const v1::CompileSpec& spec = view.compile();
    if (IsPrequantized(job)) {
      *view.add_problems() =
          MakeDiagnosis(Cause::kOptionConflict, "The model is already quantized, so there is nothing to tune.",
                        "Give the float model, or compile this one as it is.");
    } else if (const std::string smallest = IsAuto(spec) ? "8a8w" : spec.tune().precisions(0); smallest != kFp16) {
      // Without samples, fp16 would win for want of a rival.
      for (const v1::Diagnosis& problem : CheckCalibration(job, smallest)) *view.add_problems() = problem;
    }
    const std::vector<v1::Soc> socs = plan.TargetSocs(view);
    for (int i = 0; i < std::ssize(socs) && view.problems().empty(); ++i) {
      records::TargetPlan& stages = plan.AddTarget();
      if (IsAuto(spec)) PlanSearcher(job, plan, socs[i], *view.mutable_targets(i), stages);
      if (!stages.has_searcher()) Search(job, plan, *view.mutable_targets(i), stages);
    }
  }

  void Search(const records::Job& job, PlanBuilder& plan, v1::Target& target,
              records::TargetPlan& trials) const override {
    const v1::TaskResult& searched =
        trials.has_searcher() ? job.plan().nodes(trials.searcher()).result() : v1::TaskResult::default_instance();
    if (target.trials().empty() && !ShowSearched(searched, target)) return;
    const v1::Soc soc = plan.catalogue().Find(target.soc()).value_or(v1::Soc());
    const std::vector<Candidate> next = NextCandidates(job.view().compile(), soc, searched.search(), target);
    if (next.empty()) return ChoosePrecision(target);
    for (const Candidate& candidate : next) {
      PlanTrial(job, plan, candidate.options, AddTrial(candidate.name, target), *trials.add_trials());
    }
  }
};

}  // namespace

const JobKind& TuneKind() {
  static const auto& kind = *new Kind;
  return kind;
}

}  // namespace hexforge
