#include "server/regression/cell_jobs.h"

#include "server/jobs/compile/io_options.h"
#include "server/jobs/request.h"
#include "server/regression/suite/entry.h"
#include "server/regression/verdicts/tally.h"

namespace hexforge {
namespace {

v1::Job ConfirmationJob(const records::Entry& entry, const records::Cell& cell) {
  const v1::CompileSpec& compile = entry.job().compile();
  v1::Job job;
  job.set_toolchain(cell.view().toolchain());
  (*job.mutable_labels())["confirms"] = cell.view().job_id();
  v1::RunSpec& run = *job.mutable_run();
  v1::File& old_binary = *run.add_binaries() = cell.before().binary();
  old_binary.set_name("baseline/" + old_binary.name());
  *run.add_binaries() = cell.view().binary();
  run.set_soc(cell.view().soc());
  const v1::Graph& graph = compile.graphs(0);
  // The samples are the model's, which may not be the binary's.
  if ((graph.has_inputs() || graph.has_calibration()) && IoOptionsUsed(compile.options()).empty()) {
    *run.mutable_graph()->mutable_inputs() = graph.has_inputs() ? graph.inputs() : graph.calibration();
    if (graph.has_pictures()) *run.mutable_graph()->mutable_pictures() = graph.pictures();
    if (graph.has_tokenizer()) *run.mutable_graph()->mutable_tokenizer() = graph.tokenizer();
  }
  v1::ValidationSpec& validation = *run.mutable_validation();
  validation.set_on(compile.validation().on().empty() ? "hardware" : compile.validation().on());
  *validation.mutable_profile() = compile.validation().profile();
  validation.set_direct(compile.options().direct());
  return job;
}

}  // namespace

absl::StatusOr<v1::Job> NextJob(const v1::Batch& batch, const records::Entry& entry, const records::Cell& cell,
                                const SocCatalogue& socs) {
  v1::Job job =
      cell.outcome_of_job() == v1::OUTCOME_UNSPECIFIED ? CellJob(entry, cell.view()) : ConfirmationJob(entry, cell);
  const v1::BatchOptions& options = batch.options();
  job.set_priority(options.priority());
  job.set_no_cache(options.no_cache());
  auto& labels = *job.mutable_labels();
  labels["batch"] = batch.id();
  labels["suite"] = batch.suite();
  labels["model"] = cell.view().model();
  labels["cell"] = CellName(cell.view());
  labels.insert(options.labels().begin(), options.labels().end());
  return CleanRequest(job, socs, options.submitter());
}

}  // namespace hexforge
