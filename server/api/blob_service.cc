#include "absl/strings/match.h"
#include "common/os/installation.h"
#include "common/os/status.h"
#include "common/text/printable.h"
#include "hexforge/v1/blob_service.grpc.pb.h"
#include "server/api/gate.h"
#include "server/core/reach.h"

namespace hexforge {
namespace {

constexpr char kLeaseHeader[] = "hexforge-lease";

absl::Status StreamCut() { return absl::UnavailableError("the stream was cut"); }

absl::Status CheckLocalRequest(const std::string& sha256, const std::string& machine) {
  HF_RETURN_IF_ERROR(CheckBlobFields(sha256, 0));
  if (!machine.empty() && machine == MachineId()) return absl::OkStatus();
  return absl::FailedPreconditionError("the caller is not on the server's machine");
}

class BlobService final : public Service<v1::BlobService> {
 public:
  using Service::Service;

  Status FindMissingBlobs(ServerContext* context, const v1::FindMissingBlobsRequest* request,
                          v1::FindMissingBlobsResponse* response) override {
    return gate_.Handle(*context, Open::kToUploaders, [&](const Caller& caller) {
      HF_ASSIGN_OR_RETURN(const UploadScope scope,
                          ScopeOfUploads(*core_.database, caller, Header(*context, kLeaseHeader)));
      HF_ASSIGN_OR_RETURN(const auto missing, core_.blobs.FindMissing(scope.project, request->files()));
      response->mutable_missing()->Add(missing.begin(), missing.end());
      // It may have found a blob that the database took for lost, and that nobody will now upload.
      return core_.jobs.ResumeAfterUpload();
    });
  }

  Status UploadBlob(ServerContext* context, grpc::ServerReader<v1::UploadBlobRequest>* stream,
                    v1::UploadBlobResponse*) override {
    return gate_.Stream(*context, Open::kToUploaders, [&](const Caller& caller) {
      HF_ASSIGN_OR_RETURN(const UploadScope scope,
                          ScopeOfUploads(*core_.database, caller, Header(*context, kLeaseHeader)));
      v1::UploadBlobRequest piece;
      if (!stream->Read(&piece)) return absl::AbortedError("the upload ended before its first message");
      HF_ASSIGN_OR_RETURN(
          const std::unique_ptr<BlobWriter> writer,
          core_.blobs.Upload({scope.project, piece.sha256()}, piece.size_bytes(), piece.offset(), scope.step_id));
      if (writer != nullptr) {
        do {
          if (gate_.Abandoned(*context)) return StreamCut();
          HF_RETURN_IF_ERROR(writer->Append(piece.data()));
        } while (stream->Read(&piece));
        HF_RETURN_IF_ERROR(writer->Commit());
      }
      return core_.jobs.ResumeAfterUpload();
    });
  }

  Status DownloadBlob(ServerContext* context, const v1::DownloadBlobRequest* request,
                      grpc::ServerWriter<v1::DownloadBlobResponse>* stream) override {
    return gate_.Stream(*context, Open::kToAll, [&](const Caller& caller) {
      v1::DownloadBlobResponse piece;
      const auto send = [&](absl::string_view bytes) {
        piece.mutable_data()->assign(bytes.data(), bytes.size());
        return !gate_.Abandoned(*context) && stream->Write(piece) ? absl::OkStatus() : StreamCut();
      };
      const std::string& sha256 = request->sha256();
      HF_ASSIGN_OR_RETURN(const std::string project,
                          ProjectToRead(*core_.database, caller, Header(*context, kLeaseHeader), sha256));
      absl::Status sent = core_.blobs.Download({project, sha256}, request->offset(), send);
      if (!absl::IsNotFound(sent) || !piece.data().empty()) return sent;
      HF_ASSIGN_OR_RETURN(const bool in_kit, IsKitFile(*core_.database, sha256));
      return in_kit ? core_.blobs.Download({kKitsProject, sha256}, request->offset(), send) : sent;
    });
  }

  Status LocateBlob(ServerContext* context, const v1::LocateBlobRequest* request,
                    v1::LocateBlobResponse* response) override {
    return gate_.Handle(*context, Open::kToAll, [&](const Caller& caller) -> absl::Status {
      HF_ASSIGN_OR_RETURN(const std::string project,
                          ProjectToRead(*core_.database, caller, Header(*context, kLeaseHeader), request->sha256()));
      HF_RETURN_IF_ERROR(CheckLocalRequest(request->sha256(), request->machine()));
      HF_ASSIGN_OR_RETURN(const std::filesystem::path path, core_.blobs.Locate({project, request->sha256()}));
      if (Printable(path.string()) != path.string()) return absl::FailedPreconditionError("the path is not plain text");
      response->set_path(path.string());
      return absl::OkStatus();
    });
  }

  Status AdoptBlob(ServerContext* context, const v1::AdoptBlobRequest* request, v1::AdoptBlobResponse*) override {
    return gate_.Handle(*context, Open::kToUploaders, [&](const Caller& caller) {
      HF_ASSIGN_OR_RETURN(const UploadScope scope,
                          ScopeOfUploads(*core_.database, caller, Header(*context, kLeaseHeader)));
      HF_RETURN_IF_ERROR(CheckLocalRequest(request->sha256(), request->machine()));
      if (scope.step_id.empty()) return absl::FailedPreconditionError("only the holder of a lease can offer a file");
      // The ending keeps a caller from naming a file that was not meant for this. A NUL would cut it off.
      if (absl::StrContains(request->folder(), '\0')) return absl::InvalidArgumentError("the folder's name has a NUL");
      const std::string file = absl::StrCat(request->folder(), "/", request->sha256(), ".offered");
      HF_RETURN_IF_ERROR(
          core_.blobs.Adopt({scope.project, request->sha256()}, file, request->size_bytes(), scope.step_id));
      return core_.jobs.ResumeAfterUpload();
    });
  }
};

const ServiceRegistration<BlobService> kRegistration;

}  // namespace
}  // namespace hexforge
