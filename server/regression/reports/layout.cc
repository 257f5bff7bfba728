#include "server/regression/reports/layout.h"

#include <map>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/text/enum_words.h"
#include "common/text/printable.h"
#include "server/regression/verdicts/metrics.h"
#include "server/regression/verdicts/tally.h"

namespace hexforge {
namespace {

constexpr size_t kMostNotes = 20;

int Rank(const v1::Cell& cell) {
  if (cell.verdict() == v1::VERDICT_NEWLY_FAILING || cell.verdict() == v1::VERDICT_WORSE) return 0;
  if (Effect(cell) == v1::OUTCOME_FAILED) return 1;
  if (Effect(cell) == v1::OUTCOME_UNMEASURED) return cell.job_id().empty() ? 4 : 2;
  if (IsUneventful(cell)) return 6;
  return cell.outcome() == v1::OUTCOME_PASSED ? 3 : 5;
}

}  // namespace

std::vector<Column> ColumnsFor(const v1::BatchReport& report) {
  std::vector<Column> columns = {
      {"model", &v1::Cell::model, true}, {"SoC", &v1::Cell::soc, true}, {"precision", &v1::Cell::precision, true}};
  if (HasSeveralToolchains(report)) columns.push_back({"toolchain", &v1::Cell::toolchain, true});
  columns.push_back({"outcome", [](const v1::Cell& cell) { return Word(cell.outcome()); }});
  if (!report.batch().options().baseline().empty()) {
    columns.push_back({"verdict", [](const v1::Cell& cell) { return VerdictWords(cell.verdict()); }});
  }
  for (const Metric& metric : CellMetrics()) {
    const auto text = [&metric](const v1::Cell& cell) {
      const std::optional<double> value = metric.Of(cell.measurements());
      return value ? metric.Format(*value) : "";
    };
    const auto tells = [&](const v1::Cell& cell) {
      const std::optional<double> value = metric.Of(cell.measurements());
      return value && (metric.unit != Metric::Unit::kCount || *value != 1);
    };
    if (absl::c_any_of(report.cells(), tells)) columns.push_back({metric.title, text});
  }
  return columns;
}

bool IsUneventful(const v1::Cell& cell) {
  return cell.outcome() == v1::OUTCOME_PASSED &&
         (cell.verdict() == v1::VERDICT_UNSPECIFIED || cell.verdict() == v1::VERDICT_SAME);
}

std::vector<const v1::Cell*> MostUrgentFirst(const v1::BatchReport& report) {
  std::vector<const v1::Cell*> cells(report.cells().pointer_begin(), report.cells().pointer_end());
  absl::c_sort(cells, [](const v1::Cell* a, const v1::Cell* b) {
    return std::pair(Rank(*a), a->index()) < std::pair(Rank(*b), b->index());
  });
  return cells;
}

bool HasSeveralToolchains(const v1::BatchReport& report) {
  return absl::c_any_of(report.cells(),
                        [&](const v1::Cell& cell) { return cell.toolchain() != report.cells(0).toolchain(); });
}

std::string StateWords(const v1::Batch& batch) {
  if (batch.timed_out()) return "timed out";
  if (batch.state() == v1::STATE_CANCELLED || batch.outcome() == v1::OUTCOME_UNSPECIFIED) return Word(batch.state());
  return batch.outcome() == v1::OUTCOME_UNMEASURED ? "incomplete" : Word(batch.outcome());
}

std::string VerdictWords(v1::Verdict verdict) { return absl::StrReplaceAll(Word(verdict), {{"_", " "}}); }

std::vector<std::string> NotesOf(const v1::BatchReport& report) {
  std::vector<std::string> notes;
  for (const v1::Notice& notice : report.batch().notices()) notes.push_back(notice.text());
  int emulated = 0;
  std::map<std::string, std::vector<const v1::Cell*>> cells_by_text;
  for (const v1::Cell& cell : report.cells()) {
    if (cell.measurements().emulated()) ++emulated;
    for (const v1::Notice& notice : cell.notices()) cells_by_text[notice.text()].push_back(&cell);
  }
  if (emulated > 0) notes.push_back(Cells(emulated) + " ran on the emulator, which gives no latency.");
  for (const auto& [text, cells] : cells_by_text) {
    if (notes.size() == kMostNotes) {
      notes.emplace_back("The report in JSON has more notes.");
      break;
    }
    notes.push_back(absl::StrCat(cells.size() == 1 ? CellName(*cells[0]) : Cells(std::ssize(cells)), ": ", text));
  }
  return notes;
}

std::vector<std::string> ToolchainChanges(const v1::BatchReport& report) {
  constexpr size_t kMostLines = 30;
  v1::BatchReport compared;
  *compared.mutable_cells() = report.across_toolchains();
  std::vector<std::string> lines;
  for (const v1::Cell* cell : MostUrgentFirst(compared)) {
    if (lines.size() == kMostLines) {
      lines.push_back(absl::StrCat("and ", compared.cells_size() - kMostLines, " more; --json has all"));
      break;
    }
    lines.push_back(Printable(absl::StrCat(CellName(*cell), "/", cell->toolchain(), ": ", VerdictWords(cell->verdict()),
                                           ". ", cell->summary()),
                              600));
  }
  return lines;
}

}  // namespace hexforge
