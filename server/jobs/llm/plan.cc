#include "server/jobs/llm/plan.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "common/ids/ids.h"
#include "common/qnn/binaries/runtime.h"
#include "server/jobs/kind/results.h"
#include "server/jobs/llm/build.h"
#include "server/jobs/llm/generation.h"
#include "server/jobs/llm/model_checks.h"
#include "server/jobs/llm/perplexity.h"
#include "server/jobs/llm/sizing.h"
#include "server/scheduler/failure.h"

namespace hexforge {
namespace {

constexpr char kTwin[] = "without shared weights or buffers";

bool CanShareWeights(const v1::Toolchain& toolchain) {
  return absl::c_any_of(toolchain.compilers(), [](const v1::Compiler& compiler) {
    return compiler.format() == kLanguageModelFormat && absl::c_linear_search(compiler.options(), "weight_sharing");
  });
}

// For one target.
class Planner {
 public:
  Planner(const records::Job& job, const SettledBuild& settled, PlanBuilder& plan, const v1::Soc& soc,
          v1::Target& target)
      : job_(job),
        spec_(job.view().llm()),
        model_(job.llm()),
        settled_(settled),
        plan_(plan),
        soc_(soc),
        target_(target) {}

  // Gives what stands in its way, if anything does.
  std::optional<v1::Diagnosis> Plan(records::TargetPlan& stages) {
    *target_.mutable_llm_build() = settled_.build;
    if (settled_.precision == "16a4w_block" && !HasCapability(soc_, settled_.precision)) {
      return MakeDiagnosis(Cause::kPrecisionUnsupported, absl::StrCat(Who(), " cannot run 16a4w_block."),
                           "Use --precision 16a4w or 16a8w, or choose another SoC.");
    }
    const bool sharing = SettleSharing();
    if (spec_.no_validate()) {
      NoteNotChecked(target_);
      stages.add_stages(AddCompile(sharing));
      return steps_.problem();
    }
    const bool uses_farm =
        spec_.has_generation() && plan_.UsesFarm(spec_.generation(), soc_.name(), kLanguageModelFormat);
    GenerationPlanner generation(plan_, spec_.generation(), settled_.build, soc_.name(),
                                 uses_farm ? Venue::kFarm : Venue::kWorker);
    if (auto problem = generation.Require(Traits(), PhoneBytes(sharing))) return problem;
    const int reference = generation.AddReference(steps_, spec_.files(), model_);
    // It comes first, so that a prompt that is too long fails before the long steps have run.
    if (!spec_.generation().prompt().empty()) stages.add_stages(reference);
    const int compile = AddCompile(sharing);
    stages.add_stages(compile);
    records::Node run;
    if (generation.emulated() && sharing) run.set_twin(kTwin);
    AddSource(run, run.twin().empty() ? compile : AddTwin(), "binary", BinaryName(kLanguageModelFormat));
    stages.add_stages(generation.AddRun(steps_, std::move(run), reference, model_));
    if (spec_.has_inputs()) {
      stages.add_stages(AddPerplexity(steps_, job_, settled_.build, soc_.name(), sharing ? AddTwin() : compile));
    }
    return steps_.problem();
  }

 private:
  std::string Who() const { return absl::StrCat(soc_.name(), " (HTP v", soc_.htp_version(), ")"); }
  bool IsHybrid() const { return settled_.build.prefill_len() > 0; }

  bool SettleSharing() {
    if (!IsHybrid()) return false;
    const bool soc_can = HasCapability(soc_, "weight_sharing");
    if (soc_can && CanShareWeights(plan_.toolchain())) return true;
    AddNotice(Notice::kWeightSharingOff,
              absl::StrCat("Weight sharing is off: ", soc_can ? "the toolchain " + plan_.toolchain().name() : Who(),
                           " does not support it. Each of the two graphs keeps its own copy of the weights."),
              target_);
    return false;
  }

  BinaryTraits Traits() const {
    const auto qnn = plan_.toolchain().versions().find("qnn");
    return {.format = kLanguageModelFormat,
            .qnn_version = qnn == plan_.toolchain().versions().end() ? "" : qnn->second};
  }

  int64_t PhoneBytes(bool sharing) const {
    const int copies = IsHybrid() && !sharing ? 2 : 1;
    return PhoneMemory(copies * WeightBytes(model_, settled_.precision), model_.layers(), settled_.build.context_len());
  }

  int AddCalibration() {
    records::Node node;
    v1::LlmCalibrateTask& task = *node.mutable_work()->mutable_task()->mutable_llm_calibrate();
    *task.mutable_build() = settled_.build;
    AddModelFiles(node, spec_.files());
    if (spec_.has_calibration()) {
      task.set_text("calibration.txt");
      AddInput(node, spec_.calibration(), task.text());
    }
    return steps_.Add(v1::STEP_KIND_QUANTIZE, std::move(node), CalibrationMemory(model_, settled_.build),
                      "Calibrating");
  }

  int AddCompile(bool sharing, bool for_emulator = false) {
    records::Node node;
    v1::LlmCompileTask& task = *node.mutable_work()->mutable_task()->mutable_llm_compile();
    *task.mutable_build() = settled_.build;
    *task.mutable_soc() = HardwareOf(soc_);
    task.set_shards(settled_.shards);
    task.set_weight_sharing(sharing);
    task.set_for_emulator(for_emulator);
    node.mutable_work()->mutable_needs()->set_pool(soc_.name());
    AddSource(node, AddCalibration(), "calibrated");
    return steps_.Add(v1::STEP_KIND_COMPILE, std::move(node), CompileMemory(model_, settled_.build), "Compiling");
  }

  int AddTwin() {
    AddNotice(Notice::kEmulatorTwin,
              absl::StrCat("The emulator cannot run shared weights, so it runs a twin of the binary: the same "
                           "calibration, compiled ",
                           kTwin, "."),
              target_);
    return AddCompile(/*sharing=*/false, /*for_emulator=*/true);
  }

  const records::Job& job_;
  const v1::LlmSpec& spec_;
  const records::LlmModel& model_;
  const SettledBuild& settled_;
  PlanBuilder& plan_;
  const v1::Soc& soc_;
  v1::Target& target_;
  WorkerSteps steps_{plan_};
};

}  // namespace

void PlanLlm(records::Job& job, PlanBuilder& plan) {
  v1::Job& view = *job.mutable_view();
  if (!view.problems().empty()) return;
  const SettledBuild settled = SettleBuild(view.llm(), job.llm());
  view.mutable_problems()->Add(settled.problems.begin(), settled.problems.end());
  *view.mutable_notices() = settled.notices;
  if (!settled.problems.empty()) return;
  const std::vector<v1::Soc> socs = plan.TargetSocs(view);
  for (int i = 0; i < std::ssize(socs); ++i) {
    v1::Target& target = *view.mutable_targets(i);
    const std::optional<v1::Diagnosis> problem = Planner(job, settled, plan, socs[i], target).Plan(plan.AddTarget());
    if (!problem) continue;
    *target.mutable_diagnosis() = *problem;
    target.clear_notices();
  }
}

}  // namespace hexforge
