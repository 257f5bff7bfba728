// `hexforge run`.

#include "client/cli/compile_request.h"
#include "client/cli/flag_values.h"
#include "client/cli/llm/llm_request.h"
#include "client/cli/registry.h"

namespace hexforge {
namespace {

struct RunFlags {
  bool generates() const {
    if (generation.prompt || generation.max_new_tokens > 0) return true;
    if (model && (model->ends_with(".pt2") || model->ends_with(".onnx") || model->starts_with("hf:"))) return false;
    std::error_code error;
    const bool has_model_file = model && std::filesystem::is_regular_file(*model, error) && !model->ends_with(".pth");
    return !inputs && (samples.tokenizer || (generation.min_agreement && !has_model_file));
  }

  std::string binary;
  std::vector<std::string> others;
  std::string soc;
  std::string method;
  std::optional<std::string> inputs;
  std::optional<std::string> model;
  std::vector<std::string> shapes;
  bool direct = false;
  ValidationFlags validation;
  SampleFlags samples;
  GenerationFlags generation;
  SubmissionFlags submission;
};

void AddFlags(const FlagGroup& group, RunFlags& flags) {
  group.Add("ARTIFACT", "", flags.binary, "A .pte, an EPContext .onnx or a compiled .tflite").Required();
  group.Add("--inputs", "F.npz", flags.inputs, "Samples, in the order of its inputs; else random ones are used");
  AddPictureFlags(group, flags.samples);
  group.Add("--model", "MODEL", flags.model, "The float model to compare with; without one, -o gets the outputs");
  group.Add("--shape", "NAME=1x3x8", flags.shapes, "The shape of a dynamic input of that model");
  group.Add("--soc", "SOC", flags.soc, "For a binary that does not name exactly one SoC");
  group.Add("--method", "NAME", flags.method, "The method to run (forward)");
  group.Add("--against", "ARTIFACT", flags.others, "Another binary, to run in turn with it on the same device");
  group.Switch("--direct", flags.direct, "Run ExecuTorch on the Hexagon itself");
  AddValidationFlags(group, flags.validation);
  const FlagGroup llm = group.Under("A language model (--model is then its folder or its Hugging Face name)");
  llm.Add("--tokenizer", "F", flags.samples.tokenizer,
          "Its tokenizer.json, or Llama 3's tokenizer.model. With --inputs: what reads that text");
  AddGenerationFlags(llm, flags.generation);
  AddSubmissionFlags(group, flags.submission);
}

absl::Status AttachFiles(const RunFlags& flags, JobRequest& request) {
  v1::RunSpec& spec = *request.job.mutable_run();
  HF_RETURN_IF_ERROR(request.Attach(flags.binary, *spec.add_binaries()));
  for (const std::string& other : flags.others) HF_RETURN_IF_ERROR(request.Attach(other, *spec.add_binaries()));
  if (flags.inputs) HF_RETURN_IF_ERROR(request.AttachSamples(*flags.inputs, *spec.mutable_graph()->mutable_inputs()));
  if (flags.generates()) return absl::OkStatus();
  HF_RETURN_IF_ERROR(SetWaysToRead(flags.samples, *spec.mutable_graph(), request));
  if (!flags.model) return absl::OkStatus();
  return AttachModel(*flags.model, *spec.mutable_graph(), request);
}

Outcome Run(const Context& context, const RunFlags& flags) {
  HF_ASSIGN_OR_RETURN(JobRequest request, StartRequest(context, flags.submission));
  v1::RunSpec& spec = *request.job.mutable_run();
  spec.set_soc(Typed(flags.soc));
  spec.mutable_graph()->set_name(Typed(flags.method));
  for (const std::string& shape : flags.shapes) {
    HF_ASSIGN_OR_RETURN(*spec.mutable_graph()->add_shapes(), ParseShape(shape));
  }
  spec.mutable_validation()->set_direct(flags.direct);
  // Both kinds of run have that flag.
  ValidationFlags validation = flags.validation;
  if (!flags.generates()) validation.min_agreement = flags.generation.min_agreement;
  HF_RETURN_IF_ERROR(SetValidation(validation, *spec.mutable_validation()));
  HF_RETURN_IF_ERROR(AttachFiles(flags, request));
  if (flags.generates()) {
    spec.mutable_validation()->clear_on();
    HF_RETURN_IF_ERROR(AttachGeneration(context, flags.generation, flags.validation.on.value_or(""),
                                        flags.samples.tokenizer, flags.model, request));
  }
  return CarryOut(context, flags.submission, request);
}

const Registration kRun({.name = "run",
                         .summary = "Validate or profile a binary that was compiled elsewhere",
                         .examples = {"run model.pte --inputs images.npz -o outputs",
                                      "run model.pte --model model.pt2 --min-sqnr 25",
                                      "run new.pte --against old.pte --profile --rounds 3 --on hardware",
                                      "run llama.pte --tokenizer tokenizer.json --prompt \"Why is the sky blue?\""},
                         .stops_cleanly = true,
                         .summarizes = true},
                        AddFlags, Run);

}  // namespace
}  // namespace hexforge
