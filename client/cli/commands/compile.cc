// `hexforge compile`.

#include "client/cli/compile_request.h"
#include "client/cli/registry.h"

namespace hexforge {
namespace {

void AddFlags(const FlagGroup& group, CompileFlags& flags) {
  group.Add("MODEL", "", flags.model, "A .pt2 from torch.export.save, or an .onnx").Required();
  group.Add("--soc", "SOC[,SOC]", flags.socs, "The SoCs to compile for: see hexforge socs").Required();
  group.Add("--calibration", "[GRAPH:]F.npz", flags.calibration,
            "Samples to take quantization ranges from; or example, or random");
  group.Add("--shape", "[GRAPH:]NAME=1x3x8", flags.shapes, "The shape of a dynamic input");
  group.Add("--graph", "NAME=MODEL", flags.graphs, "A further graph in the same binary; MODEL itself is `forward`");
  group.Switch("--require-npu", flags.require_npu, "Fail if any operator falls back to the CPU");
  group.Switch("--one-binary", flags.one_binary, "Make one binary that serves all the SoCs");
  const FlagGroup validation = group.Under("Checking against the float model (by default on the emulator, and cached)");
  validation.Switch("--validate", flags.validate, "Run each binary on a farm's device; --no-validate checks nothing");
  validation.Add("--inputs", "[GRAPH:]F.npz", flags.inputs, "Samples; else held-out, example or random ones are used");
  AddValidationFlags(validation, flags.validation);
  validation.Add("--min-agreement", "PERCENT", flags.validation.min_agreement,
                 "The gate for integer outputs (95 for fp16, else 90); if given, for top-1 too");
  validation.Switch("--debug-accuracy", flags.debug_accuracy, "If it misses the gate, compare layer by layer");
  AddSubmissionFlags(group, flags.submission);
  AddOptionFlags(group, flags.options);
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
          "compile a.pt2 --graph decode=b.pt2 --shape decode:x=1x1x64 --soc SM8750"},
     .stops_cleanly = true},
    AddFlags, Compile);

}  // namespace
}  // namespace hexforge
