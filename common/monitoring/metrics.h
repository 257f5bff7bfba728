// Numbers for Prometheus. docs/monitoring.md lists them.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "absl/time/time.h"
#include "absl/types/span.h"

namespace hexforge {

using MetricLabels = std::map<std::string, std::string>;

struct Counter {
  const char* name;
  const char* help;
};

struct Gauge {
  const char* name;
  const char* help;
};

struct Histogram {
  const char* name;
  const char* help;
  // The buckets' upper bounds.
  absl::Span<const double> seconds;
};

inline constexpr double kCallSeconds[] = {0.001, 0.005, 0.025, 0.1, 0.25, 1, 5, 30};
inline constexpr double kWorkSeconds[] = {0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200};

// So that no input can make a metric grow without bound, further sets of labels share a series whose labels are all
// "other".
inline constexpr size_t kMaxSeriesOfAMetric = 2000;

// A series appears when it is first touched. Thread-safe.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  // Adding 0 at the start lets Prometheus see the first event as an increase.
  void Add(const Counter& counter, const MetricLabels& labels = {}, double amount = 1);
  void Add(const Gauge& gauge, const MetricLabels& labels, double amount);
  void Set(const Gauge& gauge, const MetricLabels& labels, double value);
  void Observe(const Histogram& histogram, const MetricLabels& labels, absl::Duration duration);

  // In Prometheus's text format.
  std::string Render() const;

 private:
  class Families;
  const std::unique_ptr<Families> families_;
};

// Counts events for as long as the program runs. A state that can vanish, such as a device's, does not belong here: put
// it in a new Metrics for each scrape.
Metrics& ProcessMetrics();

inline constexpr char kMetricsContentType[] = "text/plain; version=0.0.4; charset=utf-8";
// The answer to a scrape: `state`, the process's metrics, and its version, memory and processor time.
std::string RenderScrape(Metrics& state);

}  // namespace hexforge
