// What every command that submits a job shares, whatever the kind of job.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/cli/command.h"
#include "client/cli/flags.h"
#include "client/cli/remote.h"
#include "common/os/file.h"

namespace hexforge {

// A job, and the files that it names.
struct JobRequest {
  explicit JobRequest(const Context& command) : context(&command) {}

  // Hashes a file, describes it in `file`, and notes it for upload. By default it goes by its base name.
  // A large one is not hashed unless the server would take it. CANCELLED after a stop.
  absl::Status Attach(const std::filesystem::path& path, v1::File& file, const std::string& name = "");
  // The same, but it also takes a folder of pictures.
  absl::Status AttachSamples(const std::filesystem::path& path, v1::File& file);

  const Context* context;
  v1::Job job;
  std::vector<LocalFile> files;
  // They hold those of `files` that were made for it.
  std::vector<std::shared_ptr<TempFolder>> scratch;
};

// Each field is the flag of that name, as typed.
struct SubmissionFlags {
  std::optional<std::string> output;
  std::string toolchain;
  std::string qnn_version;
  std::optional<std::string> timeout;
  bool no_cache = false;
  bool no_wait = false;
  int priority = 0;
  std::vector<std::string> labels;
  // The user's name if empty.
  std::string submitter;
  std::string request_id;
};

void AddSubmissionFlags(const FlagGroup& parent, SubmissionFlags& flags);

// A request with all but the job's `spec`. Call it before hashing any file, so that a wrong flag is refused at once.
absl::StatusOr<JobRequest> StartRequest(const Context& context, const SubmissionFlags& flags);

// The rest of a command: submits, follows, saves and prints as the flags say, and gives the job's exit status.
Outcome CarryOut(const Context& context, const SubmissionFlags& flags, const JobRequest& request,
                 JobJson json = nullptr);

}  // namespace hexforge
