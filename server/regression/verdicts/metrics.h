// The one table of what a cell measures, with the gate and the tolerance of each metric.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "hexforge/v1/batch.pb.h"

namespace hexforge {

struct Metric {
  enum class Unit { kCount, kDecibels, kBytes, kPercent, kShare, kMilliseconds, kPerSecond, kCycles };
  // What a cell must do to have it.
  enum class Source { kBinary, kEstimate, kValidation, kProfile, kGeneration };

  bool higher_is_better() const { return absl::string_view(gate).substr(0, 4) == "min_"; }
  bool needs_hardware() const {
    return source == Source::kProfile || unit == Unit::kMilliseconds || unit == Unit::kPerSecond;
  }
  // Its tolerance is a percentage of the baseline's value.
  bool is_relative() const { return unit == Unit::kBytes || unit == Unit::kMilliseconds || unit == Unit::kCycles; }
  bool needs_a_run() const { return source != Source::kBinary && source != Source::kEstimate; }

  std::optional<double> Of(const v1::Measurements& measurements) const;
  // "31.2 dB", "11.3 MiB".
  std::string Format(double value) const;

  // Its field in Measurements.
  const char* name;
  // In a sentence.
  const char* title;
  Unit unit;
  Source source;
  // Its key under `gates`, which starts with `min_` or `max_`.
  const char* gate;
  // Its key under `tolerances`, or null if it is not compared with a baseline.
  const char* tolerance = nullptr;
  double default_tolerance = 0;
};

inline constexpr char kSqnr[] = "sqnr_db";
inline constexpr char kAgreement[] = "agreement";
inline constexpr char kCosine[] = "cosine";
inline constexpr char kAccuracyDrop[] = "accuracy_drop";
inline constexpr char kPerplexityIncrease[] = "perplexity_increase";
inline constexpr char kLatency[] = "latency_ms";
inline constexpr char kTokenAgreement[] = "token_agreement";

absl::Span<const Metric> CellMetrics();
// `name` is one of the table's.
const Metric& MetricNamed(absl::string_view name);

}  // namespace hexforge
