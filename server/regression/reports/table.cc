#include "common/text/table.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text/printable.h"
#include "server/regression/reports/layout.h"
#include "server/regression/reports/reports.h"
#include "server/regression/verdicts/tally.h"

namespace hexforge {
namespace {

constexpr size_t kMostRows = 1000;
constexpr int kMostExplained = 50;

std::string Line(const std::string& text) { return Printable(text, 4000) + "\n"; }

std::string Grid(const v1::BatchReport& report, std::vector<const v1::Cell*> cells) {
  if (cells.size() > kMostRows) {
    cells.resize(kMostRows);
  } else {
    cells.assign(report.cells().pointer_begin(), report.cells().pointer_end());
  }
  Rows rows(cells.size() + 1);
  for (const Column& column : ColumnsFor(report)) {
    rows[0].push_back(absl::AsciiStrToUpper(column.heading));
    for (size_t i = 0; i < cells.size(); ++i) rows[i + 1].push_back(column.text(*cells[i]));
  }
  const int64_t left_out = report.cells_size() - std::ssize(cells);
  return FormatTable(rows) + (left_out > 0 ? absl::StrCat("and ", left_out, " more; --json has all\n") : "");
}

std::string Explanations(const v1::BatchReport& report, const std::vector<const v1::Cell*>& cells) {
  const bool several_toolchains = HasSeveralToolchains(report);
  std::string text;
  int count = 0;
  for (const v1::Cell* cell : cells) {
    if (cell->summary().empty() || ++count > kMostExplained) continue;
    text +=
        Line(absl::StrCat(CellName(*cell), several_toolchains ? "/" + cell->toolchain() : "", ": ", cell->summary()));
    if (!cell->diagnosis().fix().empty()) text += Line("  fix: " + cell->diagnosis().fix());
    if (cell->has_diagnosis()) text += Line("  see: hexforge job " + cell->job_id());
  }
  if (count > kMostExplained) absl::StrAppend(&text, "and ", count - kMostExplained, " more; --json has all\n");
  return text.empty() ? text : "\n" + text;
}

}  // namespace

std::string TableReport(const v1::BatchReport& report) {
  const v1::Batch& batch = report.batch();
  const std::vector<const v1::Cell*> cells = MostUrgentFirst(report);
  std::string text = Grid(report, cells) + Explanations(report, cells) + "\n";
  for (const std::string& change : ToolchainChanges(report)) text += Line("across toolchains: " + change);
  for (const std::string& note : NotesOf(report)) text += Line("note: " + note);
  if (!batch.waiting_reason().empty()) text += Line("waiting: " + batch.waiting_reason());
  return text + Line(absl::StrCat("batch ", batch.id(), " (", batch.suite(), ") ", StateWords(batch), ". ",
                                  batch.summary(), "; ", batch.counts().cache_hits(), " from the cache"));
}

std::string PlanTable(const std::vector<v1::PlannedCell>& cells) {
  Rows rows = {{"MODEL", "SOC", "PRECISION", "TOOLCHAIN", "BINARY", "WOULD RUN"}};
  int cached = 0;
  int problems = 0;
  for (const v1::PlannedCell& cell : cells) {
    const bool sound = cell.problem().empty();
    if (cell.cached()) ++cached;
    if (!sound) ++problems;
    const char* binary = cell.cached() ? "cached" : "to compile";
    rows.push_back({cell.model(), cell.soc(), cell.precision(), cell.toolchain(), sound ? binary : "problem",
                    sound ? absl::StrJoin(cell.steps(), ", ") : cell.problem()});
  }
  return absl::StrCat(FormatTable(rows), "\n", Cells(std::ssize(cells)), ": ", cached, " cached, ",
                      std::ssize(cells) - cached - problems, " to compile",
                      problems > 0 ? absl::StrCat(", ", problems, " with a problem") : "", ". Nothing was started.\n");
}

}  // namespace hexforge
