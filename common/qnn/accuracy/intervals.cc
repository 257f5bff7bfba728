#include "common/qnn/accuracy/intervals.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace hexforge {
namespace {

constexpr double kTail = 0.025;
// Of a normal distribution, with that tail.
constexpr double kDeviations = 1.959964;

v1::Interval Around(double middle, double reach, int64_t count) {
  v1::Interval interval;
  interval.set_low(middle - reach);
  interval.set_high(middle + reach);
  interval.set_count(count);
  return interval;
}

double StudentDeviations(int64_t degrees) {
  constexpr int64_t kAsGoodAsNormal = 1000;
  double low = kDeviations;
  double high = 13;
  while (high - low > 1e-6) {
    const double middle = (low + high) / 2;
    (StudentTail(middle, static_cast<int>(std::min(degrees, kAsGoodAsNormal))) > kTail ? low : high) = middle;
  }
  return high;
}

}  // namespace

v1::Interval ShareInterval(double share, int64_t count) {
  const double weight = kDeviations * kDeviations / static_cast<double>(count);
  const double reach = std::sqrt(weight * share * (1 - share) + weight * weight / 4) / (1 + weight);
  v1::Interval interval = Around((share + weight / 2) / (1 + weight), reach, count);
  interval.set_low(std::clamp(interval.low(), 0.0, share));
  interval.set_high(std::clamp(interval.high(), share, 1.0));
  return interval;
}

v1::Interval DropInterval(int64_t lost, int64_t gained, int64_t count) {
  const auto all = static_cast<double>(count + 2);
  const auto net = static_cast<double>(lost - gained);
  const double deviation = std::sqrt(static_cast<double>(lost + gained + 1) - net * net / all) / all;
  return Around(100 * net / all, 100 * kDeviations * deviation, count);
}

v1::Interval MeanInterval(double mean, double squared_distances, int64_t count) {
  const double deviation = std::sqrt(squared_distances / static_cast<double>(count * (count - 1)));
  return Around(mean, StudentDeviations(count - 1) * deviation, count);
}

// For whole degrees of freedom, the distribution is a finite series in the cosine of this angle.
double StudentTail(double t, int degrees) {
  const double angle = std::atan(t / std::sqrt(degrees));
  const double cosine = std::cos(angle);
  const bool odd = degrees % 2 == 1;
  double series = 0;
  double term = odd ? cosine : 1;
  for (int power = odd ? 1 : 0; power <= degrees - 2; power += 2) {
    series += term;
    term *= cosine * cosine * (power + 1) / (power + 2);
  }
  series *= std::sin(angle);
  return (1 - (odd ? (angle + series) * 2 / std::numbers::pi : series)) / 2;
}

}  // namespace hexforge
