#include "server/regression/batch_table.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/os/digest.h"
#include "common/text/printable.h"
#include "common/text/units.h"
#include "server/regression/verdicts/tally.h"
#include "server/scheduler/steps.h"

namespace hexforge {
namespace {

Value StageValue(const records::Cell& cell) { return Value::If(StageOf(cell) != CellStage::kEnded, StageOf(cell)); }

std::string HistoryKey(const std::string& project, const std::string& suite, const v1::Cell& cell) {
  Sha256 hash;
  const std::string model = absl::AsciiStrToLower(cell.model());
  for (const std::string& name : {project, suite, model, cell.soc(), cell.precision()}) hash.UpdateField(name);
  return hash.Finish();
}

// `condition` is SQL from `WHERE` on.
std::vector<records::Cell> SelectCells(Transaction& tx, const std::string& condition,
                                       const std::vector<Value>& arguments) {
  std::vector<records::Cell> cells;
  for (const Row& row : tx.Run("SELECT record, outcome, verdict FROM cells " + condition, arguments)) {
    v1::Cell& view = *cells.emplace_back(tx.Parse<records::Cell>(row[0])).mutable_view();
    if (view.outcome() == row[1].integer) continue;
    view.set_outcome(static_cast<v1::Outcome>(row[1].integer));
    view.set_verdict(static_cast<v1::Verdict>(row[2].integer));
    view.set_summary("The batch ended before it started.");
  }
  return cells;
}

}  // namespace

CellStage StageOf(const records::Cell& cell) {
  const v1::Outcome outcome = cell.view().outcome();
  if (outcome != v1::OUTCOME_WAITING && outcome != v1::OUTCOME_RUNNING) return CellStage::kEnded;
  return CurrentJob(cell).empty() ? CellStage::kNeedsJob : CellStage::kHasJob;
}

const std::string& CurrentJob(const records::Cell& cell) {
  return cell.outcome_of_job() == v1::OUTCOME_UNSPECIFIED ? cell.view().job_id() : cell.view().confirmation_job_id();
}

std::string BatchTopic(const std::string& id) { return "batch " + id; }
std::string BatchHolder(const std::string& id) { return "batch " + id; }

void InsertBatch(Transaction& tx, const WholeBatch& whole, const std::string& request_id) {
  const v1::Batch& view = whole.batch.view();
  tx.Run("INSERT INTO batches (id, project, suite, request_id, record) VALUES (?, ?, ?, ?, ?)",
         {view.id(), whole.batch.project(), view.suite(), Value::If(!request_id.empty(), request_id), whole.batch});
  std::vector<Row> entries;
  for (const records::Entry& entry : whole.entries) entries.push_back({view.id(), entries.size(), entry});
  InsertRows(tx, "batch_entries (batch_id, place, record)", entries);
  std::vector<Row> cells;
  for (const records::Cell& cell : whole.cells) {
    cells.push_back({view.id(), cells.size(), cell.track(), StageValue(cell), cell.view().outcome(),
                     cell.view().verdict(), 1, cell});
  }
  InsertRows(tx, "cells (batch_id, place, track, stage, outcome, verdict, version, record)", cells);
}

void SaveBatch(Transaction& tx, records::Batch& batch) {
  v1::Batch& view = *batch.mutable_view();
  view.set_version(view.version() + 1);
  view.set_summary(Summarize(view.counts(), view.options().baseline()));
  const bool live = IsLive(view.state());
  const absl::Time deadline = FromProto(view.create_time()) + FromProto(view.options().timeout());
  tx.Run("UPDATE batches SET live = ?, deadline = ?, record = ? WHERE id = ?",
         {Value::If(live, 1), Value::If(live && view.options().has_timeout(), deadline), batch, view.id()});
  tx.Notify(BatchTopic(view.id()));
}

absl::StatusOr<records::Batch> FindBatch(Transaction& tx, const std::string& project, const std::string& id) {
  const std::string plain = Printable(id, 80);
  auto batch = tx.Record<records::Batch>("SELECT record FROM batches WHERE id = ? AND project = ?", {plain, project});
  if (!batch) return absl::NotFoundError(absl::StrCat("there is no batch '", plain, "'"));
  return *std::move(batch);
}

std::optional<records::Batch> FindBatchByRequest(Transaction& tx, const std::string& project,
                                                 const std::string& request_id) {
  return tx.Record<records::Batch>("SELECT record FROM batches WHERE project = ? AND request_id = ?",
                                   {project, request_id});
}

void FreeBatchRequestId(Transaction& tx, const std::string& id) {
  tx.Run("UPDATE batches SET request_id = NULL WHERE id = ?", {id});
}

std::vector<std::string> LiveBatches(Transaction& tx) {
  return tx.Texts("SELECT id FROM batches WHERE live = 1 ORDER BY seq");
}

std::vector<records::Batch> OverdueBatches(Transaction& tx) {
  return tx.Records<records::Batch>("SELECT record FROM batches WHERE deadline <= ?", {tx.Now()});
}

records::Batch LoadBatch(Transaction& tx, const std::string& id) {
  return tx.Required<records::Batch>("the batch " + id, "SELECT record FROM batches WHERE id = ?", {id});
}

records::Entry LoadEntry(Transaction& tx, const std::string& batch_id, int place) {
  return tx.Required<records::Entry>("part of the batch " + batch_id,
                                     "SELECT record FROM batch_entries WHERE batch_id = ? AND place = ?",
                                     {batch_id, place});
}

records::Cell LoadCell(Transaction& tx, const std::string& batch_id, int place) {
  std::vector<records::Cell> cells = SelectCells(tx, "WHERE batch_id = ? AND place = ?", {batch_id, place});
  if (cells.empty()) tx.Fail(absl::DataLossError("the database lacks part of the batch " + batch_id));
  return cells.empty() ? records::Cell() : std::move(cells[0]);
}

void SaveCell(Transaction& tx, records::Batch& batch, const v1::Cell& old, const records::Cell& cell) {
  const v1::Cell& view = cell.view();
  Tally(old, -1, *batch.mutable_view()->mutable_counts());
  Tally(view, 1, *batch.mutable_view()->mutable_counts());
  const bool has_result = StageOf(cell) == CellStage::kEnded && (view.has_binary() || view.has_diagnosis());
  tx.Run(
      "UPDATE cells SET stage = ?, job_id = ?, outcome = ?, verdict = ?, version = ?, history = ?, record = ? "
      "WHERE batch_id = ? AND place = ?",
      {StageValue(cell), Value::If(StageOf(cell) == CellStage::kHasJob, CurrentJob(cell)), view.outcome(),
       view.verdict(), batch.view().version() + 1,
       Value::If(has_result, HistoryKey(batch.project(), batch.view().suite(), view)), cell, batch.view().id(),
       view.index()});
}

void EndWaitingCells(Transaction& tx, records::Batch& batch) {
  v1::CellCounts& counts = *batch.mutable_view()->mutable_counts();
  const int waiting = counts.waiting();
  v1::Cell cell;
  cell.set_outcome(v1::OUTCOME_WAITING);
  Tally(cell, -waiting, counts);
  cell.set_outcome(v1::OUTCOME_UNMEASURED);
  if (!batch.view().options().baseline().empty()) cell.set_verdict(v1::VERDICT_TOO_LITTLE_DATA);
  Tally(cell, waiting, counts);
  tx.Run("UPDATE cells SET stage = NULL, outcome = ?, verdict = ?, version = ? WHERE batch_id = ? AND stage = ?",
         {cell.outcome(), cell.verdict(), batch.view().version() + 1, batch.view().id(), CellStage::kNeedsJob});
}

std::vector<records::Entry> AllEntries(Transaction& tx, const std::string& batch_id) {
  return tx.Records<records::Entry>("SELECT record FROM batch_entries WHERE batch_id = ? ORDER BY place", {batch_id});
}

std::vector<records::Cell> AllCells(Transaction& tx, const std::string& batch_id) {
  return SelectCells(tx, "WHERE batch_id = ? ORDER BY place", {batch_id});
}

std::vector<records::Cell> RunningCells(Transaction& tx, const std::string& batch_id) {
  return SelectCells(tx, "WHERE batch_id = ? AND stage IS NOT NULL AND outcome = ?", {batch_id, v1::OUTCOME_RUNNING});
}

std::vector<int> PlacesNeedingJobs(Transaction& tx, const std::string& batch_id, int track, int limit) {
  std::vector<int> places;
  for (const Row& row :
       tx.Run("SELECT place FROM cells WHERE batch_id = ? AND stage = ? AND track = ? ORDER BY place LIMIT ?",
              {batch_id, CellStage::kNeedsJob, track, limit})) {
    places.push_back(static_cast<int>(row[0].integer));
  }
  return places;
}

std::vector<CellWithJob> CellsWithJobs(Transaction& tx, const std::string& batch_id) {
  std::vector<CellWithJob> cells;
  for (const Row& row :
       tx.Run("SELECT c.place, c.track, c.job_id, j.state FROM cells c LEFT JOIN jobs j ON j.id = c.job_id "
              "WHERE c.batch_id = ? AND c.stage = ? ORDER BY j.state DESC, j.seq",
              {batch_id, CellStage::kHasJob})) {
    cells.push_back({static_cast<int>(row[0].integer), static_cast<int>(row[1].integer), row[2].bytes,
                     static_cast<v1::State>(row[3].integer)});
  }
  return cells;
}

v1::ListBatchesResponse ListBatchPage(Transaction& tx, const std::string& project, const std::string& suite,
                                      Page page) {
  std::vector<Value> arguments = {project, page.cursor};
  if (!suite.empty()) arguments.emplace_back(Printable(suite));
  arguments.emplace_back(page.size + 1);
  const std::string sql = absl::StrCat("SELECT seq, record FROM batches WHERE project = ? AND seq <= ?",
                                       suite.empty() ? "" : " AND suite = ?", " ORDER BY seq DESC LIMIT ?");
  v1::ListBatchesResponse response;
  for (const Row& row : tx.Run(sql, arguments)) {
    if (!page.Take(row[1].bytes.size(), row[0].integer, response)) break;
    *response.add_batches() = tx.Parse<records::Batch>(row[1]).view();
  }
  return response;
}

v1::ListCellsResponse ListCellPage(Transaction& tx, const std::string& batch_id, const v1::ListCellsRequest& request,
                                   Page page) {
  std::string condition = "WHERE batch_id = ? AND place >= ? AND version > ?";
  std::vector<Value> arguments = {batch_id, page.cursor, request.after_version()};
  for (const auto& [column, value] :
       {std::pair<const char*, int>("outcome", request.outcome()), {"verdict", request.verdict()}}) {
    if (value == 0) continue;
    absl::StrAppend(&condition, " AND ", column, " = ?");
    arguments.emplace_back(value);
  }
  arguments.emplace_back(page.size + 1);
  v1::ListCellsResponse response;
  for (const records::Cell& cell : SelectCells(tx, condition + " ORDER BY place LIMIT ?", arguments)) {
    if (!page.Take(cell.view().ByteSizeLong(), cell.view().index(), response)) break;
    *response.add_cells() = cell.view();
  }
  return response;
}

v1::ListCellHistoryResponse ListHistoryPage(Transaction& tx, const std::string& project, const std::string& suite,
                                            const v1::Cell& named, Page page) {
  v1::ListCellHistoryResponse response;
  for (const Row& row : tx.Run("SELECT c.seq, c.record, b.record FROM cells c JOIN batches b ON b.id = c.batch_id "
                               "WHERE c.history = ? AND c.seq <= ? ORDER BY c.seq DESC LIMIT ?",
                               {HistoryKey(project, suite, named), page.cursor, page.size + 1})) {
    const v1::Batch batch = tx.Parse<records::Batch>(row[2]).view();
    v1::PastCell past;
    past.set_batch_id(batch.id());
    *past.mutable_labels() = batch.options().labels();
    *past.mutable_create_time() = batch.create_time();
    *past.mutable_cell() = tx.Parse<records::Cell>(row[1]).view();
    if (!page.Take(past.ByteSizeLong(), row[0].integer, response)) break;
    *response.add_entries() = std::move(past);
  }
  return response;
}

}  // namespace hexforge
