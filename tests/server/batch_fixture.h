// Batches on the server's core, with a worker and devices that tests play.
#pragma once

#include <functional>
#include <map>

#include "server/regression/baselines.h"
#include "server/regression/batch_reader.h"
#include "server/regression/batches.h"
#include "server/regression/driver.h"
#include "tests/server/service.h"

namespace hexforge {

class BatchTest : public ServiceTest {
 protected:
  void SetUp() override;

  // Each call makes a new one, as another server would.
  Batches batches() { return {*core_->database, core_->blobs, core_->jobs, core_->socs}; }
  BatchDriver driver() { return {*core_->database, core_->jobs, core_->socs}; }
  BatchReader reader() { return {*core_->database, core_->socs}; }
  Baselines baselines() { return {*core_->database, core_->blobs}; }

  // Uploads a model for each path: that of `models_`, or else one of its own.
  v1::SubmitBatchRequest BatchRequest(const std::string& text);
  // With the options in `batch_options_`.
  v1::Batch Start(const std::string& text);
  // Until the driver has nothing to do.
  void Drive();
  // Runs one step, if there is any.
  bool Work(const v1::Worker& worker);
  // Until nobody has anything to do.
  v1::Batch Complete(const v1::Batch& batch);
  v1::Batch RunSuite(const std::string& text) { return Complete(Start(text)); }

  v1::Batch Now(const v1::Batch& batch) { return reader().Get(kProject, batch.id()).value(); }
  std::vector<v1::Cell> CellsOf(const v1::Batch& batch);
  std::string Report(const v1::Batch& batch, v1::ReportFormat format);

  v1::BatchOptions batch_options_;
  // By path.
  std::map<std::string, std::string> models_;
  // May change what a step gives.
  std::function<void(const v1::Task&, v1::TaskResult&)> tamper_ = [](const v1::Task&, v1::TaskResult&) {};
  int compiles_ = 0;
  v1::Worker farm_ = Farm("emulator", "", /*emulated=*/true);

 private:
  int seeds_ = 0;
};

}  // namespace hexforge
