// Blobs as plain HTTP bodies. Neither route holds more than a piece of one in memory.
#include <fcntl.h>
#include <unistd.h>

#include "absl/strings/ascii.h"
#include "common/http/client.h"
#include "common/os/digest.h"
#include "common/os/file.h"
#include "common/os/status.h"
#include "common/text/printable.h"
#include "common/text/units.h"
#include "hexforge/v1/blob_service.pb.h"
#include "server/http/forwarded_call.h"
#include "server/http/routes.h"

namespace hexforge {
namespace {

constexpr size_t kWriteBytes = 256 << 10;

std::unique_ptr<ForwardedCall> CallBlobService(const Exchange& exchange, const std::string& method) {
  return std::make_unique<ForwardedCall>(exchange.site.channel, *FindMethod("hexforge.v1.BlobService." + method),
                                         exchange.token);
}

absl::StatusOr<Quota::Share> StartTransfer(Site& site) {
  if (Quota::Share share = site.transfers.Take()) return share;
  return absl::ResourceExhaustedError("the server has too many transfers under way; try again later");
}

// The `name` parameter, or else `fallback`.
std::string FileName(const Exchange& exchange, const std::string& fallback) {
  const std::string name = Printable(exchange.request.get_param_value("name"), 1024);
  return name.empty() ? fallback : name;
}

absl::StatusOr<int64_t> SizeOfUpload(const Exchange& exchange) {
  const std::optional<int64_t> size = exchange.BodySize();
  if (!size || exchange.request.has_header("Content-Encoding")) {
    return WithHttpStatus(411, absl::InvalidArgumentError("an upload needs a Content-Length, and no encoding"));
  }
  const HttpEdge::Options& options = exchange.site.options;
  const int64_t most = std::min(options.max_file_bytes, options.blob_budget_bytes);
  if (*size <= most) return *size;
  return WithHttpStatus(
      413, absl::InvalidArgumentError(absl::StrCat("the file has ", FormatBytes(*size), ", but the server's ",
                                                   most == options.max_file_bytes ? "--max-file-size" : "--blob-budget",
                                                   " is ", FormatBytes(most))));
}

// It has no name, so that not even a crash leaves it behind.
absl::StatusOr<Fd> OpenSpool(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / ("upload-" + RandomHex(8));
  absl::StatusOr<Fd> spool = OpenFile(path, O_RDWR | O_CREAT | O_EXCL, 0600);
  unlink(path.c_str());
  return spool;
}

// Gives the body's digest, and leaves the spool at its start.
absl::StatusOr<std::string> SpoolBody(const Exchange& exchange, const Fd& spool) {
  Sha256 digest;
  std::string pending;
  const auto flush = [&] {
    digest.Update(pending);
    const absl::Status written = WriteAll(spool, pending);
    pending.clear();
    return exchange.site.closing ? absl::UnavailableError("the server is stopping") : written;
  };
  HF_RETURN_IF_ERROR(exchange.body([&](absl::string_view piece) {
    absl::StrAppend(&pending, piece);
    return pending.size() < kWriteBytes ? absl::OkStatus() : flush();
  }));
  HF_RETURN_IF_ERROR(flush());
  if (lseek(spool.get(), 0, SEEK_SET) != 0) return ErrnoError("cannot read an upload back");
  return digest.Finish();
}

absl::Status StoreSpool(const Exchange& exchange, const v1::File& file, const Fd& spool) {
  const std::unique_ptr<ForwardedCall> call = CallBlobService(exchange, "UploadBlob");
  v1::UploadBlobRequest piece;
  piece.set_sha256(file.sha256());
  piece.set_size_bytes(file.size_bytes());
  call->Write(piece);
  const absl::Status sent = ReadPieces(spool, [&](absl::string_view bytes) {
    piece.mutable_data()->assign(bytes.data(), bytes.size());
    return call->Write(piece) ? absl::OkStatus() : absl::CancelledError();
  });
  // The service answers early if it refuses the blob, or has it already.
  return sent.ok() || absl::IsCancelled(sent) ? call->Finish() : sent;
}

// In both of RFC 6266's forms: plain ASCII for old clients, and the exact name.
std::string Attachment(absl::string_view name) {
  name.remove_prefix(name.find_last_of("/\\") + 1);
  std::string plain(name);
  std::ranges::replace_if(plain, [](char c) { return !absl::ascii_isalnum(c) && c != '.' && c != '-'; }, '_');
  return absl::StrCat("attachment; filename=\"", plain, "\"; filename*=UTF-8''", PercentEncode(name));
}

}  // namespace

absl::Status UploadFile(Exchange& exchange) {
  // Only who may upload may ask this. Anyone else is refused before a byte is spooled.
  const std::unique_ptr<ForwardedCall> trial = CallBlobService(exchange, "FindMissingBlobs");
  trial->Write(v1::FindMissingBlobsRequest());
  HF_RETURN_IF_ERROR(trial->Finish());
  HF_ASSIGN_OR_RETURN(const int64_t size, SizeOfUpload(exchange));
  HF_ASSIGN_OR_RETURN(const Quota::Share transfer, StartTransfer(exchange.site));
  const Quota::Share room = exchange.site.spooled_bytes.Take(size);
  if (room == nullptr) return absl::ResourceExhaustedError("other uploads take all the room for now; try again later");

  HF_ASSIGN_OR_RETURN(const Fd spool, OpenSpool(exchange.site.options.spool_folder));
  v1::File file;
  HF_ASSIGN_OR_RETURN(*file.mutable_sha256(), SpoolBody(exchange, spool));
  file.set_size_bytes(size);
  file.set_name(FileName(exchange, ""));
  HF_RETURN_IF_ERROR(StoreSpool(exchange, file, spool));
  return exchange.SendJson(CompactJson(file));
}

absl::Status DownloadFile(Exchange& exchange) {
  using enum ForwardedCall::Reading;
  HF_ASSIGN_OR_RETURN(const Quota::Share transfer, StartTransfer(exchange.site));
  v1::DownloadBlobRequest request;
  request.set_sha256(Printable(exchange.rest));
  const std::shared_ptr<ForwardedCall> call = CallBlobService(exchange, "DownloadBlob");
  call->Write(request);
  // The status cannot wait for more than the first piece.
  ForwardedCall::Reading reading = call->Read();
  if (reading == kEnded) HF_RETURN_IF_ERROR(call->Finish());

  exchange.response.set_header("Content-Disposition", Attachment(FileName(exchange, request.sha256())));
  exchange.response.set_chunked_content_provider(
      "application/octet-stream", [transfer, call, reading](size_t, httplib::DataSink& sink) mutable {
        if (reading == kEnded) {
          // Without its last chunk, no client takes a corrupt file for whole.
          if (!call->Finish().ok()) return false;
          sink.done();
          return true;
        }
        const std::string& data = static_cast<const v1::DownloadBlobResponse&>(call->response()).data();
        if (!data.empty() && !sink.write(data.data(), data.size())) return false;
        reading = call->Read();
        return true;
      });
  return absl::OkStatus();
}

}  // namespace hexforge
