// For tests/bench/transfer.py: uploads a file, downloads it again, and prints the seconds of each part and its own peak
// memory as JSON.

#include <sys/resource.h>

#include <iostream>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "client/connection/blobs.h"

namespace hexforge {
namespace {

absl::Status Measure(const char* config_file, const char* source, const char* copy) {
  HF_ASSIGN_OR_RETURN(const ClientConfig config, ReadClientConfig(config_file));
  Connection connection(OpenChannel(config), {});
  auto seconds = [last = absl::Now()]() mutable {
    const absl::Time start = std::exchange(last, absl::Now());
    return absl::ToDoubleSeconds(last - start);
  };
  HF_ASSIGN_OR_RETURN(const LocalFile local, DescribeFile(source, "source"));
  const double hash = seconds();
  HF_RETURN_IF_ERROR(UploadFiles(connection, {local}));
  const double upload = seconds();
  HF_RETURN_IF_ERROR(DownloadFile(connection, local.file, copy, {.same_machine = false}));
  const double download = seconds();
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  absl::PrintF(R"({"hash": %f, "upload": %f, "download": %f, "peak_kib": %d})", hash, upload, download,
               usage.ru_maxrss);
  return absl::OkStatus();
}

}  // namespace
}  // namespace hexforge

int main(int argc, char** argv) {
  const absl::Status status = argc == 4 ? hexforge::Measure(argv[1], argv[2], argv[3])
                                        : absl::InvalidArgumentError("usage: transfer_client CONFIG SOURCE COPY");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
