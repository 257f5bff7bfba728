// The commands that start a batch: `batch` and `batch-rerun`.

#include "absl/algorithm/container.h"
#include "client/cli/batch/batch_output.h"
#include "client/cli/batch/ci_labels.h"
#include "client/cli/batch/suite_files.h"
#include "client/cli/flag_values.h"
#include "client/cli/registry.h"
#include "common/text/units.h"

namespace hexforge {
namespace {

constexpr absl::Duration kSubmitTime = absl::Minutes(10);

struct StartFlags {
  // The suite's file, or the batch to rerun.
  std::string subject;
  ReportFlags reports;
  bool no_wait = false;
  std::string request_id;
};

struct BatchFlags : StartFlags {
  std::optional<std::string> baseline;
  std::optional<std::string> save_baseline;
  bool dry_run = false;
  std::optional<std::string> timeout;
  std::vector<std::string> toolchains;
  std::vector<std::string> labels;
  std::optional<int> priority;
  std::string submitter;
  bool no_cache = false;
};

void AddStartFlags(const FlagGroup& group, StartFlags& flags) {
  AddReportFlags(group, flags.reports);
  group.Switch("--no-wait", flags.no_wait, "Print the accepted batch and return");
  group.Add("--request-id", "ID", flags.request_id, "Submitting again with the same id gives the same batch");
}

void AddBatchFlags(const FlagGroup& group, BatchFlags& flags) {
  group.Add("SUITE", "", flags.subject, "A YAML file of models, SoCs, precisions and gates").Required();
  group.Add("--baseline", "NAME", flags.baseline, "Compare with this baseline");
  group.Add("--save-baseline", "NAME", flags.save_baseline, "Make the result this baseline, if it passes");
  group.Switch("--dry-run", flags.dry_run, "Show what is cached and what would run");
  group.Add("--timeout", "TIME", flags.timeout, "End it then with a partial report, such as 2h");
  group.Add("--toolchain", "NAME", flags.toolchains,
            "In place of the suite's toolchains; or a version of QNN, such as 2.49");
  group.Add("--label", "KEY=VALUE", flags.labels, "Besides the commit, branch and link that CI gives");
  group.Add("--priority", "N", flags.priority, "From -100 to 100 (-50); other jobs have 0");
  group.Add("--submitter", "NAME", flags.submitter, "Whose share of a pool it uses; by default your user name");
  group.Switch("--no-cache", flags.no_cache, "Run every step anew");
  AddStartFlags(group, flags);
}

void AddRerunFlags(const FlagGroup& group, StartFlags& flags) {
  group.Add("ID", "", flags.subject, "A batch's id: see hexforge batches").Required();
  AddStartFlags(group, flags);
}

absl::StatusOr<v1::BatchOptions> ReadOptions(const BatchFlags& flags) {
  v1::BatchOptions options;
  options.set_baseline(Typed(flags.baseline.value_or("")));
  options.set_save_baseline(Typed(flags.save_baseline.value_or("")));
  // A CI variable that is not set must not turn the comparison off.
  if ((flags.baseline && options.baseline().empty()) || (flags.save_baseline && options.save_baseline().empty())) {
    return absl::InvalidArgumentError("--baseline and --save-baseline need a name");
  }
  if (flags.priority) options.set_priority(*flags.priority);
  options.set_submitter(Submitter(flags.submitter));
  options.set_no_cache(flags.no_cache);
  for (const std::string& name : SplitSocs(flags.toolchains)) options.add_toolchains(name);
  if (flags.timeout) {
    HF_ASSIGN_OR_RETURN(const absl::Duration timeout, Annotate(ParseDuration(*flags.timeout), "--timeout"));
    *options.mutable_timeout() = ToProto(timeout);
  }
  HF_RETURN_IF_ERROR(ParseLabels(flags.labels, *options.mutable_labels()));
  AddCiLabels(*options.mutable_labels());
  return options;
}

absl::Status CheckReports(const StartFlags& flags, bool dry_run) {
  if ((flags.no_wait || dry_run) && (flags.reports.junit || flags.reports.markdown)) {
    return absl::InvalidArgumentError(dry_run ? "--dry-run has no report to write"
                                              : "--no-wait cannot write a report: run hexforge batch-report ID --wait");
  }
  return PrepareReports(flags.reports);
}

Outcome DryRun(const Context& context, Remote& remote, const v1::SubmitBatchRequest& submission) {
  v1::PlanBatchRequest request;
  *request.mutable_suite() = submission.suite();
  *request.mutable_options() = submission.options();
  v1::PlanBatchResponse piece;
  v1::PlanBatchResponse plan;
  std::string table;
  const auto take = [&] {
    table += piece.text();
    plan.mutable_cells()->MergeFrom(piece.cells());
    return absl::OkStatus();
  };
  HF_RETURN_IF_ERROR(
      remote.connection().Run({.request = request, .response = piece, .on_response = take, .stop = context.stop}));
  PrintResult(context, plan, [&] { return table; });
  const bool sound = absl::c_all_of(plan.cells(), [](const v1::PlannedCell& cell) { return cell.problem().empty(); });
  return sound ? Exit::kPassed : Exit::kFailed;
}

// A batch outlives its client: a stop leaves it running.
template <typename Response>
Outcome Start(const Context& context, Remote& remote, const google::protobuf::Message& request,
              const StartFlags& flags) {
  const absl::StatusOr<Response> accepted = remote.connection().Ask<Response>(request, context.stop, kSubmitTime);
  if (absl::IsCancelled(accepted.status())) {
    return absl::CancelledError("interrupted: the batch may have been accepted; see hexforge batches");
  }
  HF_RETURN_IF_ERROR(accepted.status());
  const v1::Batch& batch = accepted->batch();
  const std::string line = absl::StrCat("batch ", batch.id(), " accepted. ", Typed(batch.summary()));
  if (flags.no_wait) {
    v1::BatchReport report;
    *report.mutable_batch() = batch;
    return PrintResult(context, report, [&] { return line + "\n"; });
  }
  remote.progress().Say(line);
  const absl::StatusOr<v1::Batch> ended = FollowBatch(context, remote, batch);
  if (absl::IsCancelled(ended.status())) {
    return absl::CancelledError(absl::StrCat("interrupted: the batch goes on. Run hexforge batch-report ", batch.id(),
                                             " --wait, or hexforge batch-cancel ", batch.id()));
  }
  HF_RETURN_IF_ERROR(Annotate(ended.status(), "batch " + batch.id()));
  HF_RETURN_IF_ERROR(WriteReports(context, remote, batch.id(), flags.reports));
  return ExitFor(*ended);
}

Outcome RunBatch(const Context& context, const BatchFlags& flags) {
  v1::SubmitBatchRequest request;
  HF_ASSIGN_OR_RETURN(*request.mutable_options(), ReadOptions(flags));
  request.set_request_id(RequestId(flags.request_id));
  HF_RETURN_IF_ERROR(CheckReports(flags, flags.dry_run));
  HF_ASSIGN_OR_RETURN(const auto remote, Remote::Open(context));
  HF_ASSIGN_OR_RETURN(LocalSuite local, LoadSuite(context, *remote, flags.subject));
  *request.mutable_suite() = std::move(local.suite);
  HF_RETURN_IF_ERROR(remote->Upload(local.files));
  return flags.dry_run ? DryRun(context, *remote, request)
                       : Start<v1::SubmitBatchResponse>(context, *remote, request, flags);
}

Outcome Rerun(const Context& context, const StartFlags& flags) {
  HF_RETURN_IF_ERROR(CheckReports(flags, /*dry_run=*/false));
  HF_ASSIGN_OR_RETURN(const auto remote, Remote::Open(context));
  v1::RerunBatchRequest request;
  request.set_id(Typed(flags.subject));
  request.set_request_id(RequestId(flags.request_id));
  return Start<v1::RerunBatchResponse>(context, *remote, request, flags);
}

const Registration kBatch({.name = "batch",
                           .summary = "Run a suite of models, and say what got worse",
                           .examples = {"batch suite.yaml --save-baseline main",
                                        "batch suite.yaml --baseline main --junit junit.xml --markdown comment.md"},
                           .stops_cleanly = true},
                          AddBatchFlags, RunBatch);

const Registration kRerun({.name = "batch-rerun",
                           .summary = "Run again the cells that kept a batch from passing",
                           .examples = {"batch-rerun ID"},
                           .stops_cleanly = true},
                          AddRerunFlags, Rerun);

}  // namespace
}  // namespace hexforge
