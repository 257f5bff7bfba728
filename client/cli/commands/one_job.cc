// The commands about one job that exists: `job`, `logs`, `cancel` and `fetch`.

#include "client/cli/flag_values.h"
#include "client/cli/job_text.h"
#include "client/cli/log_text.h"
#include "client/cli/registry.h"
#include "client/cli/remote.h"
#include "client/connection/jobs.h"
#include "common/text/enum_words.h"

namespace hexforge {
namespace {

struct OneJobFlags {
  std::string id;
  // Goes on until the job ends: --wait, or --follow for logs.
  bool wait = false;
  // Only for `fetch`.
  std::string output;
};

void AddId(const FlagGroup& group, OneJobFlags& flags) {
  group.Add("ID", "", flags.id, "A job's id: see hexforge jobs").Required();
}

void AddJobFlags(const FlagGroup& group, OneJobFlags& flags) {
  AddId(group, flags);
  group.Switch("--wait", flags.wait, "Wait for its end, and exit as compile would");
}

void AddLogsFlags(const FlagGroup& group, OneJobFlags& flags) {
  AddId(group, flags);
  group.Switch("-f,--follow", flags.wait, "Go on until the job ends");
}

void AddFetchFlags(const FlagGroup& group, OneJobFlags& flags) {
  AddId(group, flags);
  group.Add("-o,--output", "DIR", flags.output, "Write them to DIR/<SOC>/").Required();
  group.Switch("--wait", flags.wait, "Wait for the job's end first");
}

absl::StatusOr<v1::Job> FindJob(const Context& context, Remote& remote, const OneJobFlags& flags) {
  HF_ASSIGN_OR_RETURN(const v1::Job job, GetJob(remote.connection(), Typed(flags.id), context.stop));
  if (!flags.wait) return job;
  absl::StatusOr<v1::Job> ended = remote.Follow(job);
  if (absl::IsCancelled(ended.status())) return absl::CancelledError("interrupted: the job goes on");
  return ended;
}

Outcome ShowJob(const Context& context, const OneJobFlags& flags) {
  HF_ASSIGN_OR_RETURN(const auto remote, Remote::Open(context));
  HF_ASSIGN_OR_RETURN(const v1::Job job, FindJob(context, *remote, flags));
  remote->PrintJob(job, [&] { return FormatJob(job) + FormatSteps(job); });
  return flags.wait ? ExitFor(job) : Exit::kPassed;
}

Outcome ShowLogs(const Context& context, const OneJobFlags& flags) {
  HF_ASSIGN_OR_RETURN(const auto remote, Remote::Open(context));
  LogText text;
  bool any = false;
  const auto print = [&](const v1::StreamLogsResponse& piece) {
    any = true;
    PrintResult(context, piece, [&] { return text.Add(piece); });
    return absl::OkStatus();
  };
  if (flags.wait) {
    HF_RETURN_IF_ERROR(GetJob(remote->connection(), Typed(flags.id), context.stop).status());
    remote->connection().KeepTrying();
  }
  const absl::Status streamed = StreamLogs(remote->connection(), Typed(flags.id), flags.wait, print, context.stop);
  context.out << text.Finish();
  HF_RETURN_IF_ERROR(streamed);
  if (any && !context.json) {
    // Every step may have ended well, and the job failed all the same.
    HF_ASSIGN_OR_RETURN(const v1::Job job, GetJob(remote->connection(), Typed(flags.id), context.stop));
    context.out << FormatFailures(job);
  }
  if (!any) remote->progress().Say("no step of this job has logged anything");
  return Exit::kPassed;
}

Outcome Cancel(const Context& context, const OneJobFlags& flags) {
  HF_ASSIGN_OR_RETURN(const auto remote, Remote::Open(context));
  HF_ASSIGN_OR_RETURN(const v1::Job job, CancelJob(remote->connection(), Typed(flags.id), context.stop));
  return PrintResult(context, job, [&] {
    return absl::StrCat("job ", Typed(job.id()), job.state() == v1::STATE_CANCELLED ? " " : " had already ",
                        Word(job.state()), "\n");
  });
}

// Saves what there is, even of a job that failed.
Outcome Fetch(const Context& context, const OneJobFlags& flags) {
  HF_ASSIGN_OR_RETURN(const auto remote, Remote::Open(context));
  HF_RETURN_IF_ERROR(PrepareOutputFolder(flags.output));
  HF_ASSIGN_OR_RETURN(const v1::Job job, FindJob(context, *remote, flags));
  if (!IsFinal(job.state())) {
    return absl::FailedPreconditionError(
        absl::StrCat("job ", job.id(), " is still ", Word(job.state()), ": add --wait"));
  }
  const absl::Status saved = remote->SaveArtifacts(job, flags.output);
  if (absl::IsDataLoss(saved)) {
    return absl::DataLossError(absl::StrCat(saved.message(),
                                            ". To rebuild, run the same hexforge compile again; "
                                            "hexforge job ",
                                            job.id(), " --json shows its options"));
  }
  HF_RETURN_IF_ERROR(saved);
  remote->PrintOutcome(job, flags.output);
  return ExitFor(job);
}

const Registration kJob({.name = "job",
                         .summary = "Show a job's results and steps",
                         .examples = {"job ID --wait --json"}},
                        AddJobFlags, ShowJob);

const Registration kLogs({.name = "logs",
                          .summary = "Print the logs of a job's steps",
                          .examples = {"logs ID --follow"}},
                         AddLogsFlags, ShowLogs);

const Registration kCancel({.name = "cancel", .summary = "Cancel a job", .examples = {"cancel ID"}}, AddId, Cancel);

const Registration kFetch({.name = "fetch",
                           .summary = "Download a job's artifacts",
                           .examples = {"fetch ID --wait -o out"},
                           .stops_cleanly = true,
                           .summarizes = true},
                          AddFetchFlags, Fetch);

}  // namespace
}  // namespace hexforge
