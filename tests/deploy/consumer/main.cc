// compile_model MODEL SOC OUTPUT: a program of another project, which uses the C++ client.

#include <iostream>

#include "client/connection/blobs.h"
#include "client/connection/jobs.h"

namespace {

absl::Status Compile(const std::filesystem::path& model, const std::string& soc, const std::filesystem::path& output) {
  HF_ASSIGN_OR_RETURN(const hexforge::ClientConfig config, hexforge::LoadClientConfig());
  hexforge::Connection connection(hexforge::OpenChannel(config), {});
  HF_ASSIGN_OR_RETURN(const hexforge::LocalFile file, hexforge::DescribeFile(model, model.filename()));
  HF_RETURN_IF_ERROR(hexforge::UploadFiles(connection, {file}));

  hexforge::v1::Job job;
  job.mutable_compile()->add_socs(soc);
  job.mutable_compile()->set_no_validate(true);
  *job.mutable_compile()->add_graphs()->mutable_model() = file.file;
  HF_ASSIGN_OR_RETURN(job, hexforge::SubmitJob(connection, job, /*request_id=*/""));
  HF_ASSIGN_OR_RETURN(job, hexforge::WatchJob(connection, job.id(), [](const auto&) { return absl::OkStatus(); }));
  if (job.state() != hexforge::v1::STATE_SUCCEEDED) return absl::UnknownError("see hexforge job " + job.id());
  return hexforge::DownloadFile(connection, job.targets(0).artifacts(0), output);
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 4 ? Compile(argv[1], argv[2], argv[3]) : absl::InvalidArgumentError("give MODEL SOC OUTPUT");
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
