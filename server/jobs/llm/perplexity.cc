#include "server/jobs/llm/perplexity.h"

#include <cmath>

#include "absl/strings/str_format.h"
#include "common/ids/ids.h"
#include "common/os/status.h"
#include "common/qnn/accuracy/figures.h"
#include "common/qnn/binaries/runtime.h"
#include "common/qnn/diagnosis/advice.h"
#include "server/jobs/kind/results.h"
#include "server/jobs/kind/spec_checks.h"
#include "server/jobs/llm/model_checks.h"
#include "server/jobs/llm/sizing.h"

namespace hexforge {
namespace {

// Four-bit weights may cost a small model nearly this much.
constexpr double kDefaultIncreasePercent = 50;

}  // namespace

absl::Status CheckPerplexity(const v1::LlmSpec& spec) {
  if (!spec.has_inputs()) {
    return Require(!spec.has_max_perplexity_increase(), "a gate on perplexity needs a text: add --inputs");
  }
  HF_RETURN_IF_ERROR(Require(!spec.no_validate(), "no_validate rules out a text to check on"));
  HF_RETURN_IF_ERROR(Require(spec.inputs().sha256() != spec.calibration().sha256(),
                             "the calibration text would flatter the binary: give --inputs another"));
  return Require(std::isfinite(spec.max_perplexity_increase()) && spec.max_perplexity_increase() >= 0,
                 "the gate on perplexity is a percentage from 0 on");
}

int AddPerplexity(WorkerSteps& steps, const records::Job& job, const v1::LlmBuild& build, const std::string& soc,
                  int compile) {
  records::Node node;
  v1::LlmPerplexityTask& task = *node.mutable_work()->mutable_task()->mutable_llm_perplexity();
  *task.mutable_build() = build;
  task.set_text("inputs.txt");
  AddInput(node, job.view().llm().inputs(), task.text());
  AddModelFiles(node, job.view().llm().files());
  AddSource(node, compile, "binary", BinaryName(kLanguageModelFormat));
  node.mutable_work()->mutable_needs()->set_pool(soc);
  return steps.Add(v1::STEP_KIND_CHECK, std::move(node), CompileMemory(job.llm(), build), "Checking");
}

void ShowPerplexity(const v1::LlmSpec& spec, const v1::TaskResult& result, v1::Target& target) {
  AddNotices(result, target);
  v1::Perplexity& perplexity = *target.mutable_perplexity() = result.perplexity();
  const double gate = spec.has_max_perplexity_increase() ? spec.max_perplexity_increase() : kDefaultIncreasePercent;
  perplexity.set_max_increase_percent(gate);
  if (perplexity.increase_percent() <= gate) return;
  *target.mutable_diagnosis() =
      MakeDiagnosis(Cause::kPerplexityAboveGate,
                    absl::StrFormat("The perplexity is %s, above the gate of %g%%.", PerplexityText(perplexity), gate),
                    GeneralAdvice("poor_answer"));
}

}  // namespace hexforge
