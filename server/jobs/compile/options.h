// Holding a job's options against its models, its toolchain and its SoCs.
#pragma once

#include <vector>

#include "common/ids/ids.h"
#include "hexforge/v1/soc.pb.h"
#include "hexforge/v1/toolchain.pb.h"
#include "server/store/records.pb.h"

namespace hexforge {

inline constexpr char kFp16[] = "fp16";
inline constexpr char kPrequantized[] = "prequantized";
inline constexpr char kAuto[] = "auto";

inline bool IsAuto(const v1::CompileSpec& spec) { return spec.options().precision() == kAuto; }
// It tries several precisions.
inline bool Searches(const v1::CompileSpec& spec) { return spec.has_tune() || IsAuto(spec); }
// Its models have quantize nodes, or come with their encodings.
bool IsPrequantized(const records::Job& job);

struct SettledOptions {
  // With every default filled in, so that two ways to ask for one thing have one key.
  v1::CompileOptions options;
  std::vector<v1::Diagnosis> problems;
  Notices notices;

  bool quantizes() const { return options.precision() != kFp16 && options.precision() != kPrequantized; }
};

// For a job whose files are all models. The default of weight sharing is left to `SettleForSocs`.
SettledOptions SettleForToolchain(const records::Job& job, const v1::CompileOptions& asked,
                                  const v1::Toolchain& toolchain);

// Every HTP has those that the catalogue does not list.
bool HasPrecision(const v1::Soc& soc, const std::string& precision);

bool AsksToCalibrate(const v1::Graph& graph);

// One problem for each graph that has nothing to be calibrated on.
std::vector<v1::Diagnosis> CheckCalibration(const records::Job& job, const std::string& precision);

// For one binary that serves `socs`. What one of them lacks is turned off with a notice where that changes no output,
// and is a problem otherwise.
SettledOptions SettleForSocs(const v1::CompileOptions& options, const std::vector<v1::Soc>& socs);

}  // namespace hexforge
