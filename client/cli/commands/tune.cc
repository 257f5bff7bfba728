// `hexforge tune`.

#include "absl/strings/str_split.h"
#include "client/cli/compile_request.h"
#include "client/cli/flag_values.h"
#include "client/cli/registry.h"
#include "client/cli/tuning.h"
#include "common/text/json.h"

namespace hexforge {
namespace {

struct TuneFlags {
  CompileFlags compile;
  std::vector<std::string> precisions;
  bool stop_early = false;
};

void AddFlags(const FlagGroup& group, TuneFlags& tune) {
  AddCompileFlags(group, tune.compile);
  group.Add("--precision", "P[,P]", tune.precisions, "Try only these");
  group.Switch("--stop-early", tune.stop_early, "Try a wider precision only if no smaller one holds");
}

Outcome Tune(const Context& context, const TuneFlags& flags) {
  HF_ASSIGN_OR_RETURN(JobRequest request, BuildCompileRequest(context, flags.compile));
  v1::TuneSpec& tune = *request.job.mutable_compile()->mutable_tune();
  tune.set_stop_early(flags.stop_early);
  for (const std::string& value : flags.precisions) {
    for (const absl::string_view part : absl::StrSplit(value, absl::ByAnyChar(", "), absl::SkipWhitespace())) {
      tune.add_precisions(Typed(part));
    }
  }
  if (flags.compile.submission.no_wait) return CarryOut(context, flags.compile.submission, request);
  return CarryOut(context, flags.compile.submission, request, [](const v1::Job& job) { return ToJson(TuningOf(job)); });
}

const Registration kTune(
    {.name = "tune",
     .summary = "Find the smallest precision that holds an accuracy gate",
     .examples =
         {"tune model.pt2 --soc SM8650 --min-sqnr 30 --calibration c.npz --inputs held_out.npz -o out",
          "tune model.onnx --soc SM8650,SM8550 --min-sqnr 25 --calibration c.npz --precision 8a8w,16a8w --profile"},
     .stops_cleanly = true,
     .summarizes = true},
    AddFlags, Tune);

}  // namespace
}  // namespace hexforge
