#include "server/jobs/run/run_kind.h"

#include "absl/algorithm/container.h"
#include "common/os/status.h"
#include "common/qnn/binaries/runtime.h"
#include "common/qnn/binaries/signatures.h"
#include "server/jobs/kind/draft_step.h"
#include "server/jobs/kind/estimate_table.h"
#include "server/jobs/kind/preflight.h"
#include "server/jobs/kind/results.h"
#include "server/jobs/kind/spec_checks.h"
#include "server/jobs/run/binaries.h"
#include "server/scheduler/failure.h"

namespace hexforge {
namespace {

constexpr int kMaxBinaries = 8;

void AddBinary(const records::Job& job, int index, v1::ModelFormat format, records::Node& node) {
  const v1::RunSpec& spec = job.view().run();
  const v1::Method& method = *FindMethod(job.binaries(index), spec.graph().name());
  v1::BinaryRun& run = *node.mutable_work()->mutable_task()->mutable_run()->add_runs();
  run.set_binary(absl::StrCat("binary", index, "/", BinaryName(format)));
  run.set_format(format);
  run.set_graph(method.name());
  run.set_reference_folder("reference");
  AddInput(node, spec.binaries(index), run.binary());
  if (spec.graph().has_model()) return;
  for (int i = 0; i < method.outputs_size(); ++i) {
    v1::Tensor& output = *run.mutable_reference()->add_outputs() = method.outputs(i);
    if (output.name().empty()) output.set_name(absl::StrCat("output_", i));
  }
}

int AddReference(const records::Job& job, PlanBuilder& plan) {
  const v1::Graph& graph = job.view().run().graph();
  DraftStep step = DraftReference({graph, job.graphs(0)}, /*calibrated=*/false);
  if (const v1::Method& method = *FindMethod(job.binaries(0), graph.name());
      graph.has_model() && HasAdaptedEnds(method)) {
    v1::Signature& signature = *step.task().mutable_reference()->mutable_signature();
    signature.set_graph(method.name());
    *signature.mutable_inputs() = method.inputs();
    *signature.mutable_outputs() = method.outputs();
  }
  return std::move(step).AddTo(plan, v1::STEP_KIND_REFERENCE);
}

void ShowEstimates(const records::Job& job, v1::Target& target) {
  const v1::RunSpec& spec = job.view().run();
  target.clear_estimates();
  for (int i = 0; i < spec.binaries_size(); ++i) {
    const auto known = std::ranges::find(job.estimated(), spec.binaries(i).sha256(), &records::EstimatedBinary::sha256);
    if (known == job.estimated().end()) continue;
    if (known->estimate().graph() != FindMethod(job.binaries(i), spec.graph().name())->name()) continue;
    v1::Estimate& estimate = *target.add_estimates() = known->estimate();
    estimate.set_binary(spec.binaries(i).name());
    AddMilliseconds(target.soc(), MeasuredOn(job, target.soc()), estimate);
  }
}

class Kind : public JobKind {
 public:
  absl::Status Clean(v1::Job& job, const SocCatalogue& socs) const override {
    v1::RunSpec& spec = *job.mutable_run();
    HF_RETURN_IF_ERROR(Require(!spec.binaries().empty(), "the job has no binary"));
    HF_RETURN_IF_ERROR(CheckCount("binaries", spec.binaries_size(), kMaxBinaries));
    HF_RETURN_IF_ERROR(Require(!spec.graph().has_calibration() && !spec.validation().debug_accuracy(),
                               "calibration and comparing layers are part of compiling, not of a run"));
    HF_RETURN_IF_ERROR(Require(!spec.graph().has_encodings(), "encodings are part of compiling, not of a run"));
    const v1::ValidationSpec& gates = spec.validation();
    const bool has_gate =
        gates.has_min_sqnr_db() || gates.has_min_agreement() || gates.has_min_cosine() || gates.has_max_accuracy_drop();
    HF_RETURN_IF_ERROR(Require(spec.graph().has_model() || (!has_gate && spec.graph().shapes().empty()),
                               "a gate and shapes need the float model to compare with: add --model"));
    const bool needs_device = gates.has_profile() || !(gates.on().empty() || gates.on() == "emulator");
    HF_RETURN_IF_ERROR(Require(job.qnn_version().empty() || !needs_device,
                               "--qnn-version runs it on that version's emulator, so it rules out --profile and --on: "
                               "a device has its kit's QNN"));
    if (!spec.soc().empty()) {
      HF_ASSIGN_OR_RETURN(const v1::Soc soc, socs.Find(spec.soc()));
      spec.set_soc(soc.name());
    }
    HF_RETURN_IF_ERROR(CleanGraph(*spec.mutable_graph()));
    return CleanValidation(*spec.mutable_validation());
  }

  Files InputFiles(const v1::Job& job) const override {
    Files files = job.run().binaries();
    files.MergeFrom(FilesOf(job.run().graph()));
    return files;
  }

  absl::Status Preflight(Database& database, BlobStore& store, const SocCatalogue& socs,
                         records::Job& job) const override {
    HF_RETURN_IF_ERROR(CheckBinaries(database, store, socs, job));
    HF_RETURN_IF_ERROR(RecallEstimates(database, job));
    return CheckWaysToRead(store, {job.mutable_view()->mutable_run()->mutable_graph()}, job);
  }

  void Plan(records::Job& job, PlanBuilder& plan) const override {
    if (!job.view().problems().empty()) return;
    const v1::RunSpec& spec = job.view().run();
    if (spec.graph().has_model()) {
      const std::vector<v1::Diagnosis> problems = CheckLoadable(job.graphs(0), plan.toolchain());
      job.mutable_view()->mutable_problems()->Add(problems.begin(), problems.end());
    }
    v1::Target& target = *job.mutable_view()->mutable_targets(0);
    const BinaryTraits traits = TraitsOf(job);
    const auto add_runs = [&](records::Node& node) {
      for (int i = 0; i < spec.binaries_size(); ++i) AddBinary(job, i, traits.format, node);
      AddSource(node, AddReference(job, plan), "reference");
    };
    if (job.view().qnn_version().empty()) {
      DeviceRun run = StartDeviceRun(plan, spec.validation(), target.soc(), traits);
      if (run.problem) *target.mutable_diagnosis() = *run.problem;
      add_runs(run.node);
      return plan.AddTarget().add_stages(plan.AddDeviceStep(std::move(run.node), target.soc(), run.needs));
    }
    if (const auto problem = CheckEmulable(traits, spec.validation().direct())) *target.mutable_diagnosis() = *problem;
    DraftStep step;
    step.task().mutable_run()->set_from_elsewhere(true);
    step.node().mutable_work()->mutable_needs()->set_pool(target.soc());
    add_runs(step.node());
    plan.AddTarget().add_stages(std::move(step).AddTo(plan, v1::STEP_KIND_CHECK));
  }

  void Show(const records::Job& job, const records::Node& node, v1::Target& target) const override {
    ShowRun(job.view().run().validation(), absl::c_all_of(job.binaries(), IsFp16), node.result(), target);
    ShowEstimates(job, target);
  }
};

}  // namespace

const JobKind& RunKind() {
  static const auto& kind = *new Kind;
  return kind;
}

}  // namespace hexforge
