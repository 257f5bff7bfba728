// `hexforge compile`.

#include "client/cli/compile_request.h"
#include "client/cli/registry.h"

namespace hexforge {
namespace {

void AddFlags(const FlagGroup& group, CompileFlags& flags) {
  AddCompileFlags(group, flags);
  group.Add("--precision", "P", flags.options.precision,
            "fp16 (the default), 8a8w, 16a8w, 16a16w, 16a4w or 16a4w_block; auto finds the cheapest mix that passes");
  group.Add("--search-time", "TIME", flags.search_time, "How long auto may search on the CPU (3m)");
  group.Add("--recipe", "F", flags.recipe, "The precisions that an earlier search has found");
  group.Add("--encodings", "F", flags.encodings, "Quantize an .onnx as AIMET's .encodings say");
  group.Switch("--one-binary", flags.one_binary, "Make one binary that serves all the SoCs");
}

Outcome Compile(const Context& context, const CompileFlags& flags) {
  HF_ASSIGN_OR_RETURN(const JobRequest request, BuildCompileRequest(context, flags));
  return CarryOut(context, flags.submission, request);
}

const Registration kCompile(
    {.name = "compile",
     .summary = "Compile a model, and check the binary against it",
     .examples =
         {"compile resnet18.pt2 --soc SM8650,SM8550 -o out",
          "compile model.onnx --soc \"Snapdragon 8 Gen 3\" --shape input=1x3x224x224 -o out",
          "compile model.pt2 --soc SM8650 --precision 8a8w --calibration c.npz --inputs held_out.npz --min-sqnr 25",
          "compile model.pt2 --soc SM8650 --precision auto --calibration c.npz --inputs h.npz --min-agreement 95",
          "compile hf:timm/resnet18.a1_in1k --soc SM8650 --pixels x --channels-last x --qnn-version 2.49",
          "compile bert.onnx --soc SM8650 --shape input_ids=1x32 --shape input_ids=1x128 --int32-io",
          "compile a.pt2 --graph decode=b.pt2 --shape decode:x=1x1x64 --soc SM8750"},
     .stops_cleanly = true,
     .summarizes = true},
    AddFlags, Compile);

}  // namespace
}  // namespace hexforge
