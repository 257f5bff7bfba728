#include "client/cli/bundle/bug_report.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "client/cli/bundle/bundled_kit.h"
#include "client/cli/bundle/repeat.h"
#include "client/cli/job_text.h"
#include "client/cli/log_text.h"
#include "client/cli/target_folder.h"
#include "client/connection/jobs.h"
#include "common/os/file.h"
#include "common/os/installation.h"
#include "common/text/json.h"
#include "common/text/printable.h"
#include "common/text/table.h"
#include "common/text/units.h"
#include "hexforge/v1/fleet_service.pb.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

// By its path in the report.
using Contents = std::map<std::string, v1::File>;

void AddArtifacts(const v1::Target& target, const std::string& folder, Contents& contents) {
  for (const v1::File& file : target.artifacts()) {
    const bool failed = file.name() == target.report().binary() && target.state() != v1::STATE_SUCCEEDED;
    contents[absl::StrCat(folder, file.name(), failed ? kFailedSuffix : "")] = file;
  }
  for (const v1::Target& trial : target.trials()) AddArtifacts(trial, folder + trial.candidate() + "/", contents);
}

absl::Status WriteLogs(Connection& connection, const v1::Job& job, std::stop_token stop, const fs::path& path) {
  LogText logs;
  std::string text;
  const auto take = [&](const v1::StreamLogsResponse& piece) {
    text += logs.Add(piece);
    return absl::OkStatus();
  };
  HF_RETURN_IF_ERROR(StreamLogs(connection, job.id(), /*follow=*/false, take, stop));
  return WriteFileAtomically(path, text + logs.Finish() + FormatFailures(job));
}

absl::StatusOr<std::string> DescribeVersions(Connection& connection, const v1::Job& job, std::stop_token stop) {
  HF_ASSIGN_OR_RETURN(const auto listed, connection.Ask<v1::ListToolchainsResponse>(v1::ListToolchainsRequest(), stop));
  Rows rows = {{"hexforge", Version()}, {"toolchain", job.toolchain()}};
  for (const v1::Toolchain& toolchain : listed.toolchains()) {
    if (toolchain.name() != job.toolchain()) continue;
    const std::map<std::string, std::string> versions(toolchain.versions().begin(), toolchain.versions().end());
    for (const auto& [component, version] : versions) rows.push_back({component, version});
    break;
  }
  return FormatTable(rows, "  ");
}

// Gives a line for each file that the server has lost.
absl::StatusOr<std::string> Download(Connection& connection, const Contents& contents, const Transfer& transfer,
                                     const fs::path& folder) {
  std::string lost;
  for (const auto& [path, file] : contents) {
    v1::File placed = file;
    placed.set_name(path);
    const absl::Status status = DownloadInto(connection, placed, folder, transfer);
    if (!absl::IsNotFound(status) && !absl::IsDataLoss(status)) HF_RETURN_IF_ERROR(status);
    if (!status.ok()) absl::StrAppend(&lost, "The server no longer has ", Printable(path), ".\n");
  }
  return lost;
}

std::string DescribeRepeat(const Repeat& repeat, bool with_inputs) {
  Rows files;
  for (const auto& [path, file] : repeat.inputs) {
    files.push_back({path, FormatBytes(file.size_bytes()), "sha256 " + file.sha256()});
  }
  return absl::StrCat("To repeat it, in ", with_inputs ? "inputs/" : "a folder with the files below", ":\n  ",
                      repeat.command, "\n\nIts inputs", with_inputs ? "" : ", which are not in this report", ":\n",
                      FormatTable(files, "  "));
}

}  // namespace

absl::StatusOr<std::string> WriteBugReport(Connection& connection, const v1::Job& job, const v1::Target& target,
                                           bool with_inputs, const Transfer& transfer, const fs::path& folder) {
  HF_RETURN_IF_ERROR(MakeFolder(folder.parent_path()));
  HF_ASSIGN_OR_RETURN(const TempFolder staging, TempFolder::Create(folder.parent_path()));
  const fs::path report = staging.path() / "report";
  HF_RETURN_IF_ERROR(MakeFolder(report));
  const Repeat repeat = RepeatOf(job, target.soc());
  Contents contents;
  AddArtifacts(target, "artifacts/", contents);
  const bool has_artifacts = !contents.empty();
  for (const auto& [path, file] : with_inputs ? repeat.inputs : Contents()) contents["inputs/" + path] = file;
  HF_ASSIGN_OR_RETURN(const std::string lost, Download(connection, contents, transfer, report));
  HF_RETURN_IF_ERROR(WriteLogs(connection, job, transfer.stop, report / "logs.txt"));
  HF_RETURN_IF_ERROR(WriteFileAtomically(report / "job.json", ToJson(job)));
  HF_ASSIGN_OR_RETURN(const std::string versions, DescribeVersions(connection, job, transfer.stop));
  v1::Job shown = job;
  if (!target.soc().empty()) {
    shown.clear_targets();
    *shown.add_targets() = target;
  }
  HF_RETURN_IF_ERROR(WriteFileAtomically(
      report / "README.txt",
      absl::StrCat(FormatJob(shown), "\nVersions:\n", versions, "\n", DescribeRepeat(repeat, with_inputs), lost)));

  std::error_code error;
  fs::rename(folder, staging.path() / "old", error);
  fs::rename(report, folder, error);
  if (error) return absl::InvalidArgumentError(absl::StrCat("cannot write ", folder.string(), ": ", error.message()));
  if (with_inputs) return "a bug report, with your model and samples";
  return absl::StrCat("a bug report, without your model and samples (--with-inputs adds them)",
                      has_artifacts ? "; its artifacts hold weights of the model" : "");
}

}  // namespace hexforge
