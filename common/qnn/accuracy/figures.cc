#include "common/qnn/accuracy/figures.h"

#include "absl/strings/str_format.h"
#include "common/qnn/accuracy/gates.h"

namespace hexforge {
namespace {

std::string Span(const v1::Interval& interval, double factor, int digits, absl::string_view counted = "") {
  if (interval.count() == 0) return "";
  return absl::StrFormat(" (%.*f to %.*f on %d%s)", digits, factor * interval.low(), digits, factor * interval.high(),
                         interval.count(), counted);
}

}  // namespace

std::string AgreementText(const v1::OutputAccuracy& output) {
  return absl::StrFormat("%.1f%%%s", 100 * AgreementOf(output).value_or(0), Span(output.agreement_interval(), 100, 1));
}

std::string CosineText(const v1::OutputAccuracy& output) {
  return absl::StrFormat("%.5f%s", output.has_mean_cosine() ? output.mean_cosine() : output.cosine(),
                         Span(output.cosine_interval(), 1, 5));
}

std::string AccuracyText(const v1::LabelAccuracy& accuracy) {
  return absl::StrFormat("%.1f%% in float and %.1f%% here, a drop of %.1f points%s", accuracy.float_percent(),
                         accuracy.percent(), DropOf(accuracy), Span(accuracy.drop_interval(), 1, 1));
}

std::string PerplexityText(const v1::Perplexity& perplexity) {
  return absl::StrFormat("%.2f in float and %.2f here, %+.1f%%%s", perplexity.float_perplexity(),
                         perplexity.perplexity(), perplexity.increase_percent(),
                         Span(perplexity.interval(), 1, 1, " tokens"));
}

}  // namespace hexforge
