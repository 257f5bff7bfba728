#include "server/jobs/kind/draft_step.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "common/qnn/models/source_format.h"

namespace hexforge {
namespace {

bool HoldsOut(const v1::Graph& graph) {
  return graph.has_calibration() && (!graph.has_inputs() || graph.inputs().sha256() == graph.calibration().sha256());
}

}  // namespace

v1::TaskGraph UserGraph::Describe() const {
  v1::TaskGraph graph;
  graph.set_name("forward");
  graph.set_format(checked.model().format());
  *graph.mutable_inputs() = checked.inputs();
  graph.set_is_a_size(!given.size_of().empty());
  return graph;
}

void DraftStep::AddWaysToRead(const v1::Graph& given, const std::string& prefix, v1::TaskGraph& described) {
  if (given.has_pictures()) *described.mutable_pictures() = given.pictures();
  if (!given.has_tokenizer()) return;
  described.set_tokenizer(prefix + "tokenizer.json");
  AddInput(node_, given.tokenizer(), described.tokenizer());
}

v1::TaskGraph DraftStep::AddModelToRun(const UserGraph& graph, const v1::File* samples, const std::string& prefix) {
  v1::TaskGraph described = AddModel(graph, prefix + "graph");
  if (samples == nullptr) {
    content_[described.model()] = graph.checked.model().content_sha256();
    if (graph.given.has_example()) {
      described.set_example(prefix + "example.npz");
      AddInput(node_, graph.given.example(), described.example());
    }
  } else {
    described.set_samples(prefix + "samples.npz");
    AddInput(node_, *samples, described.samples());
    AddWaysToRead(graph.given, prefix, described);
  }
  return described;
}

v1::TaskGraph DraftStep::AddModelToCalibrate(const UserGraph& graph, const std::string& prefix) {
  const v1::Graph& given = graph.given;
  v1::TaskGraph described = AddModelToRun(graph, given.has_calibration() ? &given.calibration() : nullptr, prefix);
  described.set_holds_out(HoldsOut(given));
  described.set_calibration_stand_in(given.calibration_stand_in());
  return described;
}

v1::TaskGraph DraftStep::AddModelToValidate(const UserGraph& graph, bool calibrated) {
  const v1::Graph& given = graph.given;
  if (HoldsOut(given) || (calibrated && !given.has_inputs())) return AddModelToCalibrate(graph);
  v1::TaskGraph described = AddModelToRun(graph, given.has_inputs() ? &given.inputs() : nullptr);
  if (calibrated && given.has_calibration()) {
    described.set_calibration("calibration.npz");
    AddInput(node_, given.calibration(), described.calibration());
  }
  return described;
}

v1::TaskGraph DraftStep::AddModel(const UserGraph& graph, const std::string& folder) {
  v1::TaskGraph described = graph.Describe();
  if (!graph.given.has_model()) return described;
  described.mutable_mends()->Add(graph.mends.begin(), graph.mends.end());
  const auto& wanted = graph.checked.model().external_data();
  std::string name = absl::StrCat("model", FormatOf(described.format()).extension);
  while (absl::c_linear_search(wanted, name)) name = absl::StrCat("_", name);
  described.set_model(absl::StrCat(folder, "/", name));
  if (graph.checked.converted_from() == v1::MODEL_FORMAT_UNSPECIFIED) {
    AddUsersFiles(graph, folder, name);
  } else {
    converted_.emplace(folder, graph);
  }
  ReserveMemory(graph);
  return described;
}

void DraftStep::AddUsersFiles(const UserGraph& graph, const std::string& folder, const std::string& name) {
  const std::string path = absl::StrCat(folder, "/", name);
  AddInput(node_, graph.given.model(), path);
  const v1::ModelInfo& model = graph.checked.model();
  content_[path] = model.program_sha256().empty() ? model.content_sha256() : model.program_sha256();
  for (const std::string& location : model.external_data()) {
    const auto file =
        absl::c_find_if(graph.given.external_data(), [&](const v1::File& f) { return f.name() == location; });
    if (file != graph.given.external_data().end()) AddInput(node_, *file, absl::StrCat(folder, "/", location));
  }
}

int DraftStep::AddConversion(PlanBuilder& plan, const UserGraph& graph) {
  const SourceFormat& format = FormatOf(graph.checked.converted_from());
  DraftStep step;
  v1::TaskGraph& task = *step.task().mutable_convert() = graph.Describe();
  task.clear_is_a_size();
  task.set_format(format.id);
  task.set_model(absl::StrCat("source/", format.step_file));
  step.AddUsersFiles(graph, "source", format.step_file);
  step.ReserveMemory(graph);
  return plan.AddWorkerStep(v1::STEP_KIND_CONVERT, std::move(step.node_), step.memory_bytes_, step.content_);
}

void DraftStep::ReserveMemory(const UserGraph& graph) {
  // A floor: a step holds the weights at least twice.
  memory_bytes_ += 2 * graph.given.model().size_bytes();
  for (const v1::File& file : graph.given.external_data()) memory_bytes_ += 2 * file.size_bytes();
}

int DraftStep::AddTo(PlanBuilder& plan, v1::StepKind kind) && {
  for (const auto& [folder, graph] : converted_) AddSource(node_, AddConversion(plan, graph), folder);
  return plan.AddWorkerStep(kind, std::move(node_), memory_bytes_, content_);
}

DraftStep DraftReference(const UserGraph& graph, bool calibrated) {
  DraftStep step;
  *step.task().mutable_reference()->mutable_graph() = step.AddModelToValidate(graph, calibrated);
  return step;
}

}  // namespace hexforge
