#include "device_farm/runs/run_step.h"

#include <algorithm>
#include <optional>

#include "common/os/file.h"
#include "common/os/status.h"
#include "common/text/json.h"
#include "device_farm/profile/summary.h"
#include "device_farm/runs/blame.h"
#include "device_farm/runs/measure.h"
#include "device_farm/runs/run_plan.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

constexpr char kTrace[] = "trace.json";
constexpr char kTensors[] = "tensors.json";

absl::Status CheckTask(const v1::RunTask& task) {
  constexpr int kMostRepeats = 100000;
  if (task.runs().empty()) return absl::InvalidArgumentError("the step names no binary");
  if (!task.has_profile()) return absl::OkStatus();
  for (const int count : {task.profile().iterations(), task.profile().warm_up(), task.profile().rounds()}) {
    if (count >= 1 && count <= kMostRepeats) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("a profile's iterations, warm-up and rounds must each be from 1 to ", kMostRepeats));
  }
  return absl::OkStatus();
}

class Step {
 public:
  Step(Bench& bench, v1::TaskResult& result) : bench_(bench), result_(result) {}

  MaybeFailure Run() {
    if (const absl::Status status = CheckTask(task_); !status.ok()) return BlamePlan(status);
    validation_.set_device(bench_.description().serial());
    validation_.set_emulated(bench_.description().emulated());
    validation_.set_os_build(bench_.description().os_build());
    for (const v1::BinaryRun& run : task_.runs()) {
      if (MaybeFailure failure = Plan(run)) return failure;
    }
    for (int index = 0; index < task_.runs_size(); ++index) {
      if (MaybeFailure failure = Validate(index)) return failure;
    }
    return task_.has_profile() ? Profile() : std::nullopt;
  }

 private:
  MaybeFailure Plan(const v1::BinaryRun& run) {
    const auto find_kit = [&](const RunnerProgram& program) {
      return bench_.equipped().find_kit(task_.backend(), task_.direct(), program);
    };
    const auto kit_has = [&](const RunnerProgram& program) { return find_kit(program).ok(); };
    const RunnerProgram& runner = RuntimeOf(run.format()).RunnerFor(task_.backend(), task_.direct(), kit_has);
    const absl::StatusOr<Kit> kit = find_kit(runner);
    validation_.set_runtime(runner.runtime);
    if (!kit.ok()) return BlameDevice(kit.status());
    absl::StatusOr<TempFolder> folder = TempFolder::Create(attempt_.outputs);
    if (!folder.ok()) return BlamePlan(folder.status());
    absl::StatusOr<RunPlan> plan = PlanRun(attempt_, run, runner, *kit, folder->path());
    if (absl::IsUnimplemented(plan.status())) return BlameStandIn(run.format(), runner, plan.status());
    if (!plan.ok()) return BlamePlan(plan.status());
    folders_.push_back(*std::move(folder));
    plans_.push_back(*std::move(plan));
    return std::nullopt;
  }

  MaybeFailure Validate(int index) {
    const v1::Reference& reference = task_.runs(index).reference();
    const RunPlan& plan = plans_[index];
    if (MaybeFailure failure = bench_.Prepare(plan, plan.output_bytes)) return failure;
    if (MaybeFailure failure = bench_.RunSamples(plan, reference.samples())) return failure;
    attempt_.set_stage(reference.inputs_only() ? "collecting outputs" : "comparing outputs");
    if (MaybeFailure failure = bench_.CollectOutputs(plan)) return failure;
    const absl::Status status = reference.inputs_only() ? KeepOutputs(index) : Compare(index);
    if (!status.ok()) return BlamePlan(status);
    CountSamples(reference, validation_);
    return std::nullopt;
  }

  absl::Status KeepOutputs(int index) {
    const std::string prefix = task_.runs_size() == 1 ? "" : absl::StrCat(index, "_");
    for (const ExpectedOutput& output : plans_[index].outputs) {
      const std::string name = prefix + output.name;
      std::error_code error;
      fs::rename(plans_[index].folder / output.name, attempt_.outputs / name, error);
      HF_RETURN_IF_ERROR(absl::ErrnoToStatus(error.value(), absl::StrCat("cannot keep ", name)));
      result_.add_files()->set_name(name);
    }
    // Raw files do not tell their types and shapes.
    v1::ContextGraph tensors;
    tensors.set_name(task_.runs(index).graph());
    *tensors.mutable_inputs() = task_.runs(index).reference().inputs();
    *tensors.mutable_outputs() = task_.runs(index).reference().outputs();
    result_.add_files()->set_name(prefix + kTensors);
    return WriteFileAtomically(attempt_.outputs / (prefix + kTensors), ToJson(tensors));
  }

  absl::Status Compare(int index) {
    RunPlan& plan = plans_[index];
    for (const ExpectedOutput& output : plan.outputs) {
      if (attempt_.stop.stop_requested()) return absl::CancelledError("stopped");
      const fs::path file = plan.folder / output.name;
      HF_RETURN_IF_ERROR(Annotate(plan.meters[output.index].AddFiles(output.golden, file), output.name));
      RemoveTree(file);
    }
    for (const AccuracyMeter& meter : plan.meters) meter.AddResult(task_.runs(index).graph(), validation_);
    return absl::OkStatus();
  }

  MaybeFailure Profile() {
    std::vector<v1::Profile> profiles;
    if (MaybeFailure failure = Measure(bench_, plans_, profiles)) return failure;
    result_.mutable_profiles()->Assign(profiles.begin(), profiles.end());
    const auto has_figures = [](const v1::Profile& profile) {
      return profile.has_latency() || profile.operators_size() > 0;
    };
    if (std::ranges::none_of(profiles, has_figures)) return std::nullopt;
    const absl::Status status = WriteFileAtomically(attempt_.outputs / kTrace, ChromeTrace(profiles));
    if (!status.ok()) return BlamePlan(status);
    result_.add_files()->set_name(kTrace);
    return std::nullopt;
  }

  Bench& bench_;
  v1::TaskResult& result_;
  const Attempt& attempt_ = bench_.attempt();
  const v1::RunTask& task_ = attempt_.lease.task().run();
  v1::Validation& validation_ = *result_.mutable_validation();
  // Both have one for each of the task's runs.
  std::vector<TempFolder> folders_;
  std::vector<RunPlan> plans_;
};

}  // namespace

MaybeFailure RunStep(Bench& bench, v1::TaskResult& result) { return Step(bench, result).Run(); }

}  // namespace hexforge
