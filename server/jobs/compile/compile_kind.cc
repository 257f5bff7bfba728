#include "server/jobs/compile/compile_kind.h"

#include <set>

#include "common/os/status.h"
#include "common/text/units.h"
#include "server/jobs/compile/estimate.h"
#include "server/jobs/compile/layers.h"
#include "server/jobs/compile/options.h"
#include "server/jobs/compile/outcome.h"
#include "server/jobs/compile/plan.h"
#include "server/jobs/compile/recipe.h"
#include "server/jobs/compile/repair.h"
#include "server/jobs/compile/sizes.h"
#include "server/jobs/kind/estimate_table.h"
#include "server/jobs/kind/preflight.h"
#include "server/jobs/kind/spec_checks.h"

namespace hexforge {
namespace {

constexpr int kMaxGraphs = 16;

absl::Status CleanOptions(v1::CompileOptions& options) {
  options.set_precision(CleanPrecision(options.precision()));
  HF_RETURN_IF_ERROR(CheckCount("layer precisions", options.layer_precisions_size(), kMaxListItems));
  for (v1::LayerPrecision& layer : *options.mutable_layer_precisions()) {
    const std::string& layers = layer.has_name() ? layer.name() : layer.operator_();
    HF_RETURN_IF_ERROR(Require(!layers.empty() && !layer.precision().empty(),
                               "a layer precision needs a name or an operator, and a precision"));
    HF_RETURN_IF_ERROR(CheckText("a layer's name", layers));
    layer.set_precision(CleanPrecision(layer.precision()));
  }
  for (auto* names : {options.mutable_channels_last(), options.mutable_pixels()}) {
    HF_RETURN_IF_ERROR(CheckCount("names of inputs and outputs", names->size(), kMaxListItems));
    for (const std::string& name : *names) HF_RETURN_IF_ERROR(CheckText("a tensor's name", name));
    const std::set<std::string> sorted(names->begin(), names->end());
    names->Assign(sorted.begin(), sorted.end());
  }
  const v1::HtpOptions& htp = options.htp();
  HF_RETURN_IF_ERROR(Require(v1::Backend_IsValid(options.backend()), "unknown backend ", options.backend()));
  HF_RETURN_IF_ERROR(Require(v1::HtpPerformanceMode_IsValid(htp.performance_mode()), "unknown performance mode"));
  HF_RETURN_IF_ERROR(Require(htp.vtcm_mb() >= 0, "the VTCM size cannot be negative"));
  const v1::LpaiOptions& lpai = options.lpai();
  HF_RETURN_IF_ERROR(
      Require(lpai.fps() >= 0 && lpai.ftrt_ratio() >= 0 && lpai.core_selection() >= 0, "an LPAI option is negative"));
  return Require(htp.optimization_level() >= 0 && htp.optimization_level() <= 3,
                 "the optimization level goes from 0 to 3, not ", htp.optimization_level());
}

absl::Status CleanGraphs(v1::CompileSpec& spec) {
  HF_RETURN_IF_ERROR(Require(!spec.graphs().empty(), "the job has no model"));
  HF_RETURN_IF_ERROR(CheckCount("graphs", spec.graphs_size(), kMaxGraphs));
  for (v1::Graph& graph : *spec.mutable_graphs()) HF_RETURN_IF_ERROR(CleanGraph(graph));
  HF_RETURN_IF_ERROR(SplitSizes(spec, kMaxGraphs));
  std::set<std::string> names;
  for (v1::Graph& graph : *spec.mutable_graphs()) {
    HF_RETURN_IF_ERROR(CleanGraph(graph));
    HF_RETURN_IF_ERROR(Require(names.insert(graph.name()).second, "two graphs are named '", graph.name(), "'"));
    HF_RETURN_IF_ERROR(Require(graph.has_model(), "the graph '", graph.name(), "' has no model"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CompileJobs::Clean(v1::Job& job, const SocCatalogue& socs) const {
  v1::CompileSpec& spec = *job.mutable_compile();
  HF_RETURN_IF_ERROR(CleanGraphs(spec));
  HF_RETURN_IF_ERROR(CleanSocs(*spec.mutable_socs(), socs));
  HF_RETURN_IF_ERROR(CleanOptions(*spec.mutable_options()));
  HF_RETURN_IF_ERROR(
      Require(!spec.no_validate() || !spec.has_validation(), "a job cannot both have a validation and opt out of one"));
  if (spec.has_repair_time()) {
    const absl::Duration time = FromProto(spec.repair_time());
    HF_RETURN_IF_ERROR(Require(time >= absl::Seconds(1) && time <= absl::Hours(24),
                               "the time for a repair must be from a second to a day"));
    HF_RETURN_IF_ERROR(
        Require(!spec.options().no_repair(), "a job cannot both have a time for repairs and forbid them"));
  }
  HF_RETURN_IF_ERROR(Require(!spec.has_search_time() || IsAuto(spec), "only the precision auto takes a search time"));
  if (spec.validation().direct()) spec.mutable_options()->set_direct(true);
  if (spec.has_validation()) spec.mutable_validation()->set_direct(spec.options().direct());
  return spec.has_validation() ? CleanValidation(*spec.mutable_validation()) : absl::OkStatus();
}

Files CompileJobs::InputFiles(const v1::Job& job) const {
  Files files;
  for (const v1::Graph& graph : job.compile().graphs()) files.MergeFrom(FilesOf(graph));
  if (job.compile().has_recipe()) *files.Add() = job.compile().recipe();
  return files;
}

absl::Status CompileJobs::Preflight(Database& database, BlobStore& store, const SocCatalogue&,
                                    records::Job& job) const {
  const v1::CompileSpec& spec = job.view().compile();
  if (spec.has_recipe()) HF_RETURN_IF_ERROR(TakeRecipe(store, job));
  auto& graphs = *job.mutable_view()->mutable_compile()->mutable_graphs();
  for (v1::Graph& graph : graphs) HF_RETURN_IF_ERROR(CheckGraph(database, store, graph, job));
  for (const std::string& soc : spec.socs()) {
    v1::Target& target = *job.mutable_view()->add_targets();
    target.set_soc(soc);
    NameBinary(spec, job.graphs(0).model().format(), target);
  }
  if (!spec.no_estimate()) HF_RETURN_IF_ERROR(RecallEstimates(database, job));
  return CheckWaysToRead(store, {graphs.pointer_begin(), graphs.pointer_end()}, job);
}

void CompileJobs::Plan(records::Job& job, PlanBuilder& plan) const { PlanCompile(job, plan); }

void CompileJobs::Show(const records::Job& job, const records::Node& node, v1::Target& target) const {
  if (node.work().task().has_compile()) ShowCompiled(job.view().compile(), node, target);
  if (node.work().task().has_run()) ShowValidated(job.view().compile(), node, target);
  if (node.work().task().has_layers()) ShowLayers(node, target);
  if (node.work().task().has_repair()) ShowRepair(node, target);
  if (node.work().task().has_estimate()) ShowEstimate(job, node, target);
}

bool CompileJobs::NeedsExplaining(const records::Job& job, const v1::Target& target) const {
  return LayersMayExplain(job.view().compile(), target);
}

bool CompileJobs::NeedsRepair(const records::Job& job, const v1::Target& target) const {
  return NodesMayBeAtFault(job.view().compile(), target);
}

void CompileJobs::Mend(const records::Job& job, PlanBuilder& plan, v1::Target& target,
                       records::TargetPlan& stages) const {
  PlanMended(job, plan, target, stages);
}

const JobKind& CompileKind() {
  static const auto& kind = *new CompileJobs;
  return kind;
}

}  // namespace hexforge
