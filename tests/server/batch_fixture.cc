#include "tests/server/batch_fixture.h"

namespace hexforge {

void BatchTest::SetUp() {
  ServiceTest::SetUp();
  alive_ = {worker_, farm_};
  for (const v1::Worker& each : alive_) Announce(each);
}

v1::SubmitBatchRequest BatchTest::BatchRequest(const std::string& text) {
  v1::CheckSuiteRequest check;
  check.set_text(text);
  const v1::CheckSuiteResponse checked = batches().Check(check).value();
  EXPECT_TRUE(checked.mistakes().empty()) << checked.DebugString();
  v1::SubmitBatchRequest request;
  *request.mutable_options() = batch_options_;
  request.mutable_suite()->set_text(text);
  request.mutable_suite()->set_file_name("nightly.yaml");
  for (v1::SuitePath path : checked.paths()) {
    if (!models_.contains(path.path())) models_[path.path()] = TinyModel(++seeds_);
    *path.add_files() = Upload(path.path(), models_[path.path()]);
    *request.mutable_suite()->add_paths() = path;
  }
  return request;
}

v1::Batch BatchTest::Start(const std::string& text) {
  return batches().Submit(kProject, "tester", BatchRequest(text)).value();
}

void BatchTest::Drive() {
  while (driver().Advance().value()) continue;
}

bool BatchTest::Work(const v1::Worker& worker) {
  const std::optional<v1::Lease> lease = Claim(worker);
  if (!lease) return false;
  if (lease->task().has_compile()) ++compiles_;
  v1::TaskResult result = Result(*lease);
  if (lease->task().has_run() && !worker.devices().empty()) {
    result.mutable_validation()->set_device(worker.devices(0).serial());
    result.mutable_validation()->set_emulated(worker.devices(0).emulated());
  }
  tamper_(lease->task(), result);
  EXPECT_OK(Finish(*lease, result));
  return true;
}

v1::Batch BatchTest::Complete(const v1::Batch& batch) {
  for (bool busy = true; busy;) {
    Drive();
    busy = false;
    for (const v1::Worker& each : alive_) busy = Work(each) || busy;
  }
  return Now(batch);
}

std::vector<v1::Cell> BatchTest::CellsOf(const v1::Batch& batch) {
  v1::ListCellsRequest request;
  request.set_batch_id(batch.id());
  request.set_page_size(3);
  std::vector<v1::Cell> cells;
  do {
    const v1::ListCellsResponse page = reader().ListCells(kProject, request).value();
    cells.insert(cells.end(), page.cells().begin(), page.cells().end());
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return cells;
}

std::string BatchTest::Report(const v1::Batch& batch, v1::ReportFormat format) {
  v1::RenderReportRequest request;
  request.set_batch_id(batch.id());
  request.set_format(format);
  return reader().Render(kProject, request).value();
}

}  // namespace hexforge
