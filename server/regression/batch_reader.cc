#include "server/regression/batch_reader.h"

#include "absl/time/clock.h"
#include "common/os/status.h"
#include "common/text/json.h"
#include "server/jobs/job_table.h"
#include "server/jobs/kind/spec_checks.h"
#include "server/jobs/reader.h"
#include "server/regression/batch_table.h"
#include "server/regression/reports/reports.h"
#include "server/regression/verdicts/comparison.h"
#include "server/scheduler/steps.h"

namespace hexforge {
namespace {

// A change wakes a watch at once. The waiting reason is looked at this often.
constexpr absl::Duration kRefresh = absl::Milliseconds(500);
// A batch of cache hits changes far more often than anyone can read.
constexpr absl::Duration kLeastGap = absl::Milliseconds(100);
constexpr int kMostJobsAsked = 32;

std::string WaitingReason(Transaction& tx, const std::string& batch_id) {
  std::string reason;
  int asked = 0;
  // Jobs that have begun come first, as one of them is the likeliest to be at work.
  for (const CellWithJob& cell : CellsWithJobs(tx, batch_id)) {
    if (cell.state == v1::STATE_UNSPECIFIED || ++asked > kMostJobsAsked) continue;
    const v1::Job job = Snapshot(tx, LoadJob(tx, cell.job_id));
    if (job.waiting_reason().empty()) return "";
    if (reason.empty()) reason = job.waiting_reason();
  }
  return reason;
}

absl::StatusOr<v1::Batch> BatchNow(Transaction& tx, const std::string& project, const std::string& id) {
  HF_ASSIGN_OR_RETURN(records::Batch batch, FindBatch(tx, project, id));
  v1::Batch& view = *batch.mutable_view();
  if (IsLive(view.state())) view.set_waiting_reason(WaitingReason(tx, view.id()));
  return std::move(view);
}

}  // namespace

absl::StatusOr<v1::Batch> BatchReader::Get(const std::string& project, const std::string& id) {
  return database_.ReadFor([&](Transaction& tx) { return BatchNow(tx, project, id); });
}

absl::StatusOr<v1::ListBatchesResponse> BatchReader::List(const std::string& project,
                                                          const v1::ListBatchesRequest& request) {
  HF_ASSIGN_OR_RETURN(const Page page, Page::Of(request, INT64_MAX));
  return database_.ReadFor([&](Transaction& tx) { return ListBatchPage(tx, project, request.suite(), page); });
}

absl::Status BatchReader::Watch(const std::string& project, const std::string& id,
                                absl::FunctionRef<bool(const v1::Batch&)> send, absl::FunctionRef<bool()> abandoned) {
  Subscription changes = database_.Subscribe(BatchTopic(id));
  for (v1::Batch sent; !abandoned(); changes.Wait(kRefresh)) {
    HF_ASSIGN_OR_RETURN(v1::Batch batch, Get(project, id));
    if (batch.version() == sent.version() && batch.waiting_reason() == sent.waiting_reason()) continue;
    if (!send(batch)) break;
    if (!IsLive(batch.state())) return absl::OkStatus();
    sent = std::move(batch);
    absl::SleepFor(kLeastGap);
  }
  return absl::UnavailableError("the stream was cut");
}

absl::StatusOr<v1::ListCellsResponse> BatchReader::ListCells(const std::string& project,
                                                             const v1::ListCellsRequest& request) {
  HF_ASSIGN_OR_RETURN(const Page page, Page::Of(request, 0));
  return database_.ReadFor([&](Transaction& tx) -> absl::StatusOr<v1::ListCellsResponse> {
    HF_ASSIGN_OR_RETURN(const records::Batch batch, FindBatch(tx, project, request.batch_id()));
    return ListCellPage(tx, batch.view().id(), request, page);
  });
}

absl::StatusOr<v1::ListCellHistoryResponse> BatchReader::ListHistory(const std::string& project,
                                                                     const v1::ListCellHistoryRequest& request) {
  HF_ASSIGN_OR_RETURN(const Page page, Page::Of(request, INT64_MAX));
  HF_ASSIGN_OR_RETURN(const v1::Soc soc, socs_.Find(request.soc()));
  v1::Cell named;
  named.set_model(request.model());
  named.set_soc(soc.name());
  named.set_precision(CleanPrecision(request.precision()));
  return database_.ReadFor([&](Transaction& tx) { return ListHistoryPage(tx, project, request.suite(), named, page); });
}

absl::StatusOr<std::string> BatchReader::Render(const std::string& project, const v1::RenderReportRequest& request) {
  HF_RETURN_IF_ERROR(Require(v1::ReportFormat_IsValid(request.format()), "unknown report format ", request.format()));
  v1::BatchReport report;
  HF_RETURN_IF_ERROR(database_.Read([&](Transaction& tx) -> absl::Status {
    HF_ASSIGN_OR_RETURN(*report.mutable_batch(), BatchNow(tx, project, request.batch_id()));
    std::vector<records::Cell> cells = AllCells(tx, report.batch().id());
    const auto is_of_another = [&](const records::Cell& cell) {
      return cell.view().toolchain() != cells[0].view().toolchain();
    };
    if (std::ranges::any_of(cells, is_of_another)) {
      const std::vector<v1::Cell> compared = CompareToolchains(AllEntries(tx, report.batch().id()), cells);
      report.mutable_across_toolchains()->Add(compared.begin(), compared.end());
    }
    for (records::Cell& cell : cells) *report.add_cells() = std::move(*cell.mutable_view());
    return absl::OkStatus();
  }));
  switch (request.format()) {
    case v1::REPORT_FORMAT_JSON:
      return ToJson(report);
    case v1::REPORT_FORMAT_JUNIT:
      return JunitReport(report);
    case v1::REPORT_FORMAT_MARKDOWN:
      return MarkdownReport(report);
    default:
      return TableReport(report);
  }
}

}  // namespace hexforge
