#include "client/cli/option_flags.h"

#include "absl/strings/ascii.h"
#include "client/cli/flag_values.h"
#include "common/os/status.h"
#include "common/text/enum_words.h"

namespace hexforge {
namespace {

void AddHtpFlags(const FlagGroup& group, HtpFlags& htp) {
  group.Add("--htp-performance-mode", "MODE", htp.performance_mode, "burst (the default), balanced, power_saver...");
  group.Add("--htp-vtcm-mb", "N", htp.vtcm_mb, "On-chip memory to use; by default all");
  group.Add("--htp-optimization-level", "N", htp.optimization_level, "How hard the compiler searches, from 0 to 3");
  group.Switch("--htp-dlbc", htp.dlbc, "Compress memory traffic");
  group.Switch("--htp-weight-sharing", htp.weight_sharing, "Store once what graphs share; on from HTP v73");
  group.Switch("--htp-shared-spill-fill", htp.shared_spill_fill, "Give all partitions one spill-fill buffer");
  group.Switch("--htp-slc-allocator", htp.slc_allocator, "Use the system-level cache");
  group.Switch("--htp-graph-splitting", htp.graph_splitting, "Compile independent parts one by one");
  group.Switch("--htp-conv-hmx", htp.conv_hmx, "Run short-depth convolutions on the matrix unit; on by default");
  group.Switch("--htp-fold-relu", htp.fold_relu, "Fold a ReLU into the convolution before it; on by default");
}

absl::Status SetHtpOptions(const HtpFlags& flags, v1::CompileOptions& options) {
  v1::HtpOptions htp;
  HF_ASSIGN_OR_RETURN(const auto mode,
                      ParseWord<v1::HtpPerformanceMode>("--htp-performance-mode", flags.performance_mode));
  htp.set_performance_mode(mode);
  htp.set_vtcm_mb(flags.vtcm_mb);
  htp.set_dlbc(flags.dlbc);
  htp.set_shared_spill_fill(flags.shared_spill_fill);
  htp.set_slc_allocator(flags.slc_allocator);
  htp.set_graph_splitting(flags.graph_splitting);
  if (flags.optimization_level) htp.set_optimization_level(*flags.optimization_level);
  if (flags.weight_sharing) htp.set_weight_sharing(*flags.weight_sharing);
  if (flags.conv_hmx) htp.set_conv_hmx(*flags.conv_hmx);
  if (flags.fold_relu) htp.set_fold_relu(*flags.fold_relu);
  if (htp.ByteSizeLong() > 0) *options.mutable_htp() = htp;
  return absl::OkStatus();
}

void AddLpaiFlags(const FlagGroup& group, LpaiFlags& lpai) {
  group.Add("--lpai-fps", "N", lpai.fps, "Inferences a second (1)");
  group.Add("--lpai-ftrt-ratio", "N", lpai.ftrt_ratio, "How many times faster than real time, in tenths (10)");
  group.Switch("--lpai-non-real-time", lpai.non_real_time, "Ask for no real-time guarantee");
  group.Switch("--lpai-hard-affinity", lpai.hard_affinity, "Keep to the selected cores");
  group.Add("--lpai-core-selection", "MASK", lpai.core_selection, "The cores to use");
}

void SetLpaiOptions(const LpaiFlags& flags, v1::CompileOptions& options) {
  v1::LpaiOptions lpai;
  lpai.set_fps(flags.fps);
  lpai.set_ftrt_ratio(flags.ftrt_ratio);
  lpai.set_non_real_time(flags.non_real_time);
  lpai.set_hard_affinity(flags.hard_affinity);
  lpai.set_core_selection(flags.core_selection);
  if (lpai.ByteSizeLong() > 0) *options.mutable_lpai() = lpai;
}

}  // namespace

void AddOptionFlags(const FlagGroup& group, OptionFlags& flags) {
  group.Add("--layer-precision", "NAME=P", flags.layer_precisions, "A precision for one module or node");
  group.Add("--op-precision", "OP=P", flags.op_precisions, "A precision for one operator");
  group.Add("--backend", "B", flags.backend, "htp (the default), gpu or lpai");
  group.Switch("--online-prepare", flags.online_prepare, "Leave the last stage of compiling to the device");
  group.Switch("--direct", flags.direct, "Build for, and run with, ExecuTorch on the Hexagon itself");
  group.Switch("--no-repair", flags.no_repair, "Give the compiler the model as it is, without any rewrite or repair");
  const FlagGroup io = group.Under("Inputs and outputs as the app has them (samples stay as the model takes them)");
  io.Switch("--quantize-io", flags.quantize_io, "Take and give the NPU's integers in place of floats");
  io.Switch("--int32-io", flags.int32_io, "Take and give int32 in place of int64");
  io.Add("--channels-last", "NAME", flags.channels_last, "Make that input or output NHWC");
  io.Add("--pixels", "NAME", flags.pixels, "Take that input as uint8 pixels, with --mean and --std folded in");
  AddHtpFlags(group.Under("HTP options"), flags.htp);
  AddLpaiFlags(group.Under("LPAI options"), flags.lpai);
}

absl::Status SetOptions(const OptionFlags& flags, v1::CompileOptions& options) {
  options.set_precision(absl::AsciiStrToLower(Typed(flags.precision)));
  for (const std::string& value : flags.layer_precisions) {
    HF_ASSIGN_OR_RETURN(const auto pair, ParseModelsPair(value, "--layer-precision layer1.0.conv1=16a8w"));
    v1::LayerPrecision& layer = *options.add_layer_precisions();
    layer.set_name(pair.first);
    layer.set_precision(absl::AsciiStrToLower(pair.second));
  }
  for (const std::string& value : flags.op_precisions) {
    HF_ASSIGN_OR_RETURN(const auto pair, ParsePair(value, "--op-precision conv2d=16a8w"));
    v1::LayerPrecision& layer = *options.add_layer_precisions();
    layer.set_operator_(pair.first);
    layer.set_precision(absl::AsciiStrToLower(pair.second));
  }
  HF_ASSIGN_OR_RETURN(const auto backend, ParseWord<v1::Backend>("--backend", flags.backend));
  options.set_backend(backend);
  options.set_online_prepare(flags.online_prepare);
  options.set_direct(flags.direct);
  options.set_no_repair(flags.no_repair);
  options.set_quantize_io(flags.quantize_io);
  options.set_int32_io(flags.int32_io);
  for (const std::string& name : flags.channels_last) options.add_channels_last(Typed(name));
  for (const std::string& name : flags.pixels) options.add_pixels(Typed(name));
  SetLpaiOptions(flags.lpai, options);
  return SetHtpOptions(flags.htp, options);
}

void AddValidationFlags(const FlagGroup& group, ValidationFlags& flags) {
  group.Add("--min-sqnr", "DB", flags.min_sqnr, "The least SQNR that every output must reach (25 for fp16, else 20)");
  group.Add("--min-cosine", "COSINE", flags.min_cosine, "For embeddings: the least mean cosine to the float model's");
  group.Add("--max-accuracy-drop", "POINTS", flags.max_accuracy_drop, "How far accuracy may fall on labelled samples");
  group.Add("--on", "WHERE", flags.on, "hardware, emulator, or a device's label or serial");
  group.Switch("--profile", flags.profile, "Measure it too. Latency needs hardware");
  group.Add("--iterations", "N", flags.iterations, "Timed inferences of a profile (50)").Within(1, 1000);
  group.Add("--warm-up", "N", flags.warm_up, "Inferences before those (5)").Within(1, 1000);
  group.Add("--rounds", "N", flags.rounds, "How many times to start it anew and measure (1)").Within(1, 20);
}

absl::Status SetValidation(const ValidationFlags& flags, v1::ValidationSpec& validation) {
  validation.set_on(Typed(flags.on.value_or("")));
  if (flags.profiles()) {
    v1::ProfileSpec& profile = *validation.mutable_profile();
    profile.set_iterations(flags.iterations);
    profile.set_warm_up(flags.warm_up);
    profile.set_rounds(flags.rounds);
  }
  if (flags.min_agreement) {
    HF_ASSIGN_OR_RETURN(const double share, ParseAgreement(*flags.min_agreement));
    validation.set_min_agreement(share);
  }
  if (flags.min_cosine) {
    HF_ASSIGN_OR_RETURN(const double cosine, ParseNumber(*flags.min_cosine, "", "--min-cosine 0.999"));
    validation.set_min_cosine(cosine);
  }
  if (flags.max_accuracy_drop) {
    HF_ASSIGN_OR_RETURN(const double points, ParseNumber(*flags.max_accuracy_drop, "%", "--max-accuracy-drop 1.5"));
    validation.set_max_accuracy_drop(points);
  }
  if (!flags.min_sqnr) return absl::OkStatus();
  HF_ASSIGN_OR_RETURN(const double gate, ParseDecibels(*flags.min_sqnr));
  validation.set_min_sqnr_db(gate);
  return absl::OkStatus();
}

}  // namespace hexforge
