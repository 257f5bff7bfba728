#include "server/jobs/llm/llm_kind.h"

#include <algorithm>

#include "common/ids/ids.h"
#include "common/os/status.h"
#include "common/qnn/binaries/runtime.h"
#include "common/text/units.h"
#include "server/jobs/kind/results.h"
#include "server/jobs/kind/spec_checks.h"
#include "server/jobs/llm/build.h"
#include "server/jobs/llm/generation.h"
#include "server/jobs/llm/model_checks.h"
#include "server/jobs/llm/perplexity.h"
#include "server/jobs/llm/plan.h"
#include "server/scheduler/failure.h"

namespace hexforge {
namespace {

void ShowCompiled(const records::Node& compile, v1::Target& target) {
  const std::string binary = BinaryName(kLanguageModelFormat);
  target.set_cache_hit(compile.cache_hit());
  // The binary to deploy comes first.
  Files& artifacts = *target.mutable_artifacts() = compile.result().files();
  std::stable_partition(artifacts.pointer_begin(), artifacts.pointer_end(),
                        [&](const v1::File* file) { return file->name() == binary; });
  v1::CompileReport& report = *target.mutable_report() = compile.result().compile();
  report.set_binary(binary);
  report.set_size_bytes(artifacts.empty() ? 0 : artifacts[0].size_bytes());
  const std::string cost = absl::StrCat(" That costs about ", FormatBytes(report.size_bytes() / 2), " of the binary's ",
                                        FormatBytes(report.size_bytes()), ".");
  for (v1::Notice& notice : *target.mutable_notices()) {
    if (notice.id() == Notice::kWeightSharingOff && !notice.text().ends_with(cost)) *notice.mutable_text() += cost;
  }
  AddNotices(compile.result(), target);
  if (const std::optional<v1::Diagnosis> useless = CheckDeployable(report)) *target.mutable_diagnosis() = *useless;
}

void ShowChecked(const records::Job& job, const records::Node& run, v1::Target& target) {
  ShowGeneration(job.view().llm().generation(), /*has_float_model=*/true, run.result(), target);
  target.mutable_generation()->set_twin(run.twin());
}

class Kind : public JobKind {
 public:
  absl::Status Clean(v1::Job& job, const SocCatalogue& socs) const override {
    v1::LlmSpec& spec = *job.mutable_llm();
    HF_RETURN_IF_ERROR(CheckLayout(spec.files(), /*may_lack_model=*/false));
    HF_RETURN_IF_ERROR(CleanSocs(*spec.mutable_socs(), socs));
    HF_RETURN_IF_ERROR(Require(v1::LlmMode_IsValid(spec.mode()), "unknown mode ", spec.mode()));
    if (spec.mode() == v1::LLM_MODE_UNSPECIFIED) spec.set_mode(v1::LLM_MODE_HYBRID);
    spec.set_precision(CleanPrecision(spec.precision()));
    HF_RETURN_IF_ERROR(Require(!spec.no_validate() || !spec.has_generation(), "no_validate rules out a generation"));
    HF_RETURN_IF_ERROR(CheckPerplexity(spec));
    return spec.has_generation() ? CleanGeneration(*spec.mutable_generation()) : absl::OkStatus();
  }

  Files InputFiles(const v1::Job& job) const override {
    Files files = job.llm().files();
    if (job.llm().has_calibration()) *files.Add() = job.llm().calibration();
    if (job.llm().has_inputs()) *files.Add() = job.llm().inputs();
    return files;
  }

  absl::Status Preflight(Database&, BlobStore& store, const SocCatalogue&, records::Job& job) const override {
    const v1::LlmSpec& spec = job.view().llm();
    for (const std::string& soc : spec.socs()) {
      v1::Target& target = *job.mutable_view()->add_targets();
      target.set_soc(soc);
      target.add_binary_names(BinaryName(kLanguageModelFormat));
    }
    HF_RETURN_IF_ERROR(CheckModelFiles(store, spec.files(), job).status());
    if (!job.has_llm()) return absl::OkStatus();
    // They need no toolchain, so they do not wait for a worker.
    const std::vector<v1::Diagnosis> problems = SettleBuild(spec, job.llm()).problems;
    job.mutable_view()->mutable_problems()->Add(problems.begin(), problems.end());
    return absl::OkStatus();
  }

  void Plan(records::Job& job, PlanBuilder& plan) const override { PlanLlm(job, plan); }

  void Show(const records::Job& job, const records::Node& node, v1::Target& target) const override {
    if (node.work().task().has_llm_compile()) ShowCompiled(node, target);
    if (node.work().task().has_llm_generate()) ShowChecked(job, node, target);
    if (node.work().task().has_llm_perplexity()) ShowPerplexity(job.view().llm(), node.result(), target);
  }
};

}  // namespace

const JobKind& LlmKind() {
  static const auto& kind = *new Kind;
  return kind;
}

}  // namespace hexforge
