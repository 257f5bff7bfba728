// The flags that shape a binary, and those that validate it. Each field is the flag of that name, as typed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/flags.h"
#include "hexforge/v1/job.pb.h"

namespace hexforge {

struct HtpFlags {
  std::string performance_mode;
  int vtcm_mb = 0;
  std::optional<int> optimization_level;
  bool dlbc = false;
  std::optional<bool> weight_sharing;
  bool shared_spill_fill = false;
  bool slc_allocator = false;
  bool graph_splitting = false;
  std::optional<bool> conv_hmx;
  std::optional<bool> fold_relu;
};

struct LpaiFlags {
  int fps = 0;
  int ftrt_ratio = 0;
  bool non_real_time = false;
  bool hard_affinity = false;
  int core_selection = 0;
};

struct OptionFlags {
  std::string precision;
  std::vector<std::string> layer_precisions;
  std::vector<std::string> op_precisions;
  std::string backend;
  bool online_prepare = false;
  bool direct = false;
  bool no_repair = false;
  bool quantize_io = false;
  bool int32_io = false;
  std::vector<std::string> channels_last;
  std::vector<std::string> pixels;
  HtpFlags htp;
  LpaiFlags lpai;
};

// All but --precision.
void AddOptionFlags(const FlagGroup& group, OptionFlags& flags);
absl::Status SetOptions(const OptionFlags& flags, v1::CompileOptions& options);

struct ValidationFlags {
  bool given() const { return min_sqnr || min_agreement || min_cosine || max_accuracy_drop || on || profiles(); }
  bool profiles() const { return profile || iterations > 0 || warm_up > 0 || rounds > 0; }

  std::optional<std::string> min_sqnr;
  std::optional<std::string> min_agreement;
  std::optional<std::string> min_cosine;
  std::optional<std::string> max_accuracy_drop;
  std::optional<std::string> on;
  bool profile = false;
  int iterations = 0;
  int warm_up = 0;
  int rounds = 0;
};

void AddValidationFlags(const FlagGroup& group, ValidationFlags& flags);
absl::Status SetValidation(const ValidationFlags& flags, v1::ValidationSpec& validation);

}  // namespace hexforge
