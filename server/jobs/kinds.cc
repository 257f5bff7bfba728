#include "server/jobs/kinds.h"

#include "server/jobs/compile/compile_kind.h"
#include "server/jobs/compile/options.h"
#include "server/jobs/kind/spec_checks.h"
#include "server/jobs/llm/llm_kind.h"
#include "server/jobs/llm/llm_run_kind.h"
#include "server/jobs/run/run_kind.h"
#include "server/jobs/tune/tune_kind.h"

namespace hexforge {

const JobKind* FindKind(const v1::Job& job) {
  if (job.compile().has_tune() || CleanPrecision(job.compile().options().precision()) == kAuto) return &TuneKind();
  if (job.has_compile()) return &CompileKind();
  if (job.has_llm()) return &LlmKind();
  if (job.run().has_tokenizer() || job.run().has_generation()) return &LlmRunKind();
  if (job.has_run()) return &RunKind();
  return nullptr;
}

}  // namespace hexforge
