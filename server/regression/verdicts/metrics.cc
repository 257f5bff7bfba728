#include "server/regression/verdicts/metrics.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_format.h"
#include "common/text/units.h"

namespace hexforge {
namespace {

using enum Metric::Unit;
using enum Metric::Source;

constexpr Metric kMetrics[] = {
    {kSqnr, "SQNR", kDecibels, kValidation, "min_sqnr_db", "sqnr_db", 1},
    {kAgreement, "agreement", kShare, kValidation, "min_agreement", "agreement", 0.02},
    {kCosine, "cosine", kShare, kValidation, "min_cosine", "cosine", 0.001},
    {"accuracy_percent", "accuracy", kPercent, kValidation, "min_accuracy_percent", "accuracy_percent", 1},
    {kAccuracyDrop, "drop in accuracy", kPercent, kValidation, "max_accuracy_drop"},
    {"size_bytes", "size", kBytes, kBinary, "max_size", "size_percent", 2},
    {"delegated_percent", "delegation", kPercent, kBinary, "min_delegated_percent", "delegated_percent", 0.1},
    {"partitions", "partitions", kCount, kBinary, "max_partitions"},
    {"estimated_cycles", "estimate", kCycles, kEstimate, "max_estimated_cycles", "estimated_cycles_percent", 2},
    {kLatency, "latency", kMilliseconds, kProfile, "max_latency_ms", "latency_percent", 5},
    {"peak_memory_bytes", "memory", kBytes, kProfile, "max_memory", "memory_percent", 10},
    {kTokenAgreement, "token agreement", kShare, kGeneration, "min_token_agreement", "token_agreement", 0.05},
    {kPerplexityIncrease, "rise in perplexity", kPercent, kGeneration, "max_perplexity_increase", "perplexity_increase",
     2},
    {"tokens_per_second", "speed", kPerSecond, kGeneration, "min_tokens_per_second"},
    {"time_to_first_token_ms", "first token", kMilliseconds, kGeneration, "max_time_to_first_token_ms"},
};

}  // namespace

std::optional<double> Metric::Of(const v1::Measurements& measurements) const {
  const google::protobuf::FieldDescriptor* field = v1::Measurements::descriptor()->FindFieldByName(name);
  const google::protobuf::Reflection& fields = *v1::Measurements::GetReflection();
  if (!fields.HasField(measurements, field)) return std::nullopt;
  return fields.GetDouble(measurements, field);
}

std::string Metric::Format(double value) const {
  switch (unit) {
    case kDecibels:
      return absl::StrFormat("%.1f dB", value);
    case kBytes:
      return FormatBytes(static_cast<int64_t>(value));
    case kPercent:
      return absl::StrFormat("%.4g%%", value);
    case kMilliseconds:
      return absl::StrFormat("%.2f ms", value);
    case kPerSecond:
      return absl::StrFormat("%.1f tokens/s", value);
    case kCycles:
      return FormatCount(static_cast<int64_t>(value)) + " cycles";
    case kShare:
      return absl::StrFormat("%.4g", value);
    case kCount:
      break;
  }
  return absl::StrFormat("%g", value);
}

absl::Span<const Metric> CellMetrics() { return kMetrics; }

const Metric& MetricNamed(absl::string_view name) {
  return *absl::c_find_if(kMetrics, [&](const Metric& metric) { return metric.name == name; });
}

}  // namespace hexforge
