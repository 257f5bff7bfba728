#include "server/jobs/tune/tune_kind.h"

#include "common/ids/ids.h"
#include "common/os/status.h"
#include "server/jobs/compile/compile_kind.h"
#include "server/jobs/compile/options.h"
#include "server/jobs/compile/plan.h"
#include "server/jobs/kind/spec_checks.h"
#include "server/jobs/tune/choice.h"

namespace hexforge {
namespace {

class Kind : public CompileJobs {
 public:
  absl::Status Clean(v1::Job& job, const SocCatalogue& socs) const override {
    HF_RETURN_IF_ERROR(CompileJobs::Clean(job, socs));
    const v1::CompileSpec& spec = job.compile();
    HF_RETURN_IF_ERROR(Require(spec.options().precision().empty(), "tuning chooses the precision: leave it out"));
    HF_RETURN_IF_ERROR(Require(!spec.no_validate(), "tuning chooses by the check, so it cannot do without one"));
    HF_RETURN_IF_ERROR(Require(!spec.one_binary(), "tuning chooses for each SoC, so it cannot make one binary"));
    return CleanTune(*job.mutable_compile()->mutable_tune());
  }

  void Plan(records::Job& job, PlanBuilder& plan) const override {
    if (!CheckModels(job, plan.toolchain())) return;
    v1::Job& view = *job.mutable_view();
    if (job.graphs(0).model().quantized()) {
      *view.add_problems() =
          MakeDiagnosis(Cause::kOptionConflict, "The model is already quantized, so there is nothing to tune.",
                        "Give the float model, or compile this one as it is.");
    } else if (const std::string& smallest = view.compile().tune().precisions(0); smallest != kFp16) {
      // Without samples, fp16 would win for want of a rival.
      for (const v1::Diagnosis& problem : CheckCalibration(job, smallest)) *view.add_problems() = problem;
    }
    for (int i = 0; i < view.targets_size() && view.problems().empty(); ++i) {
      Search(job, plan, *view.mutable_targets(i), plan.AddTarget());
    }
  }

  void Search(const records::Job& job, PlanBuilder& plan, v1::Target& target,
              records::TargetPlan& trials) const override {
    const std::vector<std::string> precisions = NextPrecisions(job.view().compile().tune(), target);
    if (precisions.empty()) return ChoosePrecision(target);
    for (const std::string& precision : precisions) {
      v1::CompileOptions options = job.view().compile().options();
      options.set_precision(precision);
      PlanTrial(job, plan, options, AddTrial(precision, target), *trials.add_trials());
    }
  }
};

}  // namespace

const JobKind& TuneKind() {
  static const auto& kind = *new Kind;
  return kind;
}

}  // namespace hexforge
