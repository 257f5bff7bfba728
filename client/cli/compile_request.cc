#include "client/cli/compile_request.h"

#include "absl/strings/strip.h"
#include "client/cli/external_data.h"
#include "client/cli/flag_values.h"
#include "client/cli/hub_model.h"
#include "common/qnn/models/stand_in.h"
#include "common/text/units.h"

namespace hexforge {
namespace {

absl::Status SetCheck(const CompileFlags& flags, v1::CompileSpec& spec) {
  const bool adjusted = flags.debug_accuracy || flags.validation.given() || !flags.inputs.empty();
  if (flags.validate == false) {
    spec.set_no_validate(true);
    if (!adjusted) return absl::OkStatus();
    return absl::InvalidArgumentError(
        "--no-validate rules out --inputs, --on, --profile, --debug-accuracy and the gates: drop it, or them");
  }
  if (!flags.validate.has_value() && !adjusted) return absl::OkStatus();
  v1::ValidationSpec& validation = *spec.mutable_validation();
  validation.set_debug_accuracy(flags.debug_accuracy);
  validation.set_farm_optional(!flags.validate.has_value());
  return SetValidation(flags.validation, validation);
}

absl::Status SetSpec(const CompileFlags& flags, v1::CompileSpec& spec) {
  for (const std::string& soc : SplitSocs(flags.socs)) spec.add_socs(soc);
  if (spec.socs().empty()) return absl::InvalidArgumentError("--soc needs a SoC, such as SM8650: see hexforge socs");
  spec.set_one_binary(flags.one_binary);
  spec.set_require_npu(flags.require_npu);
  spec.set_no_estimate(flags.no_estimate);
  if (flags.repair_time) {
    HF_ASSIGN_OR_RETURN(const absl::Duration time, Annotate(ParseDuration(*flags.repair_time), "--repair-time"));
    *spec.mutable_repair_time() = ToProto(time);
  }
  if (flags.search_time) {
    HF_ASSIGN_OR_RETURN(const absl::Duration time, Annotate(ParseDuration(*flags.search_time), "--search-time"));
    *spec.mutable_search_time() = ToProto(time);
  }
  HF_RETURN_IF_ERROR(SetCheck(flags, spec));
  return SetOptions(flags.options, *spec.mutable_options());
}

absl::Status AddGraph(const std::string& name, const std::filesystem::path& model, JobRequest& request) {
  v1::CompileSpec& spec = *request.job.mutable_compile();
  for (const v1::Graph& other : spec.graphs()) {
    if (other.name() != name) continue;
    return absl::InvalidArgumentError(absl::StrCat("two graphs are named '", name, "' (MODEL itself is 'forward')"));
  }
  v1::Graph& graph = *spec.add_graphs();
  graph.set_name(name);
  return AttachModel(model, graph, request);
}

// Takes a `GRAPH:` prefix off `value`. Files and inputs may have colons too, so only a graph's name counts as one.
v1::Graph& TakeGraph(absl::string_view& value, JobRequest& request) {
  auto& graphs = *request.job.mutable_compile()->mutable_graphs();
  for (v1::Graph& graph : graphs) {
    if (absl::ConsumePrefix(&value, graph.name() + ":")) return graph;
  }
  return graphs[0];
}

absl::Status GivenTwice(absl::string_view flag, const v1::Graph& graph) {
  return absl::InvalidArgumentError(absl::StrCat(flag, " is given twice for the graph '", graph.name(),
                                                 "': put all its samples in one file, or name another graph"));
}

absl::Status AddCalibration(absl::string_view value, JobRequest& request) {
  v1::Graph& graph = TakeGraph(value, request);
  if (graph.has_calibration() || graph.calibration_stand_in() != v1::CALIBRATION_STAND_IN_UNSPECIFIED) {
    return GivenTwice("--calibration", graph);
  }
  graph.set_calibration_stand_in(FindStandIn(value));
  if (graph.calibration_stand_in() != v1::CALIBRATION_STAND_IN_UNSPECIFIED) return absl::OkStatus();
  return Annotate(request.AttachSamples(std::string(value), *graph.mutable_calibration()), "--calibration");
}

absl::Status AddInputs(absl::string_view value, JobRequest& request) {
  v1::Graph& graph = TakeGraph(value, request);
  if (graph.has_inputs()) return GivenTwice("--inputs", graph);
  return Annotate(request.AttachSamples(std::string(value), *graph.mutable_inputs()), "--inputs");
}

absl::Status AddGraphs(const CompileFlags& flags, JobRequest& request) {
  HF_RETURN_IF_ERROR(AddGraph("forward", flags.model, request));
  for (const std::string& value : flags.graphs) {
    HF_ASSIGN_OR_RETURN(const auto pair, ParsePair(value, "--graph decode=decode.pt2"));
    HF_RETURN_IF_ERROR(AddGraph(pair.first, value.substr(value.find('=') + 1), request));
  }
  for (absl::string_view value : flags.shapes) {
    v1::Graph& graph = TakeGraph(value, request);
    HF_ASSIGN_OR_RETURN(*graph.add_shapes(), ParseShape(value));
  }
  for (const std::string& value : flags.calibration) HF_RETURN_IF_ERROR(AddCalibration(value, request));
  for (const std::string& value : flags.inputs) HF_RETURN_IF_ERROR(AddInputs(value, request));
  v1::CompileSpec& spec = *request.job.mutable_compile();
  for (v1::Graph& graph : *spec.mutable_graphs()) HF_RETURN_IF_ERROR(SetWaysToRead(flags.samples, graph, request));
  if (flags.recipe) HF_RETURN_IF_ERROR(Annotate(request.Attach(*flags.recipe, *spec.mutable_recipe()), "--recipe"));
  if (!flags.encodings) return absl::OkStatus();
  return Annotate(request.Attach(*flags.encodings, *spec.mutable_graphs(0)->mutable_encodings()), "--encodings");
}

}  // namespace

void AddCompileFlags(const FlagGroup& group, CompileFlags& flags) {
  group.Add("MODEL", "", flags.model, "A .pt2, an .onnx, a .tflite, TorchScript, or hf: and a hub name or a folder")
      .Required();
  group.Add("--soc", "SOC[,SOC]", flags.socs, "The SoCs to compile for: see hexforge socs").Required();
  group.Add("--calibration", "[GRAPH:]F.npz", flags.calibration,
            "Samples to take ranges from: arrays, a folder of pictures or text; or example, or random");
  AddPictureFlags(group, flags.samples);
  group.Add("--tokenizer", "F", flags.samples.tokenizer, "For a text with a sample on each line: its tokenizer.json");
  group.Add("--shape", "[GRAPH:]NAME=1x3x8", flags.shapes,
            "The shape of a dynamic input; several give a graph for each");
  group.Add("--graph", "NAME=MODEL", flags.graphs, "A further graph in the same binary; MODEL itself is `forward`");
  group.Switch("--require-npu", flags.require_npu, "Fail if any operator falls back to the CPU");
  group.Switch("--no-estimate", flags.no_estimate, "Do not estimate the latency, which takes a second compile");
  group.Add("--repair-time", "TIME", flags.repair_time, "How long to search for the nodes at fault, if it fails (10m)");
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

absl::Status AttachModel(const std::filesystem::path& model, v1::Graph& graph, JobRequest& request) {
  if (IsHubModel(model, {})) return AttachHubModel(model, {}, graph, request);
  HF_RETURN_IF_ERROR(request.Attach(model, *graph.mutable_model()));
  HF_ASSIGN_OR_RETURN(const std::vector<std::string> external, AsWrongInput(FindExternalData(model)));
  for (const std::string& file : external) {
    HF_RETURN_IF_ERROR(request.Attach(model.parent_path() / file, *graph.add_external_data(), file));
  }
  return absl::OkStatus();
}

absl::StatusOr<JobRequest> BuildCompileRequest(const Context& context, const CompileFlags& flags) {
  HF_ASSIGN_OR_RETURN(JobRequest request, StartRequest(context, flags.submission));
  HF_RETURN_IF_ERROR(SetSpec(flags, *request.job.mutable_compile()));
  HF_RETURN_IF_ERROR(AddGraphs(flags, request));
  return request;
}

}  // namespace hexforge
