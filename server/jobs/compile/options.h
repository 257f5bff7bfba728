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

bool AsksToCalibrate(const v1::Graph& graph);

// One problem for each graph that has nothing to be calibrated on.
std::vector<v1::Diagnosis> CheckCalibration(const records::Job& job, const std::string& precision);

// For one binary that serves `socs`. What one of them lacks is turned off with a notice where that changes no output,
// and is a problem otherwise.
SettledOptions SettleForSocs(const v1::CompileOptions& options, const std::vector<v1::Soc>& socs);

}  // namespace hexforge
