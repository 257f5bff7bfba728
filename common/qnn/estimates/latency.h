// From the cycles that the compiler predicts to milliseconds on a SoC. The fits are in fits.toml.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "hexforge/v1/report.pb.h"

namespace hexforge {

// The compiler predicts for only a few SoCs. This one is the closest to a phone's.
inline constexpr char kPredictedSoc[] = "QCS9100";

// What follows a binary's name in that of the file with its estimate.
inline constexpr char kCostsEnding[] = ".costs.json";

// A model that a lab has measured on the SoC.
struct MeasuredModel {
  v1::Estimate estimate;
  double ms = 0;
};

// Sets the milliseconds and the basis of each graph's estimate that has cycles, or says why it cannot. Of models in
// `lab` with equal cycles, the first counts.
void AddMilliseconds(const std::string& soc, const std::vector<MeasuredModel>& lab, v1::Estimate& estimate);

// Of all its graphs. Empty unless each has them.
std::optional<int64_t> TotalCycles(const v1::Estimate& estimate);

}  // namespace hexforge
