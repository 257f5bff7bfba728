#include "client/cli/remote.h"

#include <unistd.h>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "client/cli/job_summary.h"
#include "client/cli/job_text.h"
#include "client/cli/target_folder.h"
#include "client/connection/jobs.h"
#include "common/os/file.h"
#include "common/qnn/estimates/latency.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

absl::Status CheckNames(const v1::Target& target) {
  // A run that preflight refused may have no SoC.
  if (target.soc().empty() && target.artifacts().empty()) return absl::OkStatus();
  const auto unsafe = [](const std::string& name) {
    return absl::InternalError(absl::StrCat("the server gave the unsafe name '", name, "'"));
  };
  if (!IsSafeRelativePath(target.soc()) || absl::StrContains(target.soc(), '/')) return unsafe(target.soc());
  for (const v1::File& file : target.artifacts()) {
    if (!IsSafeRelativePath(file.name())) return unsafe(file.name());
  }
  for (const std::string& name : target.binary_names()) {
    if (!IsSafeRelativePath(name)) return unsafe(name);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Remote>> Remote::Open(const Context& context) {
  HF_ASSIGN_OR_RETURN(ClientConfig config, LoadClientConfig(context.config));
  return std::unique_ptr<Remote>(new Remote(context, std::move(config)));
}

Remote::Remote(const Context& context, ClientConfig config)
    : context_(context),
      progress_(context),
      connection_(
          OpenChannel(std::move(config)), {.on_outage = [this](const absl::Status& status) {
            progress_.Say(status.ok() ? "the server is back" : absl::StrCat(status.message(), "; trying again"));
          }}) {}

Transfer Remote::ShownTransfer(const std::string& verb) {
  return {.stop = context_.stop, .on_progress = [this, verb](const v1::File& file, int64_t done) {
            progress_.ShowTransfer(verb, file, done);
          }};
}

absl::Status Remote::Upload(const std::vector<LocalFile>& files) {
  return UploadFiles(connection_, files, ShownTransfer("uploading"));
}

absl::StatusOr<v1::Job> Remote::Follow(const v1::Job& job, const std::vector<LocalFile>& files,
                                       const std::optional<std::string>& folder) {
  connection_.KeepTrying();
  const auto take = [&](const v1::Job& snapshot) {
    progress_.ShowJob(snapshot);
    const auto has_ended = [](const v1::Target& target) { return IsFinal(target.state()); };
    if (folder && saved_.empty() && !IsFinal(snapshot.state()) && std::ranges::all_of(snapshot.targets(), has_ended)) {
      // What goes wrong is told when the job has ended, and the rest is saved.
      SaveArtifacts(snapshot, *folder).IgnoreError();
    }
    const bool lacks_inputs = !snapshot.missing_inputs().empty() && !IsFinal(snapshot.state());
    return lacks_inputs ? Annotate(Upload(files), "the server lost an input") : absl::OkStatus();
  };
  if (!IsFinal(job.state())) return WatchJob(connection_, job.id(), take, context_.stop);
  progress_.ShowJob(job);
  return job;
}

absl::Status Remote::SaveArtifacts(const v1::Job& job, const fs::path& folder) {
  // For all targets first: a download may fail.
  for (const v1::Target& target : job.targets()) {
    HF_RETURN_IF_ERROR(CheckNames(target));
    HF_ASSIGN_OR_RETURN(const auto older, SetAsideOlder(job, target, folder / target.soc()));
    if (older.empty()) continue;
    progress_.Say(absl::StrCat("set aside as *", kPreviousSuffix, " in ", (folder / target.soc()).string(),
                               ": the older ", absl::StrJoin(older, ", ")));
  }
  std::vector<std::string> lost;
  for (const v1::Target& target : job.targets()) {
    const size_t lost_before = lost.size();
    const bool failed = HasFailedBinary(job, target);
    // Until the estimate comes, an older one would be taken for the new binary's.
    if (!IsFinal(job.state()) && !failed && !target.artifacts().empty()) {
      unlink((folder / target.soc() / (target.artifacts(0).name() + kCostsEnding)).c_str());
    }
    for (const v1::File& file : target.artifacts()) {
      const std::string name = absl::StrCat(target.soc(), "/", file.name());
      const fs::path if_failed = folder / (name + kFailedSuffix);
      HF_RETURN_IF_ERROR(AsWrongInput(MakeFolder((folder / name).parent_path())));
      const fs::path path = failed ? if_failed : folder / name;
      if (std::error_code error; saved_.contains({path, file.sha256()}) && fs::exists(path, error)) continue;
      const absl::Status status = DownloadFile(connection_, file, path, ShownTransfer("downloading"));
      if (status.ok()) saved_.emplace(path, file.sha256());
      if (absl::IsNotFound(status) || absl::IsDataLoss(status)) {
        lost.push_back(name);
      } else if (!status.ok()) {
        return absl::IsResourceExhausted(status) ? AsWrongInput(status) : status;
      } else if (!failed) {
        unlink(if_failed.c_str());
      }
    }
    if (!target.artifacts().empty() && lost.size() == lost_before) {
      progress_.SayOnce(absl::StrCat("saved in ", (folder / target.soc()).string(),
                                     failed ? absl::StrCat(" as *", kFailedSuffix, ": it did not pass") : ""));
    }
  }
  if (lost.empty()) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("the server has evicted or lost ", absl::StrJoin(lost, ", ")));
}

void Remote::PrintJob(const v1::Job& job, absl::FunctionRef<std::string()> text, JobJson json) {
  progress_.Clear();
  if (context_.json) {
    context_.err << FormatFailures(job);
    for (const std::string& notice : NoticeLines(job)) progress_.SayOnce(notice);
    if (json != nullptr) return void(context_.out << json(job) << std::flush);
  }
  PrintResult(context_, job, text);
}

void Remote::PrintOutcome(const v1::Job& job, const std::optional<std::string>& folder, JobJson json) {
  PrintJob(job, [&] { return context_.verbose ? FormatJob(job) : SummarizeJob(job, folder); }, json);
}

absl::Status PrepareOutputFolder(const fs::path& folder) {
  if (folder.empty()) return absl::InvalidArgumentError("-o needs the name of a folder");
  return AsWrongInput(Annotate(TempFolder::Create(folder).status(), "-o"));
}

}  // namespace hexforge
