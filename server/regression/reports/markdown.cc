#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/text/printable.h"
#include "server/regression/reports/layout.h"
#include "server/regression/reports/reports.h"
#include "server/regression/verdicts/tally.h"

namespace hexforge {
namespace {

// GitHub takes 65,536 characters. This leaves room for the last row and what closes its table.
constexpr size_t kMostBytes = 58'000;

// Backslashes would not do: `@name`, `#12` and addresses become mentions and links anywhere but in code.
std::string Code(const std::string& foreign) {
  const std::string text = Printable(foreign, 500);
  if (text.empty()) return "";
  std::string fence = "`";
  while (absl::StrContains(text, fence)) fence += '`';
  const char* space = fence.size() > 1 ? " " : "";
  return absl::StrCat(fence, space, text, space, fence);
}

bool IsPlainUrl(const std::string& text) {
  return (text.starts_with("https://") || text.starts_with("http://")) &&
         absl::c_all_of(text, [](char c) { return absl::ascii_isalnum(c) || absl::StrContains("-._~:/?#=&%+", c); });
}

std::string Provenance(const v1::Batch& batch) {
  std::string text = "Batch " + Code(batch.id());
  if (!batch.options().baseline().empty()) absl::StrAppend(&text, ", baseline ", Code(batch.options().baseline()));
  const auto& labels = batch.options().labels();
  for (const char* key : {"commit", "branch"}) {
    if (labels.contains(key)) absl::StrAppend(&text, ", ", key, " ", Code(labels.at(key)));
  }
  if (labels.contains("ci_url")) {
    const std::string& url = labels.at("ci_url");
    absl::StrAppend(&text, ", ", IsPlainUrl(url) ? absl::StrCat("[CI run](", url, ")") : Code(url));
  }
  return text + ".\n";
}

void AddTable(const std::vector<Column>& columns, const std::vector<const v1::Cell*>& cells, std::string& text) {
  if (cells.empty()) return;
  text += "\n|";
  for (const Column& column : columns) absl::StrAppend(&text, " ", column.heading, " |");
  text += "\n|";
  for (size_t i = 0; i < columns.size(); ++i) text += "---|";
  text += "\n";
  int64_t left = std::ssize(cells);
  for (const v1::Cell* cell : cells) {
    if (text.size() > kMostBytes) break;
    --left;
    text += "|";
    for (const Column& column : columns) {
      const std::string shown = column.foreign ? Code(column.text(*cell)) : column.text(*cell);
      absl::StrAppend(&text, " ", absl::StrReplaceAll(shown, {{"|", "\\|"}}), " |");
    }
    text += "\n";
  }
  if (left > 0) absl::StrAppend(&text, "\nThere is no room here for ", left, " more.\n");
}

}  // namespace

std::string MarkdownReport(const v1::BatchReport& report) {
  const v1::Batch& batch = report.batch();
  std::string text = absl::StrCat("### Hexforge: ", Code(batch.suite()), " ", StateWords(batch), "\n\n**",
                                  Summarize(batch.counts(), "the baseline"), "**\n\n", Provenance(batch));
  const std::vector<std::string> notes = NotesOf(report);
  if (!notes.empty()) text += "\n";
  for (const std::string& note : notes) absl::StrAppend(&text, "- ", Code(note), "\n");
  if (!report.across_toolchains().empty()) text += "\nAcross toolchains:\n\n";
  for (const std::string& change : ToolchainChanges(report)) absl::StrAppend(&text, "- ", Code(change), "\n");

  std::vector<const v1::Cell*> eventful;
  std::vector<const v1::Cell*> others;
  for (const v1::Cell* cell : MostUrgentFirst(report)) (IsUneventful(*cell) ? others : eventful).push_back(cell);
  const std::vector<Column> columns = ColumnsFor(report);
  std::vector<Column> with_reason = columns;
  with_reason.push_back({"why", &v1::Cell::summary, true});
  AddTable(with_reason, eventful, text);
  if (others.empty()) return text;
  absl::StrAppend(&text, "\n<details><summary>", Cells(std::ssize(others)), " passed",
                  batch.options().baseline().empty() ? "" : " unchanged", "</summary>\n");
  AddTable(columns, others, text);
  return text + "\n</details>\n";
}

}  // namespace hexforge
