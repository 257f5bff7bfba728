#include "server/jobs/kind/preflight.h"

#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "common/ids/ids.h"
#include "common/os/digest.h"
#include "common/os/status.h"
#include "common/qnn/models/model_info.h"
#include "common/qnn/models/source_format.h"
#include "server/jobs/kind/hub_defaults.h"
#include "server/store/memo.h"

namespace hexforge {
namespace {

// Each model is read once: a cache hit must not pay for hashing it again.
absl::StatusOr<v1::ModelInfo> DescribeModel(Database& database, BlobStore& store, const BlobId& id) {
  HF_ASSIGN_OR_RETURN(const std::optional<v1::ModelInfo> known, database.ReadFor([&](Transaction& tx) {
    return tx.Record<v1::ModelInfo>("SELECT record FROM models WHERE project = ? AND sha256 = ? AND reader_version = ?",
                                    {id.project, id.sha256, kModelInfoVersion});
  }));
  if (known) return *known;
  HF_ASSIGN_OR_RETURN(const MappedFile file, store.Map(id));
  const v1::ModelInfo model = ReadModelInfo(file.bytes());
  HF_RETURN_IF_ERROR(database.WriteFor([&](Transaction& tx) {
    tx.Run("INSERT INTO models (project, sha256, reader_version, record) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
           {id.project, id.sha256, kModelInfoVersion, model});
  }));
  return model;
}

// The sizes of one model share their problems.
template <typename Problems>
void AddProblems(records::Job& job, const v1::File& about, const Problems& problems) {
  for (v1::Diagnosis problem : problems) {
    if (!absl::StrContains(problem.summary(), about.name())) {
      problem.set_summary(absl::StrCat(about.name(), ": ", problem.summary()));
    }
    if (job.graphs_size() > 1 &&
        std::ranges::count(job.view().problems(), problem.summary(), &v1::Diagnosis::summary) > 0)
      continue;
    *job.mutable_view()->add_problems() = std::move(problem);
  }
}

// Otherwise samples for calibration only serve to validate.
bool Quantizes(const v1::CompileSpec& spec, const v1::ModelInfo& model) {
  if (model.quantized()) return false;
  if (spec.has_tune()) return spec.tune().precisions(0) != "fp16";
  const v1::CompileOptions& options = spec.options();
  return options.precision().empty() ? options.backend() == v1::BACKEND_LPAI : options.precision() != "fp16";
}

}  // namespace

void ForgetModel(Transaction& tx, const BlobId& id) {
  tx.Run("DELETE FROM models WHERE project = ? AND sha256 = ?", {id.project, id.sha256});
}

Files FilesOf(const v1::Graph& graph) {
  Files files = graph.external_data();
  if (graph.has_model()) *files.Add() = graph.model();
  if (graph.has_calibration()) *files.Add() = graph.calibration();
  if (graph.has_inputs()) *files.Add() = graph.inputs();
  if (graph.has_example()) *files.Add() = graph.example();
  if (graph.has_tokenizer()) *files.Add() = graph.tokenizer();
  if (graph.has_encodings()) *files.Add() = graph.encodings();
  return files;
}

std::string GraphPrefix(const v1::Graph& graph) {
  const std::string& name = graph.size_of().empty() ? graph.name() : graph.size_of();
  return name == "forward" ? "" : name + ":";
}

absl::Status CheckGraph(Database& database, BlobStore& store, v1::Graph& graph, records::Job& job) {
  records::CheckedGraph& checked = *job.add_graphs();
  HF_ASSIGN_OR_RETURN(*checked.mutable_model(),
                      DescribeModel(database, store, {job.project(), graph.model().sha256()}));
  if (checked.model().format() == v1::MODEL_FORMAT_HUB) {
    HF_RETURN_IF_ERROR(ApplyHubDefaults(store, job, graph, *checked.mutable_model()));
  }
  const v1::ModelInfo model = checked.model();
  if (const v1::ModelFormat converted = FormatOf(model.format()).converts_to) {
    checked.set_converted_from(model.format());
    checked.mutable_model()->set_format(converted);
  }
  AddProblems(job, graph.model(), model.problems());
  if (!model.problems().empty() && model.inputs().empty()) return absl::OkStatus();
  AddProblems(job, graph.model(), CheckExternalData(model, graph));
  FixedInputs fixed = FixInputs(model, graph);
  const std::string flag = "--shape " + (job.view().has_compile() ? GraphPrefix(graph) : "");
  for (v1::Diagnosis& problem : fixed.problems) absl::StrReplaceAll({{"--shape ", flag}}, problem.mutable_fix());
  AddProblems(job, graph.model(), fixed.problems);
  checked.mutable_inputs()->Add(fixed.inputs.begin(), fixed.inputs.end());

  const v1::CompileSpec& compile = job.view().compile();
  const v1::ValidationSpec& gates = job.view().has_compile() ? compile.validation() : job.view().run().validation();
  // Of several graphs, one with labels will do.
  const bool needs_labels = gates.has_max_accuracy_drop() && compile.graphs_size() <= 1;
  const bool has_own_inputs = graph.has_inputs() && graph.inputs().sha256() != graph.calibration().sha256();
  if (graph.has_calibration()) {
    SampleUse use = UseOfSamples(graph);
    use.calibrates = Quantizes(compile, model);
    use.needs_labels = needs_labels && !has_own_inputs;
    HF_RETURN_IF_ERROR(CheckSampleFile(store, graph.calibration(), fixed.inputs, use, job));
  } else if (needs_labels && !has_own_inputs) {
    *job.mutable_view()->add_problems() =
        MakeDiagnosis(Cause::kNoLabels, "--max-accuracy-drop needs labelled samples, and there are none.",
                      "Give --inputs with an array 'labels'.");
  }
  if (!has_own_inputs) return absl::OkStatus();
  SampleUse use = UseOfSamples(graph);
  use.validates = !compile.no_validate();
  use.has_float_model = true;
  use.needs_labels = needs_labels;
  return CheckSampleFile(store, graph.inputs(), fixed.inputs, use, job);
}

SampleUse UseOfSamples(const v1::Graph& graph) {
  return {.has_mean_and_std = !graph.pictures().mean().empty(),
          .has_tokenizer = graph.has_tokenizer(),
          .are_cut_down = !graph.size_of().empty()};
}

absl::Status CheckSampleFile(BlobStore& store, const v1::File& file, const std::vector<v1::Tensor>& inputs,
                             const SampleUse& use, records::Job& job) {
  // A check reads the whole file, which a cache hit must not pay for. The key covers all that it depends on.
  static auto& passed = *new Memo<bool>(10'000);
  Sha256 hash;
  hash.UpdateField(job.project());
  hash.UpdateField(file.SerializeAsString());
  for (const v1::Tensor& input : inputs) hash.UpdateField(input.SerializeAsString());
  hash.UpdateField(absl::StrCat(use.calibrates, use.validates, use.has_float_model, use.has_mean_and_std,
                                use.has_tokenizer, use.needs_labels, use.are_cut_down));
  const std::string key = hash.Finish();
  if (passed.Find(key)) return absl::OkStatus();
  HF_ASSIGN_OR_RETURN(const MappedFile mapped, store.Map({job.project(), file.sha256()}));
  const std::vector<v1::Diagnosis> problems = CheckSamples(file.name(), mapped.bytes(), inputs, use);
  if (problems.empty()) passed.Add(key, true);
  AddProblems(job, file, problems);
  return absl::OkStatus();
}

std::vector<v1::Diagnosis> CheckLoadable(const records::CheckedGraph& graph, const v1::Toolchain& toolchain) {
  if (graph.converted_from() == v1::MODEL_FORMAT_UNSPECIFIED) return CheckLoadable(graph.model(), toolchain);
  if (absl::c_linear_search(toolchain.converts(), graph.converted_from())) return {};
  return {MakeDiagnosis(
      Cause::kFormatUnsupported,
      absl::StrCat("The toolchain ", toolchain.name(), " takes no ", FormatOf(graph.converted_from()).name, " models."),
      "Upgrade Hexforge on its workers.")};
}

absl::StatusOr<std::set<SampleForm>> FormsOfSamples(BlobStore& store, const std::string& project,
                                                    const v1::Graph& graph) {
  std::set<SampleForm> forms;
  for (const v1::File* file : {&graph.calibration(), &graph.inputs()}) {
    if (file->sha256().empty()) continue;
    HF_ASSIGN_OR_RETURN(const MappedFile mapped, store.Map({project, file->sha256()}));
    forms.insert(FormOfSamples(mapped.bytes()));
  }
  return forms;
}

absl::Status CheckWaysToRead(BlobStore& store, const std::vector<v1::Graph*>& graphs, records::Job& job) {
  const bool pictures = absl::c_any_of(graphs, [](const v1::Graph* g) { return g->pictures().ByteSizeLong() > 0; });
  const bool text = std::ranges::any_of(graphs, &v1::Graph::has_tokenizer);
  if ((!pictures && !text) || !job.view().problems().empty()) return absl::OkStatus();
  std::set<SampleForm> forms;
  for (const v1::Graph* graph : graphs) {
    HF_ASSIGN_OR_RETURN(std::set<SampleForm> own, FormsOfSamples(store, job.project(), *graph));
    forms.merge(own);
  }
  const auto drop = [&](void (v1::Graph::*clear)(), absl::string_view summary, absl::string_view fix) {
    if (job.view().labels().contains("cell")) {
      for (v1::Graph* graph : graphs) (graph->*clear)();
    } else {
      *job.mutable_view()->add_problems() = MakeDiagnosis(Cause::kOptionConflict, summary, fix);
    }
  };
  if (pictures && !forms.contains(SampleForm::kPictures) && job.view().compile().options().pixels().empty()) {
    drop(&v1::Graph::clear_pictures, "--mean, --std and --resize apply only to pictures, and no samples are pictures.",
         "Give a folder of pictures, or drop them: arrays are taken as they are.");
  }
  if (text && !forms.contains(SampleForm::kText)) {
    drop(&v1::Graph::clear_tokenizer, "--tokenizer applies only to text, and no samples are text.",
         "Give a text with one sample on each line, or drop it.");
  }
  return absl::OkStatus();
}

}  // namespace hexforge
