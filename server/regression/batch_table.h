// Stored batches, with their entries and cells.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hexforge/v1/batch_service.pb.h"
#include "server/regression/batch_records.pb.h"
#include "server/store/database.h"
#include "server/store/paging.h"

namespace hexforge {

// A batch with all that belongs to it.
struct WholeBatch {
  records::Batch batch;
  std::vector<records::Entry> entries;
  std::vector<records::Cell> cells;
};

enum class CellStage { kEnded = 0, kNeedsJob = 1, kHasJob = 2 };
CellStage StageOf(const records::Cell& cell);
// Its own job, or the one that confirms a slowdown.
const std::string& CurrentJob(const records::Cell& cell);

// Notified when the batch changes.
std::string BatchTopic(const std::string& id);
// What holds its pins.
std::string BatchHolder(const std::string& id);

// Call SaveBatch afterwards.
void InsertBatch(Transaction& tx, const WholeBatch& whole, const std::string& request_id);
// Also raises its version, and renews its summary.
void SaveBatch(Transaction& tx, records::Batch& batch);
// For an id that a client gave: NOT_FOUND unless the project has it.
absl::StatusOr<records::Batch> FindBatch(Transaction& tx, const std::string& project, const std::string& id);
std::optional<records::Batch> FindBatchByRequest(Transaction& tx, const std::string& project,
                                                 const std::string& request_id);
void FreeBatchRequestId(Transaction& tx, const std::string& id);
// Oldest first.
std::vector<std::string> LiveBatches(Transaction& tx);
std::vector<records::Batch> OverdueBatches(Transaction& tx);
// These are for ids and places that the database gave.
records::Batch LoadBatch(Transaction& tx, const std::string& id);
records::Entry LoadEntry(Transaction& tx, const std::string& batch_id, int place);
records::Cell LoadCell(Transaction& tx, const std::string& batch_id, int place);

// Also corrects the batch's counts. `old` is the cell as it was loaded. Call SaveBatch afterwards.
void SaveCell(Transaction& tx, records::Batch& batch, const v1::Cell& old, const records::Cell& cell);
// Makes every cell that never had a job unmeasured. Call SaveBatch afterwards.
void EndWaitingCells(Transaction& tx, records::Batch& batch);

// In order.
std::vector<records::Entry> AllEntries(Transaction& tx, const std::string& batch_id);
std::vector<records::Cell> AllCells(Transaction& tx, const std::string& batch_id);
std::vector<records::Cell> RunningCells(Transaction& tx, const std::string& batch_id);
// The first places of a track whose cells need a job.
std::vector<int> PlacesNeedingJobs(Transaction& tx, const std::string& batch_id, int track, int limit);

struct CellWithJob {
  int place = 0;
  int track = 0;
  std::string job_id;
  // Unspecified if the job has been deleted.
  v1::State state{};
};
// Jobs that have ended come first, then those that have begun, and of each the oldest.
std::vector<CellWithJob> CellsWithJobs(Transaction& tx, const std::string& batch_id);

// BatchService says what these listings promise. `named` has a model, a SoC and a precision.
v1::ListBatchesResponse ListBatchPage(Transaction& tx, const std::string& project, const std::string& suite, Page page);
v1::ListCellsResponse ListCellPage(Transaction& tx, const std::string& batch_id, const v1::ListCellsRequest& request,
                                   Page page);
v1::ListCellHistoryResponse ListHistoryPage(Transaction& tx, const std::string& project, const std::string& suite,
                                            const v1::Cell& named, Page page);

}  // namespace hexforge
