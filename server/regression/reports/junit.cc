// Keeps to what both Ant's schema and that of Jenkins allow.

#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "common/text/enum_words.h"
#include "common/text/printable.h"
#include "common/text/units.h"
#include "server/regression/reports/layout.h"
#include "server/regression/reports/reports.h"
#include "server/regression/verdicts/metrics.h"
#include "server/regression/verdicts/tally.h"

namespace hexforge {
namespace {

// For an attribute or for content. XML has no way at all to write U+FFFE and U+FFFF.
std::string Escaped(const std::string& text) {
  return absl::StrReplaceAll(Printable(text, 4000), {{"&", "&amp;"},
                                                     {"<", "&lt;"},
                                                     {">", "&gt;"},
                                                     {"\"", "&quot;"},
                                                     {"\xEF\xBF\xBE", "\uFFFD"},
                                                     {"\xEF\xBF\xBF", "\uFFFD"}});
}

double Seconds(const google::protobuf::Timestamp& start, const google::protobuf::Timestamp& end) {
  return start.seconds() == 0 ? 0 : std::max(0.0, absl::ToDoubleSeconds(FromProto(end) - FromProto(start)));
}

std::string Details(const v1::Cell& cell) {
  std::string text = Escaped(cell.summary()) + "\n";
  if (!cell.diagnosis().fix().empty()) absl::StrAppend(&text, "fix: ", Escaped(cell.diagnosis().fix()), "\n");
  for (const Metric& metric : CellMetrics()) {
    if (const auto value = metric.Of(cell.measurements())) {
      absl::StrAppend(&text, metric.title, ": ", metric.Format(*value), "\n");
    }
  }
  if (!cell.job_id().empty()) absl::StrAppend(&text, "see: hexforge job ", cell.job_id(), "\n");
  return text;
}

std::string FailureType(const v1::Cell& cell) {
  if (cell.has_diagnosis()) return cell.diagnosis().cause();
  return cell.outcome() == v1::OUTCOME_PASSED ? Word(cell.verdict()) : Word(cell.outcome());
}

// CI servers follow a test by its name, so that has the toolchain only where it must.
std::string TestCase(const v1::Batch& batch, const v1::Cell& cell, bool name_toolchain) {
  const std::string start = absl::StrFormat(
      R"(    <testcase classname="%s" name="%s" time="%.3f")", Escaped(batch.suite() + "." + cell.model()),
      Escaped(absl::StrCat(cell.soc(), " ", cell.precision(), name_toolchain ? " " + cell.toolchain() : "")),
      Seconds(cell.start_time(), cell.end_time()));
  if (Effect(cell) == v1::OUTCOME_PASSED) return start + "/>\n";
  const char* element = Effect(cell) == v1::OUTCOME_FAILED ? "failure" : "error";
  const std::string message = cell.summary().empty() ? "It has not ended." : cell.summary();
  return absl::StrFormat("%s>\n      <%s type=\"%s\" message=\"%s\">%s</%s>\n    </testcase>\n", start, element,
                         Escaped(FailureType(cell)), Escaped(message), Details(cell), element);
}

std::string Properties(const v1::Batch& batch) {
  std::map<std::string, std::string> properties(batch.options().labels().begin(), batch.options().labels().end());
  properties["batch"] = batch.id();
  if (!batch.options().baseline().empty()) properties["baseline"] = batch.options().baseline();
  std::string text;
  for (const auto& [name, value] : properties) {
    absl::StrAppendFormat(&text, "      <property name=\"%s\" value=\"%s\"/>\n", Escaped(name), Escaped(value));
  }
  return absl::StrCat("    <properties>\n", text, "    </properties>\n");
}

}  // namespace

std::string JunitReport(const v1::BatchReport& report) {
  const v1::Batch& batch = report.batch();
  std::map<v1::Outcome, int> effects;
  for (const v1::Cell& cell : report.cells()) ++effects[Effect(cell)];
  std::string text = absl::StrFormat(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      R"(  <testsuite id="0" package="hexforge" hostname="localhost" name="%s" timestamp="%s" time="%.3f" )"
      "tests=\"%d\" failures=\"%d\" errors=\"%d\" skipped=\"0\">\n%s",
      Escaped(batch.suite()),
      absl::FormatTime("%Y-%m-%dT%H:%M:%S", FromProto(batch.create_time()), absl::UTCTimeZone()),
      Seconds(batch.create_time(), batch.end_time()), report.cells_size(), effects[v1::OUTCOME_FAILED],
      report.cells_size() - effects[v1::OUTCOME_FAILED] - effects[v1::OUTCOME_PASSED], Properties(batch));
  const bool several_toolchains = HasSeveralToolchains(report);
  for (const v1::Cell& cell : report.cells()) text += TestCase(batch, cell, several_toolchains);
  absl::StrAppend(&text, "    <system-out>", Escaped(batch.summary()), "\n");
  for (const std::string& note : NotesOf(report)) absl::StrAppend(&text, Escaped(note), "\n");
  return text + "</system-out>\n    <system-err/>\n  </testsuite>\n</testsuites>\n";
}

}  // namespace hexforge
