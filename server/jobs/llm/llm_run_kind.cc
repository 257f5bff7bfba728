#include "server/jobs/llm/llm_run_kind.h"

#include "common/ids/ids.h"
#include "common/os/status.h"
#include "common/qnn/binaries/runtime.h"
#include "common/qnn/language_models/decoder_binary.h"
#include "server/jobs/kind/spec_checks.h"
#include "server/jobs/llm/generation.h"
#include "server/jobs/llm/model_checks.h"
#include "server/jobs/llm/sizing.h"
#include "server/jobs/run/binaries.h"
#include "server/scheduler/failure.h"

namespace hexforge {
namespace {

// qnn_llama_runner feeds a second mask only to a model that it takes for a Gemma with sliding windows.
constexpr char kWindowedRecipe[] = "gemma3-1b";

Files ModelFilesOf(const v1::RunSpec& spec) {
  Files files = spec.graph().external_data();
  if (spec.has_tokenizer()) *files.Add() = spec.tokenizer();
  return files;
}

absl::Status CheckFloatModel(BlobStore& store, const DecoderBinary& binary, records::Job& job) {
  HF_ASSIGN_OR_RETURN(const LlmConfig config, CheckModelFiles(store, ModelFilesOf(job.view().run()), job));
  if (config.problem || config.vocabulary_size == binary.vocabulary_size) return absl::OkStatus();
  *job.mutable_view()->add_problems() =
      MakeDiagnosis(Cause::kInputMismatch,
                    absl::StrCat("The float model knows ", config.vocabulary_size, " tokens, and the binary ",
                                 binary.vocabulary_size, "."),
                    "Give the model that the binary was compiled from.");
  return absl::OkStatus();
}

class Kind : public JobKind {
 public:
  absl::Status Clean(v1::Job& job, const SocCatalogue& socs) const override {
    v1::RunSpec& spec = *job.mutable_run();
    v1::Graph rest = spec.graph();
    rest.clear_external_data();
    if (rest.name() == kDecodeGraph) rest.clear_name();
    HF_RETURN_IF_ERROR(Require(spec.binaries_size() == 1 && rest.ByteSizeLong() + spec.validation().ByteSizeLong() == 0,
                               "a prompt goes to one binary, with no samples, shapes, method, SQNR gate or profile"));
    HF_RETURN_IF_ERROR(Require(job.qnn_version().empty(),
                               "a prompt goes to a farm's device, which has its kit's QNN: drop --qnn-version"));
    HF_RETURN_IF_ERROR(CheckLayout(ModelFilesOf(spec), /*may_lack_model=*/true));
    HF_RETURN_IF_ERROR(CleanGeneration(*spec.mutable_generation()));
    HF_RETURN_IF_ERROR(Require(spec.generation().min_agreement() == 0 || HasWeights(ModelFilesOf(spec)),
                               "a gate on agreement needs the float model to compare with: add --model"));
    spec.mutable_graph()->set_name(kDecodeGraph);
    if (spec.soc().empty()) return absl::OkStatus();
    HF_ASSIGN_OR_RETURN(const v1::Soc soc, socs.Find(spec.soc()));
    spec.set_soc(soc.name());
    return absl::OkStatus();
  }

  Files InputFiles(const v1::Job& job) const override {
    Files files = job.run().binaries();
    files.MergeFrom(ModelFilesOf(job.run()));
    return files;
  }

  absl::Status Preflight(Database& database, BlobStore& store, const SocCatalogue& socs,
                         records::Job& job) const override {
    HF_RETURN_IF_ERROR(CheckBinaries(database, store, socs, job));
    if (job.binaries().empty()) return absl::OkStatus();
    const absl::StatusOr<DecoderBinary> binary = ReadDecoderBinary(job.binaries(0));
    if (!binary.ok()) {
      job.mutable_view()->clear_problems();
      *job.mutable_view()->add_problems() =
          MakeDiagnosis(Cause::kNotALanguageModel,
                        absl::StrCat(job.view().run().binaries(0).name(), ": ", binary.status().message(), "."),
                        "Give a .pte from `hexforge llm` or ExecuTorch's llama.py, or drop --tokenizer and --prompt.");
      return absl::OkStatus();
    }
    return HasWeights(ModelFilesOf(job.view().run())) ? CheckFloatModel(store, *binary, job) : absl::OkStatus();
  }

  void Plan(records::Job& job, PlanBuilder& plan) const override {
    if (!job.view().problems().empty()) return;
    const v1::RunSpec& spec = job.view().run();
    const DecoderBinary binary = ReadDecoderBinary(job.binaries(0)).value_or(DecoderBinary());
    v1::LlmBuild build;
    build.set_recipe(!job.has_llm() && binary.has_sliding_window ? kWindowedRecipe : job.llm().recipe());
    build.set_prefill_len(binary.prefill_len);
    build.set_context_len(binary.context_len);
    BinaryTraits traits = TraitsOf(job);
    traits.shared_weights = binary.shares_weights;

    v1::Target& target = *job.mutable_view()->mutable_targets(0);
    GenerationPlanner generation(plan, spec.generation(), build, target.soc(), Venue::kFarm);
    const std::optional<v1::Diagnosis> problem =
        generation.Require(traits, PhoneMemory(spec.binaries(0).size_bytes(), binary.layers, binary.context_len));
    WorkerSteps steps(plan);
    const int reference = generation.AddReference(steps, ModelFilesOf(spec), job.llm());
    records::Node node;
    AddInput(node, spec.binaries(0), "binary/" + BinaryName(kLanguageModelFormat));
    const int run = generation.AddRun(steps, std::move(node), reference, job.llm());
    plan.AddTarget().add_stages(run);
    if (problem || steps.problem()) *target.mutable_diagnosis() = problem ? *problem : *steps.problem();
  }

  void Show(const records::Job& job, const records::Node& node, v1::Target& target) const override {
    ShowGeneration(job.view().run().generation(), job.has_llm(), node.result(), target);
  }
};

}  // namespace

const JobKind& LlmRunKind() {
  static const auto& kind = *new Kind;
  return kind;
}

}  // namespace hexforge
