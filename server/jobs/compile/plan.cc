#include "server/jobs/compile/plan.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "common/ids/ids.h"
#include "common/qnn/binaries/runtime.h"
#include "common/qnn/estimates/latency.h"
#include "common/qnn/models/checks.h"
#include "common/qnn/models/source_format.h"
#include "server/jobs/compile/estimate.h"
#include "server/jobs/compile/io_options.h"
#include "server/jobs/compile/options.h"
#include "server/jobs/compile/outcome.h"
#include "server/jobs/compile/quantizing.h"
#include "server/jobs/compile/recipe.h"
#include "server/jobs/compile/twin.h"
#include "server/jobs/kind/device_run.h"
#include "server/jobs/kind/draft_step.h"
#include "server/jobs/kind/preflight.h"
#include "server/jobs/kind/results.h"
#include "server/scheduler/failure.h"
#include "server/scheduler/toolchains.h"

namespace hexforge {
namespace {

constexpr int64_t kSecondsForShares = 60;
constexpr int64_t kDefaultRepairSeconds = 600;

void Reject(const std::vector<v1::Diagnosis>& problems, v1::Target& target) {
  target.set_state(v1::STATE_FAILED);
  v1::Diagnosis& diagnosis = *target.mutable_diagnosis() = problems[0];
  for (size_t i = 1; i < problems.size(); ++i) {
    absl::StrAppend(diagnosis.mutable_summary(), " ", problems[i].summary());
    absl::StrAppend(diagnosis.mutable_fix(), " ", problems[i].fix());
  }
}

void NeedPools(const std::vector<v1::Soc>& socs, DraftStep& step) {
  records::Needs& needs = *step.node().mutable_work()->mutable_needs();
  for (const v1::Soc& soc : socs) {
    *(needs.pool().empty() ? needs.mutable_pool() : needs.mutable_worker()->add_more_socs()) = soc.name();
  }
}

// Plans the binary that serves `socs`.
class Planner {
 public:
  Planner(const records::Job& job, PlanBuilder& plan, const v1::CompileOptions& options, std::vector<v1::Soc> socs,
          const google::protobuf::RepeatedPtrField<v1::Mend>& mends)
      : job_(job),
        spec_(job.view().compile()),
        plan_(plan),
        socs_(std::move(socs)),
        settled_(SettleForSocs(options, socs_)),
        mends_(mends) {}

  void AddTarget(const v1::Soc& soc, v1::Target& target, records::TargetPlan& stages) {
    for (const v1::Notice& notice : settled_.notices) AddOnce(notice, *target.mutable_notices());
    if (!settled_.problems.empty()) return Reject(settled_.problems, target);
    const std::optional<Twin> twin = ChooseTwin(soc);
    DeviceRun run;
    if (UsesFarm(soc)) run = StartRun(soc, twin);
    if (run.problem) return Reject({*run.problem}, target);
    const int compile = AddCompile(settled_.options, socs_, socs_);
    stages.add_stages(compile);
    if (!stages.mended() && Repairs()) stages.set_repairer(AddRepair());
    if (Estimates()) stages.set_estimator(AddEstimate());
    if (spec_.no_validate()) return NoteNotChecked(target);
    if (IsAuto(spec_) && settled_.quantizes()) stages.add_stages(AddSimulation());
    int binary = compile;
    if (twin) {
      AddNotice(Notice::kEmulatorTwin,
                absl::StrCat("The emulator cannot run this binary, so it runs a twin: the same model, compiled ",
                             twin->difference, "."),
                target);
      binary = AddCompile(twin->options, {twin->soc}, {soc});
      run.node.set_twin(twin->difference);
    }
    stages.add_stages(UsesFarm(soc) ? AddRun(binary, soc, std::move(run)) : AddCheck(binary, soc, std::move(run.node)));
    if (ComparesLayers()) stages.set_explainer(AddLayers(soc));
  }

 private:
  UserGraph Graph(int index) const { return {spec_.graphs(index), job_.graphs(index)}; }
  UserGraph MendedGraph(int index) const {
    UserGraph graph = Graph(index);
    for (const v1::Mend& mend : mends_) {
      if (mend.graph() == graph.given.name()) graph.mends.emplace_back(mend).clear_graph();
    }
    return graph;
  }
  v1::ModelFormat Format() const { return job_.graphs(0).model().format(); }

  // Only the layers tell a miscompile from a loss of precision. But whoever tunes, or sets a gate for a quantized
  // model, is trying out precisions, and expects some to miss.
  bool ComparesLayers() const {
    const auto cannot = [&](const v1::Compiler& each) {
      return each.format() == Format() && each.lacks().contains("layers");
    };
    if (absl::c_any_of(plan_.toolchain().compilers(), cannot)) return false;
    if (spec_.validation().debug_accuracy()) return true;
    if (settled_.options.backend() != v1::BACKEND_HTP || spec_.graphs_size() > 1) return false;
    return settled_.options.precision() == kFp16 || !(Searches(spec_) || spec_.validation().has_min_sqnr_db());
  }

  // A step of ours makes the model that the compiler takes.
  bool Converts() const { return settled_.quantizes() || spec_.graphs(0).has_encodings(); }

  // Only the HTP has an emulator to try parts on. A recipe's mends are the user's, and so are encodings.
  bool Repairs() const {
    if (!job_.mends().empty() || spec_.graphs(0).has_encodings()) return false;
    return !settled_.options.no_repair() && CanOnHtp("repair");
  }

  bool Estimates() const { return !spec_.no_estimate() && CanOnHtp("estimate"); }

  bool CanOnHtp(absl::string_view option) const {
    const auto can = [&](const v1::Compiler& compiler) {
      return compiler.format() == Format() && absl::c_linear_search(compiler.options(), option);
    };
    return settled_.options.backend() == v1::BACKEND_HTP && absl::c_any_of(plan_.toolchain().compilers(), can);
  }

  bool UsesFarm(const v1::Soc& soc) const {
    const v1::ValidationSpec& validation = spec_.validation();
    return spec_.has_validation() && (validation.has_profile() || plan_.UsesFarm(validation, soc.name(), Format()));
  }

  // A twin's profile would say nothing of the binary.
  std::optional<Twin> ChooseTwin(const v1::Soc& soc) const {
    const v1::ValidationSpec& validation = spec_.validation();
    if (validation.has_profile()) return std::nullopt;
    if (UsesFarm(soc) && !plan_.IsEmulated(plan_.ChooseDevice(validation.on(), soc.name(), Format()), soc.name())) {
      return std::nullopt;
    }
    return FindTwin(settled_.options, soc, socs_.size() > 1, plan_.catalogue());
  }

  DeviceRun StartRun(const v1::Soc& soc, const std::optional<Twin>& twin) const {
    const v1::CompileOptions& options = twin ? twin->options : settled_.options;
    v1::ValidationSpec validation = spec_.validation();
    validation.set_direct(options.direct());
    DeviceRun run = StartDeviceRun(plan_, validation, soc.name(),
                                   {.format = Format(),
                                    .backend = options.backend(),
                                    .qnn_version = QnnOf(plan_.toolchain()),
                                    .several_socs = !twin && socs_.size() > 1,
                                    .shared_weights = options.htp().weight_sharing()});
    // A label may be on both kinds of device.
    if (twin) run.needs.set_emulated(true);
    return run;
  }

  int AddQuantize(const UserGraph& graph) {
    DraftStep step;
    *step.task().mutable_quantize() = DraftQuantizing(step, graph, settled_.options, socs_);
    return std::move(step).AddTo(plan_, v1::STEP_KIND_QUANTIZE);
  }

  // Gives the step the model that the compiler takes: the user's, or the quantized one.
  v1::TaskGraph AddCompilerInput(DraftStep& step, const UserGraph& graph, const std::string& folder) {
    if (!Converts()) return step.AddModel(graph, folder);
    v1::TaskGraph quantized = graph.Describe();
    quantized.set_model(absl::StrCat(folder, "/", QuantizedModelName(Format())));
    AddSource(step.node(), AddQuantize(graph), folder);
    step.ReserveMemory(graph);
    return quantized;
  }

  void AddCompilerInputs(DraftStep& step, v1::CompileTask& task) {
    for (int i = 0; i < spec_.graphs_size(); ++i) {
      v1::TaskGraph& graph = *task.add_graphs() = AddCompilerInput(step, MendedGraph(i), absl::StrCat("graph", i));
      graph.set_name(spec_.graphs(i).name());
      if (settled_.options.pixels().empty()) continue;
      *graph.mutable_pictures() = spec_.graphs(i).pictures();
      graph.mutable_pictures()->clear_resize();
    }
  }

  // In the pools of `served`.
  int AddCompile(const v1::CompileOptions& options, const std::vector<v1::Soc>& socs,
                 const std::vector<v1::Soc>& served) {
    DraftStep step;
    v1::CompileTask& task = *step.task().mutable_compile();
    *task.mutable_options() = options;
    task.set_recipe(FormatRecipe(options, mends_));
    task.set_gives_models(Converts());
    AddCompilerInputs(step, task);
    for (const v1::Soc& soc : socs) *task.add_socs() = HardwareOf(soc);
    NeedPools(served, step);
    return std::move(step).AddTo(plan_, v1::STEP_KIND_COMPILE);
  }

  // All SoCs share it, so any worker will do.
  int AddEstimate() {
    DraftStep step;
    v1::CompileTask& task = *step.task().mutable_estimate();
    *task.add_socs() = HardwareOf(plan_.catalogue().Find(kPredictedSoc).value_or(v1::Soc()));
    *task.mutable_options() = OptionsToEstimate(settled_.options, std::min(socs_[0].vtcm_mb(), task.socs(0).vtcm_mb()));
    AddCompilerInputs(step, task);
    return std::move(step).AddTo(plan_, v1::STEP_KIND_ESTIMATE);
  }

  int AddRepair() {
    DraftStep step;
    v1::RepairTask& task = *step.task().mutable_repair();
    for (int i = 0; i < spec_.graphs_size(); ++i) {
      const v1::Graph& given = spec_.graphs(i);
      v1::TaskGraph& graph = *task.add_graphs() = step.AddModelToCalibrate(Graph(i), absl::StrCat(i, "/"));
      graph.set_name(given.name());
      if (given.has_calibration() || !given.has_inputs() || settled_.quantizes()) continue;
      // A search must not run on the samples that judge it, but seeded values may be like them.
      graph.set_example(absl::StrCat(i, "/inputs.npz"));
      AddInput(step.node(), given.inputs(), graph.example());
      step.AddWaysToRead(given, absl::StrCat(i, "/"), graph);
    }
    for (const v1::Soc& soc : socs_) {
      v1::Soc& hardware = *task.add_socs() = HardwareOf(soc);
      if (HasCapability(soc, kFp16)) hardware.add_capabilities(kFp16);
    }
    *task.mutable_options() = settled_.options;
    task.set_htp_version(NarrowHtpVersion(settled_.options, socs_));
    task.set_compile_only(spec_.no_validate());
    task.set_seconds(spec_.has_repair_time() ? spec_.repair_time().seconds() : kDefaultRepairSeconds);
    NeedPools(socs_, step);
    return std::move(step).AddTo(plan_, v1::STEP_KIND_REPAIR);
  }

  // With `compile`, it is for that step's binary, and otherwise for a model.
  int AddReference(int index, std::optional<int> compile) {
    DraftStep step = DraftReference(Graph(index), settled_.quantizes());
    if (compile && (FormatOf(Format()).has_quantized_ends || !IoOptionsUsed(settled_.options).empty())) {
      // Only the compile's report has the scales.
      step.task().mutable_reference()->mutable_signature()->set_graph(spec_.graphs(index).name());
      AddSource(step.node(), *compile, "binary", "none of its files");
    }
    return std::move(step).AddTo(plan_, v1::STEP_KIND_REFERENCE);
  }

  void AddRunOf(int index, const std::string& binary, std::optional<int> compile, records::Node& node) {
    v1::BinaryRun& run = *node.mutable_work()->mutable_task()->mutable_run()->add_runs();
    run.set_binary(binary);
    run.set_format(Format());
    run.set_graph(spec_.graphs(index).name());
    run.set_reference_folder(absl::StrCat("reference", index));
    AddSource(node, AddReference(index, compile), run.reference_folder());
  }

  // Makes the node's RunTask run every graph of the binary.
  void AddRuns(int compile, records::Node& node) {
    const bool has_file_each = FileOfGraph(spec_, Format(), 0) != BinaryName(Format());
    if (has_file_each && settled_.options.htp().weight_sharing() && node.twin().empty()) {
      AddSource(node, compile, "binary", kSharedContext);
    }
    for (int i = 0; i < spec_.graphs_size(); ++i) {
      const std::string file = FileOfGraph(spec_, Format(), i);
      if (i == 0 || has_file_each) AddSource(node, compile, "binary", file);
      AddRunOf(i, "binary/" + file, compile, node);
    }
  }

  int AddSimulation() {
    DraftStep step;
    step.task().mutable_run()->set_simulated(true);
    for (int i = 0; i < spec_.graphs_size(); ++i) {
      AddRunOf(i, AddCompilerInput(step, MendedGraph(i), absl::StrCat("graph", i)).model(), std::nullopt, step.node());
    }
    return std::move(step).AddTo(plan_, v1::STEP_KIND_SIMULATE);
  }

  int AddRun(int compile, const v1::Soc& soc, DeviceRun device) {
    AddRuns(compile, device.node);
    if (spec_.validation().has_profile()) AddSource(device.node, compile, "binary", "layers.json");
    return plan_.AddDeviceStep(std::move(device.node), soc.name(), device.needs);
  }

  int AddCheck(int compile, const v1::Soc& soc, records::Node node) {
    DraftStep step;
    step.node() = std::move(node);
    AddRuns(compile, step.node());
    for (int i = 0; i < spec_.graphs_size(); ++i) step.ReserveMemory(Graph(i));
    step.node().mutable_work()->mutable_needs()->set_pool(soc.name());
    return std::move(step).AddTo(plan_, v1::STEP_KIND_CHECK);
  }

  int AddLayers(const v1::Soc& soc) {
    DraftStep step;
    v1::LayersTask& task = *step.task().mutable_layers();
    const UserGraph graph = MendedGraph(0);
    *task.mutable_float_graph() = step.AddModelToValidate(graph, settled_.quantizes());
    *task.mutable_graph() = Converts() ? AddCompilerInput(step, graph, "compiled") : task.float_graph();
    if (settled_.quantizes()) {
      *task.mutable_search() = DraftSearch(step, graph, settled_.options, socs_, spec_.validation(), kSecondsForShares);
    }
    *task.mutable_soc() = HardwareOf(soc);
    *task.mutable_options() = settled_.options;
    step.node().mutable_work()->mutable_needs()->set_pool(soc.name());
    return std::move(step).AddTo(plan_, v1::STEP_KIND_REFERENCE);
  }

  const records::Job& job_;
  const v1::CompileSpec& spec_;
  PlanBuilder& plan_;
  const std::vector<v1::Soc> socs_;
  const SettledOptions settled_;
  const google::protobuf::RepeatedPtrField<v1::Mend>& mends_;
};

}  // namespace

bool CheckModels(records::Job& job, const v1::Toolchain& toolchain) {
  for (const records::CheckedGraph& graph : job.graphs()) {
    if (graph.model().format() == v1::MODEL_FORMAT_UNSPECIFIED) return false;
    const std::vector<v1::Diagnosis> problems = CheckLoadable(graph, toolchain);
    job.mutable_view()->mutable_problems()->Add(problems.begin(), problems.end());
  }
  return true;
}

void PlanCompile(records::Job& job, PlanBuilder& plan) {
  if (!CheckModels(job, plan.toolchain())) return;
  v1::Job& view = *job.mutable_view();
  const SettledOptions common = SettleForToolchain(job, OptionsWithRecipe(job), plan.toolchain());
  view.mutable_problems()->Add(common.problems.begin(), common.problems.end());
  *view.mutable_notices() = common.notices;

  const std::vector<v1::Soc> socs = plan.TargetSocs(view);
  std::vector<v1::Soc> by_name = socs;
  absl::c_sort(by_name, [](const v1::Soc& a, const v1::Soc& b) { return a.name() < b.name(); });
  for (int i = 0; i < std::ssize(socs); ++i) {
    Planner(job, plan, common.options, view.compile().one_binary() ? by_name : std::vector{socs[i]}, job.mends())
        .AddTarget(socs[i], *view.mutable_targets(i), plan.AddTarget());
  }
}

void PlanTrial(const records::Job& job, PlanBuilder& plan, const v1::CompileOptions& options, v1::Target& trial,
               records::TargetPlan& stages) {
  const absl::StatusOr<v1::Soc> soc = plan.catalogue().Find(trial.soc());
  if (!soc.ok()) return Reject({UnknownSoc(soc.status())}, trial);
  const SettledOptions settled = SettleForToolchain(job, options, plan.toolchain());
  *trial.mutable_notices() = settled.notices;
  if (!settled.problems.empty()) return Reject(settled.problems, trial);
  Planner(job, plan, settled.options, {*soc}, job.mends()).AddTarget(*soc, trial, stages);
}

void PlanMended(const records::Job& job, PlanBuilder& plan, v1::Target& target, records::TargetPlan& stages) {
  stages.set_mended(true);
  stages.clear_stages();
  stages.clear_explainer();
  stages.clear_estimator();
  target.clear_cache_hit();
  target.clear_artifacts();
  target.clear_report();
  target.clear_validation();
  target.clear_simulation();
  target.clear_diagnosis();
  target.clear_profiles();
  target.clear_layers();
  target.clear_golden_sample();
  const records::Node& repairer = job.plan().nodes(stages.repairer());
  const v1::RepairTask& task = repairer.work().task().repair();
  std::vector<v1::Soc> socs;
  for (const v1::Soc& hardware : task.socs()) {
    const absl::StatusOr<v1::Soc> soc = plan.catalogue().Find(hardware.name());
    if (!soc.ok()) return Reject({UnknownSoc(soc.status())}, target);
    socs.push_back(*soc);
  }
  const v1::Soc own = *std::ranges::find(socs, target.soc(), &v1::Soc::name);
  Planner(job, plan, task.options(), socs, repairer.result().repair().mends()).AddTarget(own, target, stages);
}

}  // namespace hexforge
