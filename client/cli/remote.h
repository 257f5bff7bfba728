// The server, as a command sees it.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "client/cli/command.h"
#include "client/cli/progress.h"
#include "client/connection/blobs.h"

namespace hexforge {

// What --json prints in place of the job.
using JobJson = std::string (*)(const v1::Job& job);

// A connection that tells the user of transfers, outages and a job's progress. Not thread-safe.
class Remote {
 public:
  // Fails only for want of a config: it does not dial yet.
  static absl::StatusOr<std::unique_ptr<Remote>> Open(const Context& context);

  Connection& connection() { return connection_; }
  Progress& progress() { return progress_; }

  absl::Status Upload(const std::vector<LocalFile>& files);

  // Waits for the end of a job, through any outage. It uploads those of `files` that the server loses meanwhile.
  // Given a `folder`, it saves the artifacts as soon as only estimates are left to wait for.
  absl::StatusOr<v1::Job> Follow(const v1::Job& job, const std::vector<LocalFile>& files = {},
                                 const std::optional<std::string>& folder = std::nullopt);

  // Writes each target in `folder`/<SOC>, as target_folder.h says. If the server has lost some, it
  // saves the rest and gives DATA_LOSS.
  absl::Status SaveArtifacts(const v1::Job& job, const std::filesystem::path& folder);

  // Prints the job as the command's result. With --json, its failures and notices go to stderr in words too.
  void PrintJob(const v1::Job& job, absl::FunctionRef<std::string()> text, JobJson json = nullptr);
  // The same as a summary, or whole with --verbose. `folder` is where its artifacts were saved.
  void PrintOutcome(const v1::Job& job, const std::optional<std::string>& folder, JobJson json = nullptr);

 private:
  Remote(const Context& context, ClientConfig config);
  Transfer ShownTransfer(const std::string& verb);

  const Context& context_;
  Progress progress_;
  Connection connection_;
  // The path and the SHA-256 of each file that it has saved.
  std::set<std::pair<std::filesystem::path, std::string>> saved_;
};

// For a command that makes a single call.
template <typename Response>
absl::StatusOr<Response> Ask(const Context& context, const google::protobuf::Message& request) {
  HF_ASSIGN_OR_RETURN(const auto remote, Remote::Open(context));
  return remote->connection().Ask<Response>(request, context.stop);
}

// Makes the folder, and checks that files can be made in it.
absl::Status PrepareOutputFolder(const std::filesystem::path& folder);

}  // namespace hexforge
