#include "server/jobs/compile/options.h"

#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "common/qnn/models/source_format.h"
#include "common/qnn/socs/catalogue.h"
#include "common/text/suggest.h"
#include "server/jobs/compile/io_options.h"
#include "server/jobs/kind/preflight.h"

namespace hexforge {
namespace {

void Refuse(SettledOptions& settled, Cause cause, absl::string_view summary, absl::string_view fix) {
  settled.problems.push_back(MakeDiagnosis(cause, summary, fix));
}

std::string BackendName(v1::Backend backend) {
  return absl::AsciiStrToLower(absl::StripPrefix(v1::Backend_Name(backend), "BACKEND_"));
}

std::set<std::string> PrecisionsUsed(const v1::CompileOptions& options) {
  std::set<std::string> precisions = {options.precision()};
  for (const v1::LayerPrecision& layer : options.layer_precisions()) precisions.insert(layer.precision());
  return precisions;
}

// Clears what equals its default.
void DropDefaults(v1::HtpOptions& htp, bool several_graphs) {
  if (htp.performance_mode() == v1::HTP_PERFORMANCE_MODE_BURST) htp.clear_performance_mode();
  if (htp.conv_hmx()) htp.clear_conv_hmx();
  if (htp.fold_relu()) htp.clear_fold_relu();
  if (!several_graphs || htp.weight_sharing()) htp.clear_weight_sharing();
}

// As Compiler.options names them.
std::vector<std::string> OptionsUsed(const v1::CompileSpec& spec, const v1::CompileOptions& options) {
  std::vector<std::string> used = IoOptionsUsed(options);
  if (options.online_prepare()) used.emplace_back("online_prepare");
  if (!options.layer_precisions().empty()) used.emplace_back("layer_precisions");
  if (options.has_lpai()) used.emplace_back("lpai");
  if (options.direct()) used.emplace_back("direct");
  if (spec.graphs_size() > 1) used.emplace_back("several_graphs");
  if (spec.one_binary() && spec.socs_size() > 1) used.emplace_back("several_socs");
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  v1::HtpOptions::GetReflection()->ListFields(options.htp(), &fields);
  for (const auto* field : fields) used.push_back(field->name());
  return used;
}

// The flags that make an fp16 job a quantized one.
std::string FlagsToQuantize(const v1::CompileSpec& spec) {
  return absl::c_all_of(spec.graphs(), AsksToCalibrate) ? "--precision 8a8w"
                                                        : "--precision 8a8w --calibration FILE.npz";
}

void SettlePrecision(const records::Job& job, SettledOptions& settled) {
  v1::CompileOptions& options = settled.options;
  if (IsPrequantized(job)) {
    if (!options.precision().empty() && options.precision() != kPrequantized) {
      AddNotice(Notice::kAlreadyQuantized,
                absl::StrCat("The model is already quantized: it keeps its own precision instead of ",
                             options.precision(), "."),
                settled.notices);
    }
    options.set_precision(kPrequantized);
  } else if (options.precision() == kPrequantized) {
    Refuse(settled, Cause::kPrecisionUnsupported, "The model has no quantize nodes, so it is not prequantized.",
           absl::StrCat("Choose a precision, such as ", FlagsToQuantize(job.view().compile()), "."));
  } else if (options.precision().empty()) {
    options.set_precision(options.backend() == v1::BACKEND_LPAI ? "8a8w" : kFp16);
  }
  if (settled.quantizes()) return;
  if (!options.layer_precisions().empty()) {
    Refuse(settled, Cause::kOptionConflict,
           "Precisions for single layers apply only to a model that is quantized here.",
           options.precision() == kFp16 ? absl::StrCat("Quantize it with ", FlagsToQuantize(job.view().compile()),
                                                       ", or drop the layer precisions.")
                                        : "Give the float model, or drop the layer precisions.");
  }
  const v1::CompileSpec& spec = job.view().compile();
  if (!Searches(spec) && absl::c_any_of(spec.graphs(), AsksToCalibrate)) {
    AddNotice(Notice::kCalibrationUnused,
              absl::StrCat("Nothing is calibrated: the precision is ", options.precision(), "."), settled.notices);
  }
}

void CheckCombinations(const v1::CompileSpec& spec, SettledOptions& settled) {
  const v1::CompileOptions& options = settled.options;
  if (options.backend() != v1::BACKEND_HTP && options.htp().ByteSizeLong() > 0) {
    Refuse(settled, Cause::kOptionConflict,
           absl::StrCat("HTP options do not apply to the ", BackendName(options.backend()), " backend."),
           "Drop the HTP options, or use --backend htp.");
  }
  if (options.backend() != v1::BACKEND_LPAI && options.has_lpai()) {
    Refuse(settled, Cause::kOptionConflict, "LPAI options apply only to the LPAI backend.",
           "Drop them, or use --backend lpai.");
  }
  if (options.backend() == v1::BACKEND_LPAI && (options.precision() == kFp16 || options.online_prepare())) {
    Refuse(
        settled, Cause::kOptionConflict, "The LPAI runs only quantized models that are prepared ahead.",
        absl::StrCat(
            options.precision() == kFp16 ? "Quantize it with " + FlagsToQuantize(spec) : "Leave out --online-prepare",
            options.precision() == kFp16 && options.online_prepare() ? ", without --online-prepare." : "."));
  }
  if (options.backend() == v1::BACKEND_GPU && options.direct()) {
    Refuse(settled, Cause::kOptionConflict, "Direct mode runs on the Hexagon, which the GPU backend does not use.",
           "Drop --direct.");
  }
  if (spec.validation().debug_accuracy() && (options.backend() != v1::BACKEND_HTP || spec.graphs_size() > 1)) {
    Refuse(settled, Cause::kOptionConflict, "Layers are compared on the HTP's emulator, and for one graph at a time.",
           spec.graphs_size() > 1 ? "Compile each graph by itself, or drop --debug-accuracy."
                                  : "Use --backend htp, or drop --debug-accuracy.");
  }
  if (!options.online_prepare()) return;
  if (spec.one_binary() && spec.socs_size() > 1) {
    Refuse(settled, Cause::kOptionConflict,
           "One binary for several SoCs holds finished HTP contexts, so it rules out online prepare.",
           "Drop --one-binary, or compile for the HTP without --online-prepare.");
  }
  if (options.htp().shared_spill_fill()) {
    Refuse(settled, Cause::kOptionConflict,
           "A shared spill-fill buffer is sized from finished contexts, so it rules out online prepare.",
           "Drop one of the two options.");
  }
}

void CheckCompiler(const v1::CompileSpec& spec, const v1::Toolchain& toolchain, const v1::Compiler& compiler,
                   SettledOptions& settled) {
  const std::string who = absl::StrCat("The toolchain ", toolchain.name(), " compiles ",
                                       FormatOf(compiler.format()).name, " models without ");
  const auto lack = [&](const std::string& name) {
    const auto found = compiler.lacks().find(name);
    return found == compiler.lacks().end() ? "Leave it out." : found->second;
  };
  const std::vector<std::string> precisions(compiler.precisions().begin(), compiler.precisions().end());
  for (const std::string& precision : PrecisionsUsed(settled.options)) {
    const bool is_own = precision == kPrequantized && !compiler.lacks().contains(precision);
    if (is_own || absl::c_linear_search(precisions, precision)) continue;
    const std::vector<std::string> near = NearestChoices(precision, precisions);
    Refuse(
        settled, Cause::kPrecisionUnsupported, absl::StrCat(who, "the precision '", precision, "'."),
        absl::StrCat(compiler.lacks().count(precision) > 0 ? lack(precision) + " "
                     : near.empty()                        ? ""
                                                           : absl::StrCat("Did you mean ", near[0], "? "),
                     "It has ", absl::StrJoin(precisions, ", "), ", of which `hexforge socs` lists what a SoC has."));
  }
  if (!absl::c_linear_search(compiler.backends(), settled.options.backend())) {
    const std::string backend = BackendName(settled.options.backend());
    Refuse(settled, Cause::kBackendUnsupported, absl::StrCat(who, "the ", backend, " backend."),
           lack(v1::Backend_Name(settled.options.backend())));
    return;
  }
  std::vector<std::string> used = OptionsUsed(spec, settled.options);
  if (spec.validation().debug_accuracy() && compiler.lacks().contains("layers")) used.emplace_back("layers");
  for (const std::string& option : used) {
    if (absl::c_linear_search(compiler.options(), option)) continue;
    Refuse(settled, Cause::kOptionUnsupported, absl::StrCat(who, "the option ", option, "."), lack(option));
  }
}

std::string Who(const v1::Soc& soc) { return absl::StrCat(soc.name(), " (HTP v", soc.htp_version(), ")"); }

void CheckHtp(const v1::Soc& soc, SettledOptions& settled) {
  const std::string who = Who(soc);
  for (const std::string& precision : PrecisionsUsed(settled.options)) {
    if (HasPrecision(soc, precision)) continue;
    Refuse(settled, Cause::kPrecisionUnsupported, absl::StrCat(who, " cannot run ", precision, "."),
           precision != settled.options.precision()
               ? "Give those layers a precision that it has, or choose another SoC."
           : precision == kFp16 ? "Quantize with --precision 8a8w or 16a8w and --calibration, or choose another SoC."
                                : "Use --precision 16a8w, or choose another SoC.");
  }
  const v1::HtpOptions& htp = settled.options.htp();
  if (htp.vtcm_mb() > soc.vtcm_mb()) {
    Refuse(settled, Cause::kVtcmTooLarge,
           absl::StrCat(who, " has ", soc.vtcm_mb(), " MB of VTCM, not ", htp.vtcm_mb(), "."),
           "Ask for less, or leave the VTCM size out to use all of it.");
  }
}

// It is unset if the user has left it to the SoCs.
void SettleSharing(const std::vector<v1::Soc>& socs, SettledOptions& settled) {
  v1::HtpOptions& htp = *settled.options.mutable_htp();
  const bool asked = htp.weight_sharing();
  if (!asked && htp.has_weight_sharing()) return;
  const auto lacking = absl::c_find_if(socs, [&](const v1::Soc& soc) {
    return !HasCapability(soc, "weight_sharing") && !(asked && HasCapability(soc, "sharing_on_request"));
  });
  htp.set_weight_sharing(lacking == socs.end());
  if (lacking != socs.end()) {
    return AddNotice(Notice::kWeightSharingOff,
                     absl::StrCat("Weight sharing is off: ", Who(*lacking),
                                  " does not support it. Each graph keeps its own copy of the weights."),
                     settled.notices);
  }
  for (const v1::Soc& soc : socs) {
    if (HasCapability(soc, "weight_sharing")) continue;
    AddNotice(Notice::kWeightSharingUnsupported,
              absl::StrCat("Weights are shared as asked, but Qualcomm does not support that on ", Who(soc),
                           ": the device may refuse the binary."),
              settled.notices);
  }
}

}  // namespace

bool IsPrequantized(const records::Job& job) {
  return job.graphs(0).model().quantized() || job.view().compile().graphs(0).has_encodings();
}

bool HasPrecision(const v1::Soc& soc, const std::string& precision) {
  const bool optional = precision == kFp16 || precision == "16a16w" || precision == "16a4w_block";
  return !optional || HasCapability(soc, precision);
}

bool AsksToCalibrate(const v1::Graph& graph) {
  return graph.has_calibration() || graph.calibration_stand_in() != v1::CALIBRATION_STAND_IN_UNSPECIFIED;
}

std::vector<v1::Diagnosis> CheckCalibration(const records::Job& job, const std::string& precision) {
  std::vector<v1::Diagnosis> problems;
  for (int i = 0; i < job.graphs_size(); ++i) {
    const v1::Graph& graph = job.view().compile().graphs(i);
    if (AsksToCalibrate(graph)) continue;
    if (i > 0 && !graph.size_of().empty() && graph.size_of() == job.view().compile().graphs(i - 1).size_of()) continue;
    const std::string flag = "--calibration " + GraphPrefix(graph);
    // Only an export has an example, and of one shape.
    const bool has_example =
        graph.has_example() || (job.graphs(i).model().format() == v1::MODEL_FORMAT_PT2 && graph.shapes().empty());
    problems.push_back(MakeDiagnosis(Cause::kNoCalibrationData,
                                     absl::StrCat("Quantizing ", graph.model().name(), " to ", precision,
                                                  " needs samples like its real inputs, and there are none."),
                                     absl::StrCat("Give ", flag, "FILE.npz. For a trial of size or speed, ",
                                                  has_example ? flag + "example or " : "", flag, "random will do.")));
  }
  return problems;
}

SettledOptions SettleForToolchain(const records::Job& job, const v1::CompileOptions& asked,
                                  const v1::Toolchain& toolchain) {
  const v1::CompileSpec& spec = job.view().compile();
  const v1::ModelInfo& model = job.graphs(0).model();
  SettledOptions settled{asked};
  v1::CompileOptions& options = settled.options;
  if (options.backend() == v1::BACKEND_UNSPECIFIED) options.set_backend(v1::BACKEND_HTP);
  if (options.backend() == v1::BACKEND_GPU) options.set_online_prepare(true);
  if (options.lpai().ByteSizeLong() == 0) options.clear_lpai();
  const bool several_graphs = spec.graphs_size() > 1;
  if (options.htp().weight_sharing() && !several_graphs) {
    AddNotice(Notice::kWeightSharingOff, "Weight sharing is off: there is only one graph.", settled.notices);
  }
  DropDefaults(*options.mutable_htp(), several_graphs);
  SettlePrecision(job, settled);
  CheckCombinations(spec, settled);
  absl::c_move(CheckIoOptions(job, options), std::back_inserter(settled.problems));

  if (absl::c_any_of(job.graphs(), [&](const records::CheckedGraph& graph) {
        return graph.model().format() != model.format() || graph.model().quantized() != model.quantized();
      })) {
    Refuse(settled, Cause::kOptionConflict,
           "The graphs of one binary must have one format, and be all float or all quantized.",
           "Export them the same way, or compile them apart.");
  }
  if (spec.graphs(0).has_encodings() && (model.format() != v1::MODEL_FORMAT_ONNX || model.quantized())) {
    Refuse(settled, Cause::kOptionConflict, "Encodings go with the float ONNX model that AIMET exported beside them.",
           model.quantized() ? "This model has its quantize nodes: drop --encodings." : "Give that .onnx.");
  }
  const auto compiler =
      absl::c_find_if(toolchain.compilers(), [&](const v1::Compiler& c) { return c.format() == model.format(); });
  if (compiler == toolchain.compilers().end()) {
    Refuse(settled, Cause::kFormatUnsupported,
           absl::StrCat("The toolchain ", toolchain.name(), " has no compiler for this format."),
           "Choose another with --toolchain; `hexforge toolchains` lists them.");
  } else {
    CheckCompiler(spec, toolchain, *compiler, settled);
  }
  if (settled.quantizes())
    absl::c_move(CheckCalibration(job, options.precision()), std::back_inserter(settled.problems));

  if (options.backend() == v1::BACKEND_HTP) {
    v1::HtpOptions& htp = *options.mutable_htp();
    if (htp.performance_mode() == v1::HTP_PERFORMANCE_MODE_UNSPECIFIED)
      htp.set_performance_mode(v1::HTP_PERFORMANCE_MODE_BURST);
    htp.set_conv_hmx(!htp.has_conv_hmx());
    htp.set_fold_relu(!htp.has_fold_relu());
    if (!several_graphs || asked.htp().has_weight_sharing()) {
      htp.set_weight_sharing(several_graphs && asked.htp().weight_sharing());
    }
  }
  return settled;
}

SettledOptions SettleForSocs(const v1::CompileOptions& options, const std::vector<v1::Soc>& socs) {
  SettledOptions settled{options};
  for (const v1::Soc& soc : socs) {
    if (options.backend() == v1::BACKEND_HTP) CheckHtp(soc, settled);
    if (options.backend() == v1::BACKEND_LPAI && soc.lpai_version() == 0) {
      Refuse(settled, Cause::kBackendUnsupported, absl::StrCat(soc.name(), " has no LPAI."),
             "Use --backend htp, or a SoC for which `hexforge socs` shows an LPAI version.");
    }
  }
  if (options.backend() == v1::BACKEND_HTP) SettleSharing(socs, settled);
  return settled;
}

}  // namespace hexforge
