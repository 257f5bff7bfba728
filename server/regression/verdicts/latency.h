// Telling a change in latency from noise. A run is one start of a binary, and its value the median of its inferences:
// inferences within a run share its clocks and its memory's layout, so they are not independent samples.
#pragma once

#include "absl/types/span.h"
#include "hexforge/v1/batch.pb.h"

namespace hexforge {

// With 3% noise between runs, this many catch a slowdown of 10% in a suite of 200 cells over 95% of the time.
inline constexpr int kDefaultRuns = 10;
inline constexpr int kLeastRuns = 3;

// By Welch's t-test on the logarithms of the runs:
//   WORSE, BETTER    the change is over the tolerance, and significant at 5% divided by `cells`;
//   SAME             otherwise, if a slowdown of twice the tolerance (10% at least) is ruled out with 95% confidence;
//   TOO_LITTLE_DATA  otherwise, or with fewer than kLeastRuns on either side.
v1::Verdict JudgeLatency(absl::Span<const double> before, absl::Span<const double> after, double tolerance_percent,
                         int cells);

}  // namespace hexforge
