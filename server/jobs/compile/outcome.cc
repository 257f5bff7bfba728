#include "server/jobs/compile/outcome.h"

#include <filesystem>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "common/ids/ids.h"
#include "common/qnn/binaries/runtime.h"
#include "common/qnn/models/source_format.h"
#include "server/jobs/compile/options.h"
#include "server/jobs/compile/recipe.h"
#include "server/jobs/kind/results.h"
#include "server/jobs/kind/verdict.h"
#include "server/scheduler/failure.h"

namespace hexforge {
namespace {

// Steps call every model "model", so that its name is no part of a key.
std::string NameAfterModel(const v1::CompileSpec& spec, const std::string& binary) {
  const std::string stem = std::filesystem::path(spec.graphs(0).model().name()).stem();
  const std::string name = absl::StrCat(stem, absl::StripPrefix(binary, "model"));
  return name.size() <= 255 ? name : binary;
}

std::set<std::string> FilesOfGraphs(const v1::CompileSpec& spec, v1::ModelFormat format) {
  std::set<std::string> files;
  for (int i = 0; i < spec.graphs_size(); ++i) files.insert(FileOfGraph(spec, format, i));
  return files;
}

v1::Diagnosis FallbackDiagnosis(const v1::CompileReport& report) {
  std::set<std::string> operators;
  for (const v1::Fallback& fallback : report.fallbacks()) operators.insert(fallback.operator_());
  v1::Diagnosis diagnosis = MakeDiagnosis(
      Cause::kCpuFallback, absl::StrCat("These operators fell back to the CPU: ", absl::StrJoin(operators, ", "), "."),
      "Replace them in the model, or drop --require-npu. The report gives the reason for each.");
  diagnosis.set_operator_(report.fallbacks(0).operator_());
  diagnosis.set_source(report.fallbacks(0).source());
  return diagnosis;
}

}  // namespace

std::string FileOfGraph(const v1::CompileSpec& spec, v1::ModelFormat format, int index) {
  const Runtime& runtime = RuntimeOf(format);
  if (!runtime.has_one_graph || spec.graphs_size() == 1) return BinaryName(format);
  return absl::StrCat("model.", spec.graphs(index).name(), runtime.binary_ending);
}

void NameBinary(const v1::CompileSpec& spec, v1::ModelFormat format, v1::Target& target) {
  for (const SourceFormat* each : SourceFormats()) {
    if (format != each->id && format != v1::MODEL_FORMAT_UNSPECIFIED) continue;
    for (const std::string& file : FilesOfGraphs(spec, each->id)) target.add_binary_names(NameAfterModel(spec, file));
  }
}

void ShowCompiled(const v1::CompileSpec& spec, const records::Node& compile, v1::Target& target) {
  const v1::ModelFormat format = compile.work().task().compile().graphs(0).format();
  target.set_cache_hit(compile.cache_hit());
  v1::CompileReport& report = *target.mutable_report() = compile.result().compile();
  const std::set<std::string> graph_files = FilesOfGraphs(spec, format);
  const bool is_shared = graph_files.size() > 1 && !graph_files.contains(report.binary());
  const std::string binary = is_shared ? report.binary() : FileOfGraph(spec, format, 0);
  report.set_binary(is_shared ? binary : NameAfterModel(spec, binary));
  for (int i = 0; i < std::min(report.signatures_size(), spec.graphs_size()); ++i) {
    report.mutable_signatures(i)->set_file(NameAfterModel(spec, FileOfGraph(spec, format, i)));
  }
  report.clear_size_bytes();
  if (!spec.no_estimate() && compile.work().task().compile().options().backend() != v1::BACKEND_HTP) {
    report.mutable_estimate()->set_withheld("The compiler predicts cycles only for the HTP.");
  }
  target.clear_artifacts();
  // The binary to deploy comes first.
  v1::File& first = *target.add_artifacts();
  for (v1::File file : compile.result().files()) {
    if (file.name() == kRecipeName && !Searches(spec)) continue;
    if (file.name() == kRecipeName || file.name().ends_with(QuantizedModelName(format))) {
      file.set_name(NameAfterModel(spec, "model." + file.name()));
    }
    const bool is_first = file.name() == binary;
    if (is_first || graph_files.contains(file.name())) report.set_size_bytes(report.size_bytes() + file.size_bytes());
    if (graph_files.contains(file.name())) file.set_name(NameAfterModel(spec, file.name()));
    (is_first ? first : *target.add_artifacts()) = file;
  }
  first.set_name(report.binary());
  AddNotices(compile.result(), target);
  if (const std::optional<v1::Diagnosis> useless = CheckDeployable(report)) {
    *target.mutable_diagnosis() = *useless;
  } else if (spec.require_npu() && !report.fallbacks().empty()) {
    *target.mutable_diagnosis() = FallbackDiagnosis(report);
  }
}

void ShowValidated(const v1::CompileSpec& spec, const records::Node& run, v1::Target& target) {
  if (run.work().task().run().simulated()) {
    if (run.result().has_failure()) {
      return AddNotice(Notice::kSearchIncomplete,
                       "There is no simulated figure, as the simulation failed: " + run.result().failure().summary(),
                       target);
    }
    KeepTopClassesOfClassifiers(spec.validation(), *target.mutable_simulation() = run.result().validation());
    // The emulator takes far longer, and a whole precision always follows a mix.
    if (!target.candidate().starts_with("mix") || spec.validation().debug_accuracy()) return;
    v1::Target simulated;
    ShowRun(spec.validation(), /*fp16=*/false, run.result(), simulated);
    if (!simulated.has_diagnosis()) return;
    *target.mutable_diagnosis() = simulated.diagnosis();
    target.mutable_diagnosis()->mutable_summary()->append(" That is simulated, so the emulator was spared it.");
    return;
  }
  ShowRun(spec.validation(), target.report().precision() == kFp16, run.result(), target);
  target.mutable_validation()->set_twin(run.twin());
}

}  // namespace hexforge
