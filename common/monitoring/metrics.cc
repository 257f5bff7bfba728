#include "common/monitoring/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>
#include <unistd.h>

#include <ctime>
#include <fstream>
#include <mutex>

#include "common/os/installation.h"
#include "common/text/printable.h"

namespace hexforge {
namespace {

constexpr size_t kMaxLabelBytes = 128;

constexpr Gauge kBuild{"hexforge_build_info", "Always 1. Its label is the program's version."};
constexpr Gauge kMemory{"process_resident_memory_bytes", "The program's resident memory."};
constexpr Counter kProcessor{"process_cpu_seconds_total", "The program's processor time, without that of its steps."};

// The metrics of one type, by name.
template <typename Series>
class FamiliesOf {
 public:
  template <typename Builder, typename Metric, typename... Arguments>
  Series& Find(prometheus::Registry& registry, Builder build, const Metric& metric, MetricLabels labels,
               const Arguments&... arguments) {
    const std::lock_guard lock(mutex_);
    auto& [family, known] = families_[metric.name];
    if (family == nullptr) family = &build().Name(metric.name).Help(metric.help).Register(registry);
    if (known.size() >= kMaxSeriesOfAMetric && !known.contains(labels)) {
      for (auto& [name, value] : labels) value = "other";
    }
    Series*& series = known[labels];
    if (series == nullptr) {
      // One byte that is not UTF-8 would fail the whole scrape.
      for (auto& [name, value] : labels) value = Printable(value, kMaxLabelBytes);
      series = &family->Add(labels, arguments...);
    }
    return *series;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::pair<prometheus::Family<Series>*, std::map<MetricLabels, Series*>>> families_;
};

}  // namespace

class Metrics::Families {
 public:
  prometheus::Registry registry;
  FamiliesOf<prometheus::Counter> counters;
  FamiliesOf<prometheus::Gauge> gauges;
  FamiliesOf<prometheus::Histogram> histograms;
};

Metrics::Metrics() : families_(std::make_unique<Families>()) {}
Metrics::~Metrics() = default;

void Metrics::Add(const Counter& counter, const MetricLabels& labels, double amount) {
  families_->counters.Find(families_->registry, prometheus::BuildCounter, counter, labels).Increment(amount);
}

void Metrics::Add(const Gauge& gauge, const MetricLabels& labels, double amount) {
  prometheus::Gauge& series = families_->gauges.Find(families_->registry, prometheus::BuildGauge, gauge, labels);
  amount < 0 ? series.Decrement(-amount) : series.Increment(amount);
}

void Metrics::Set(const Gauge& gauge, const MetricLabels& labels, double value) {
  families_->gauges.Find(families_->registry, prometheus::BuildGauge, gauge, labels).Set(value);
}

void Metrics::Observe(const Histogram& histogram, const MetricLabels& labels, absl::Duration duration) {
  const prometheus::Histogram::BucketBoundaries bounds(histogram.seconds.begin(), histogram.seconds.end());
  families_->histograms.Find(families_->registry, prometheus::BuildHistogram, histogram, labels, bounds)
      .Observe(std::max(absl::ToDoubleSeconds(duration), 0.0));
}

std::string Metrics::Render() const { return prometheus::TextSerializer().Serialize(families_->registry.Collect()); }

Metrics& ProcessMetrics() {
  static auto* const metrics = new Metrics;
  return *metrics;
}

std::string RenderScrape(Metrics& state) {
  state.Set(kBuild, {{"version", Version()}}, 1);
  state.Add(kProcessor, {}, static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  if (double mapped = 0, resident = 0; std::ifstream("/proc/self/statm") >> mapped >> resident) {
    state.Set(kMemory, {}, resident * getpagesize());
  }
  return ProcessMetrics().Render() + state.Render();
}

}  // namespace hexforge
