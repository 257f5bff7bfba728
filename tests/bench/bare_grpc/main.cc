// The peer of the service's rows: gRPC with its default settings, and no token, database or resuming. It borrows the
// API's messages.
//
//   bare_grpc serve FOLDER                   prints its address; GetJob answers at once, with nothing
//   bare_grpc transfer ADDRESS SOURCE COPY   prints the seconds of the upload and the download, as JSON

#include <fcntl.h>
#include <grpcpp/grpcpp.h>
#include <unistd.h>

#include <iostream>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "common/os/digest.h"
#include "common/os/file.h"
#include "common/os/status.h"
#include "hexforge/v1/blob_service.grpc.pb.h"
#include "hexforge/v1/job_service.grpc.pb.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

grpc::Status ToGrpc(const absl::Status& status) {
  return status.ok() ? grpc::Status::OK : grpc::Status(grpc::INTERNAL, std::string(status.message()));
}

absl::Status FromGrpc(const grpc::Status& status) {
  return status.ok() ? absl::OkStatus() : absl::InternalError(status.error_message());
}

// Hashes what it sends, if it is given a hash.
template <typename Piece, typename Stream>
absl::Status Send(const fs::path& path, Stream& stream, Sha256* hash) {
  HF_ASSIGN_OR_RETURN(const Fd file, OpenFile(path, O_RDONLY));
  Piece piece;
  return ReadPieces(file, [&](absl::string_view bytes) {
    if (hash != nullptr) hash->Update(bytes);
    piece.mutable_data()->assign(bytes.data(), bytes.size());
    return stream.Write(piece) ? absl::OkStatus() : absl::UnavailableError("the stream was cut");
  });
}

// Gives the digest, once the file is synced.
template <typename Piece, typename Stream>
absl::StatusOr<std::string> Receive(Stream& stream, const fs::path& path) {
  HF_ASSIGN_OR_RETURN(const Fd file, OpenFile(path, O_WRONLY | O_CREAT | O_TRUNC));
  Sha256 hash;
  for (Piece piece; stream.Read(&piece);) {
    hash.Update(piece.data());
    HF_RETURN_IF_ERROR(WriteAll(file, piece.data()));
  }
  if (fsync(file.get()) != 0) return ErrnoError("cannot sync");
  return hash.Finish();
}

// Keeps a file under its digest, so a client that asks for what it sent knows that it arrived whole.
class Files final : public v1::BlobService::Service {
 public:
  explicit Files(fs::path folder) : folder_(std::move(folder)) {}

  grpc::Status UploadBlob(grpc::ServerContext*, grpc::ServerReader<v1::UploadBlobRequest>* stream,
                          v1::UploadBlobResponse*) override {
    const absl::StatusOr<std::string> digest = Receive<v1::UploadBlobRequest>(*stream, folder_ / "part");
    if (!digest.ok()) return ToGrpc(digest.status());
    fs::rename(folder_ / "part", folder_ / *digest);
    return ToGrpc(SyncFolder(folder_));
  }

  grpc::Status DownloadBlob(grpc::ServerContext*, const v1::DownloadBlobRequest* request,
                            grpc::ServerWriter<v1::DownloadBlobResponse>* stream) override {
    if (!IsSha256Hex(request->sha256())) return {grpc::INVALID_ARGUMENT, "not a digest"};
    return ToGrpc(Send<v1::DownloadBlobResponse>(folder_ / request->sha256(), *stream, nullptr));
  }

 private:
  const fs::path folder_;
};

class Answers final : public v1::JobService::Service {
  grpc::Status GetJob(grpc::ServerContext*, const v1::GetJobRequest*, v1::GetJobResponse*) override {
    return grpc::Status::OK;
  }
};

absl::Status Serve(const fs::path& folder) {
  Files files(folder);
  Answers answers;
  int port = 0;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                          .RegisterService(&files)
                          .RegisterService(&answers)
                          .BuildAndStart();
  if (server == nullptr) return absl::UnavailableError("cannot listen");
  std::cout << "127.0.0.1:" << port << '\n' << std::flush;
  server->Wait();
  return absl::OkStatus();
}

absl::Status Transfer(const std::string& address, const fs::path& source, const fs::path& copy) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  const auto stub =
      v1::BlobService::NewStub(grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments));
  const absl::Time start = absl::Now();
  Sha256 hash;
  grpc::ClientContext uploading;
  v1::UploadBlobResponse response;
  const auto up = stub->UploadBlob(&uploading, &response);
  HF_RETURN_IF_ERROR(Send<v1::UploadBlobRequest>(source, *up, &hash));
  up->WritesDone();
  HF_RETURN_IF_ERROR(FromGrpc(up->Finish()));

  const absl::Time middle = absl::Now();
  grpc::ClientContext downloading;
  v1::DownloadBlobRequest request;
  request.set_sha256(hash.Finish());
  const auto down = stub->DownloadBlob(&downloading, request);
  HF_ASSIGN_OR_RETURN(const std::string digest, Receive<v1::DownloadBlobResponse>(*down, copy));
  HF_RETURN_IF_ERROR(FromGrpc(down->Finish()));
  if (digest != request.sha256()) return absl::DataLossError("the download differs from the upload");
  absl::PrintF(R"({"upload": %f, "download": %f})", absl::ToDoubleSeconds(middle - start),
               absl::ToDoubleSeconds(absl::Now() - middle));
  return absl::OkStatus();
}

absl::Status Run(const std::vector<std::string>& words) {
  if (words.size() == 2 && words[0] == "serve") return Serve(words[1]);
  if (words.size() == 4 && words[0] == "transfer") return Transfer(words[1], words[2], words[3]);
  return absl::InvalidArgumentError("usage: bare_grpc serve FOLDER | transfer ADDRESS SOURCE COPY");
}

}  // namespace
}  // namespace hexforge

int main(int argc, char** argv) {
  const absl::Status status = hexforge::Run({argv + 1, argv + argc});
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
