#include "client/cli/submission.h"

#include "client/cli/flag_values.h"
#include "client/cli/picture_folder.h"
#include "client/cli/target_folder.h"
#include "client/connection/jobs.h"
#include "common/os/digest.h"
#include "common/text/printable.h"
#include "common/text/units.h"

namespace hexforge {
namespace {

// Up to here, hashing takes about a second.
constexpr int64_t kQuickHashBytes = 512 << 20;

// A new connection, as the one that followed the job would wait for an absent server for ever.
absl::StatusOr<v1::Job> Abandon(const Context& context, const v1::Job& job, const std::string& request_id) {
  HF_ASSIGN_OR_RETURN(const auto remote, Remote::Open(context));
  if (!job.id().empty()) return CancelJob(remote->connection(), job.id());
  // The server may have accepted a submission that was cut off, and only repeating it tells the job's id.
  HF_ASSIGN_OR_RETURN(const v1::Job accepted, SubmitJob(remote->connection(), job, request_id));
  return CancelJob(remote->connection(), accepted.id());
}

absl::StatusOr<v1::Job> Interrupt(const Context& context, Remote& remote, const v1::Job& job,
                                  const std::string& request_id) {
  remote.progress().Say("interrupted: cancelling the job (interrupt again to leave at once)");
  const std::string advice = job.id().empty() ? "the job may have been accepted: see hexforge jobs"
                                              : "the job goes on: run hexforge cancel " + job.id();
  return Annotate(Abandon(context, job, request_id), advice);
}

// These two cancel the job on a stop, and then give it in its final state.
absl::StatusOr<v1::Job> Submit(const Context& context, Remote& remote, const JobRequest& request,
                               const std::string& request_id) {
  for (bool first = true;; first = false) {
    const absl::Status uploaded = remote.Upload(request.files);
    if (absl::IsCancelled(uploaded)) return absl::CancelledError("interrupted: no job was submitted");
    HF_RETURN_IF_ERROR(uploaded);
    absl::StatusOr<v1::Job> job = SubmitJob(remote.connection(), request.job, request_id, context.stop);
    if (absl::IsCancelled(job.status())) return Interrupt(context, remote, request.job, request_id);
    // Reading an input may be what shows the server that its copy is corrupt.
    if (!first || !(absl::IsFailedPrecondition(job.status()) || absl::IsDataLoss(job.status()))) return job;
  }
}

absl::StatusOr<v1::Job> SubmitAndFollow(const Context& context, Remote& remote, const JobRequest& request,
                                        const std::string& request_id, const std::optional<std::string>& output) {
  HF_ASSIGN_OR_RETURN(const v1::Job accepted, Submit(context, remote, request, request_id));
  if (!IsFinal(accepted.state())) remote.progress().Say(absl::StrCat("job ", accepted.id(), " accepted"));
  absl::StatusOr<v1::Job> ended = remote.Follow(accepted, request.files, output);
  if (absl::IsCancelled(ended.status())) return Interrupt(context, remote, accepted, request_id);
  // Whoever keeps only stderr must not read that every step succeeded.
  if (ended.ok() && ended->state() == v1::STATE_FAILED && !IsFinal(accepted.state())) {
    remote.progress().Say(absl::StrCat("job ", accepted.id(), " failed"));
  }
  return Annotate(std::move(ended), "job " + accepted.id());
}

}  // namespace

absl::Status JobRequest::Attach(const std::filesystem::path& path, v1::File& file, const std::string& name) {
  const std::string title = name.empty() ? Printable(path.filename().string(), 250) : name;
  std::error_code error;
  if (const auto size = static_cast<int64_t>(std::filesystem::file_size(path, error));
      !error && size > kQuickHashBytes) {
    HF_ASSIGN_OR_RETURN(const auto remote, Remote::Open(*context));
    HF_RETURN_IF_ERROR(CheckUploadSize(remote->connection(), title, size, context->stop));
    remote->progress().Say(absl::StrCat("hashing ", title, " (", FormatBytes(size), ")"));
  }
  absl::StatusOr<LocalFile> local = DescribeFile(path, title, context->stop);
  if (absl::IsCancelled(local.status())) return absl::CancelledError("interrupted: no job was submitted");
  HF_RETURN_IF_ERROR(AsWrongInput(local.status()));
  file = local->file;
  files.push_back(*std::move(local));
  return absl::OkStatus();
}

absl::Status JobRequest::AttachSamples(const std::filesystem::path& path, v1::File& file) {
  std::error_code error;
  if (!std::filesystem::is_directory(path, error)) return Attach(path, file);
  HF_ASSIGN_OR_RETURN(TempFolder folder, TempFolder::Create());
  const std::filesystem::path zip = folder.path() / "pictures.zip";
  scratch.push_back(std::make_shared<TempFolder>(std::move(folder)));
  HF_RETURN_IF_ERROR(PackPictures(path, zip));
  return Attach(zip, file, Printable(std::filesystem::canonical(path, error).filename().string(), 240) + ".zip");
}

void AddSubmissionFlags(const FlagGroup& parent, SubmissionFlags& flags) {
  parent.Add("-o,--output", "DIR", flags.output, "Write the artifacts to DIR/<SOC>/");
  const FlagGroup group = parent.Under("The job (Ctrl-C while it waits cancels it)");
  group.Add("--toolchain", "NAME", flags.toolchain, "One of hexforge toolchains");
  group.Add("--qnn-version", "V", flags.qnn_version,
            "The QNN of your app's runtime, such as 2.49: use the newest that it loads");
  group.Add("--timeout", "TIME", flags.timeout, "Fail the job if it has not ended by then, such as 10m");
  group.Switch("--no-cache", flags.no_cache, "Run every step anew");
  group.Switch("--no-wait", flags.no_wait, "Print the accepted job and return");
  group.Add("--priority", "N", flags.priority, "From -100 to 100; higher goes first");
  group.Add("--label", "KEY=VALUE", flags.labels, "A label to find the job by");
  group.Add("--submitter", "NAME", flags.submitter, "Whose share of a pool it uses; by default your user name");
  group.Add("--request-id", "ID", flags.request_id, "Submitting again with the same id gives the same job");
}

absl::StatusOr<JobRequest> StartRequest(const Context& context, const SubmissionFlags& flags) {
  if (flags.no_wait && flags.output) {
    return absl::InvalidArgumentError("--no-wait cannot write -o: run hexforge fetch ID --wait -o DIR afterwards");
  }
  JobRequest request(context);
  v1::Job& job = request.job;
  job.set_priority(flags.priority);
  job.set_submitter(Submitter(flags.submitter));
  job.set_no_cache(flags.no_cache);
  job.set_toolchain(Typed(flags.toolchain));
  job.set_qnn_version(Typed(flags.qnn_version));
  if (flags.timeout) {
    HF_ASSIGN_OR_RETURN(const absl::Duration timeout, Annotate(ParseDuration(*flags.timeout), "--timeout"));
    *job.mutable_timeout() = ToProto(timeout);
  }
  HF_RETURN_IF_ERROR(ParseLabels(flags.labels, *job.mutable_labels()));
  return request;
}

Outcome CarryOut(const Context& context, const SubmissionFlags& flags, const JobRequest& request, JobJson json) {
  HF_ASSIGN_OR_RETURN(const auto remote, Remote::Open(context));
  if (flags.output) HF_RETURN_IF_ERROR(PrepareOutputFolder(*flags.output));
  const std::string request_id = RequestId(flags.request_id);

  HF_ASSIGN_OR_RETURN(v1::Job job, flags.no_wait
                                       ? Submit(context, *remote, request, request_id)
                                       : SubmitAndFollow(context, *remote, request, request_id, flags.output));
  const auto save = [&] {
    if (!flags.output) return absl::OkStatus();
    return remote->SaveArtifacts(job.state() == v1::STATE_CANCELLED ? WithoutResults(job) : job, *flags.output);
  };
  absl::Status saved = save();
  if (absl::IsDataLoss(saved)) {
    remote->progress().Say(absl::StrCat(saved.message(), "; submitting again to rebuild"));
    HF_ASSIGN_OR_RETURN(job, SubmitAndFollow(context, *remote, request, RandomHex(16), flags.output));
    saved = save();
  }
  remote->PrintOutcome(job, saved.ok() ? flags.output : std::nullopt, json);
  HF_RETURN_IF_ERROR(Annotate(saved, absl::StrCat("the artifacts of job ", job.id(), " are not all saved")));
  return ExitFor(job);
}

}  // namespace hexforge
