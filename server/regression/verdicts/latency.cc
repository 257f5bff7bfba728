#include "server/regression/verdicts/latency.h"

#include <algorithm>
#include <cmath>

#include "common/qnn/accuracy/intervals.h"

namespace hexforge {
namespace {

constexpr double kLevel = 0.05;

struct LogMean {
  explicit LogMean(absl::Span<const double> runs) : count(static_cast<double>(runs.size())) {
    for (const double run : runs) value += std::log(run) / count;
    for (const double run : runs) variance += std::pow(std::log(run) - value, 2) / (count - 1) / count;
    // A coarse clock can make every run equal.
    variance = std::max(variance, 1e-12);
  }

  double count;
  double value = 0;
  // Of the mean itself.
  double variance = 0;
};

}  // namespace

v1::Verdict JudgeLatency(absl::Span<const double> before, absl::Span<const double> after, double tolerance_percent,
                         int cells) {
  if (before.size() < kLeastRuns || after.size() < kLeastRuns) return v1::VERDICT_TOO_LITTLE_DATA;
  const LogMean old_mean(before);
  const LogMean new_mean(after);
  const double change = new_mean.value - old_mean.value;
  const double variance = old_mean.variance + new_mean.variance;
  const auto share = [&](const LogMean& mean) { return std::pow(mean.variance / variance, 2) / (mean.count - 1); };
  const int degrees = std::max(1, static_cast<int>(1 / (share(old_mean) + share(new_mean))));
  const auto chance = [&](double distance) { return StudentTail(distance / std::sqrt(variance), degrees); };

  if (std::abs(change) > std::log1p(tolerance_percent / 100) && chance(std::abs(change)) < kLevel / cells) {
    return change > 0 ? v1::VERDICT_WORSE : v1::VERDICT_BETTER;
  }
  const double large = std::log1p(std::max(2 * tolerance_percent, 10.0) / 100);
  return chance(large - change) < kLevel ? v1::VERDICT_SAME : v1::VERDICT_TOO_LITTLE_DATA;
}

}  // namespace hexforge
