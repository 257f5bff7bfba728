#include "client/connection/blobs.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <limits>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "client/connection/at_once.h"
#include "client/connection/same_machine.h"
#include "common/os/digest.h"
#include "common/os/file.h"
#include "hexforge/v1/blob_service.pb.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kPieceBytes = 1 << 20;

absl::Status AsLocal(const absl::Status& status) {
  return status.ok() || absl::IsResourceExhausted(status) ? status : absl::FailedPreconditionError(status.message());
}

absl::Status ChangedError(const LocalFile& local) {
  return absl::FailedPreconditionError(absl::StrCat(local.path.string(), " changed while it was being uploaded"));
}

absl::Status UploadFrom(Connection& connection, const LocalFile& local, int64_t offset, const Transfer& transfer) {
  const absl::StatusOr<Fd> source = OpenFile(local.path, O_RDONLY);
  HF_RETURN_IF_ERROR(AsLocal(source.status()));
  const int64_t size = local.file.size_bytes();
  v1::UploadBlobRequest request;
  request.set_sha256(local.file.sha256());
  request.set_size_bytes(size);
  request.set_offset(offset);
  int64_t done = offset;
  const auto read_piece = [&]() -> absl::Status {
    std::string& piece = *request.mutable_data();
    piece.resize(std::min(kPieceBytes, size - done));
    const ssize_t count = TEMP_FAILURE_RETRY(pread(source->get(), piece.data(), piece.size(), done));
    if (count < 0) return AsLocal(ErrnoError(absl::StrCat("cannot read ", local.path.string())));
    if (count == 0 && done < size) return ChangedError(local);
    piece.resize(count);
    done += count;
    return absl::OkStatus();
  };
  const auto next_request = [&]() -> absl::StatusOr<bool> {
    if (transfer.on_progress) transfer.on_progress(local.file, done);
    if (done == size) return false;
    request.clear_sha256();
    request.clear_size_bytes();
    request.clear_offset();
    HF_RETURN_IF_ERROR(read_piece());
    return true;
  };
  HF_RETURN_IF_ERROR(read_piece());
  v1::UploadBlobResponse response;
  const absl::Status sent = connection.Run({.request = request,
                                            .response = response,
                                            .next_request = next_request,
                                            .stop = transfer.stop,
                                            .lease_id = transfer.lease_id});
  // What an earlier upload left may have been wrong. The server has dropped it, so the next try starts afresh.
  const bool bad_start = absl::IsInvalidArgument(sent) && offset > 0;
  if (absl::IsAborted(sent) || absl::IsOutOfRange(sent) || bad_start) return absl::UnavailableError(sent.message());
  if (absl::IsInvalidArgument(sent)) return Annotate(ChangedError(local), sent.message());
  return absl::IsResourceExhausted(sent) ? Annotate(sent, absl::StrCat("the server refused ", local.file.name()))
                                         : sent;
}

absl::Status CorruptError(const v1::File& file) {
  return absl::DataLossError(absl::StrCat("the server's copy of ", file.name(), " is corrupt"));
}

using TakePiece = absl::FunctionRef<absl::Status(absl::string_view)>;

absl::Status Receive(Connection& connection, const v1::File& file, const Transfer& transfer, bool& resumed,
                     TakePiece take) {
  int64_t done = 0;
  const absl::Status received = connection.Retry(transfer.stop, [&](bool& progressed) {
    resumed = done > 0;
    v1::DownloadBlobRequest request;
    request.set_sha256(file.sha256());
    request.set_offset(done);
    v1::DownloadBlobResponse response;
    const auto on_response = [&] {
      done += std::ssize(response.data());
      progressed = true;
      return take(response.data());
    };
    return connection.Run({.request = request,
                           .response = response,
                           .on_response = on_response,
                           .stop = transfer.stop,
                           .lease_id = transfer.lease_id});
  });
  return absl::IsOutOfRange(received) ? CorruptError(file) : received;
}

// `read` passes the blob's bytes to its argument.
absl::Status Save(const v1::File& file, const fs::path& target, const Transfer& transfer,
                  absl::FunctionRef<absl::Status(TakePiece)> read) {
  const fs::path path = target.parent_path() / absl::StrCat(".", RandomHex(8), ".part");
  const absl::StatusOr<Fd> draft = OpenFile(path, O_WRONLY | O_CREAT | O_EXCL);
  HF_RETURN_IF_ERROR(AsLocal(draft.status()));
  const absl::Cleanup remove_draft = [&] { unlink(path.c_str()); };
  Sha256 hash;
  int64_t done = 0;
  HF_RETURN_IF_ERROR(read([&](absl::string_view piece) -> absl::Status {
    if (transfer.stop.stop_requested()) return absl::CancelledError("interrupted");
    HF_RETURN_IF_ERROR(AsLocal(Annotate(WriteAndHash(*draft, piece, hash), file.name())));
    // The disk works while the rest arrives, so that the sync has little left to wait for.
    if (transfer.sync) sync_file_range(draft->get(), done, std::ssize(piece), SYNC_FILE_RANGE_WRITE);
    done += std::ssize(piece);
    if (done > file.size_bytes()) return CorruptError(file);
    if (transfer.on_progress) transfer.on_progress(file, done);
    return absl::OkStatus();
  }));
  if (hash.Finish() != file.sha256()) return CorruptError(file);
  const bool synced = !transfer.sync || fdatasync(draft->get()) == 0;
  if (synced && rename(path.c_str(), target.c_str()) == 0) return absl::OkStatus();
  return AsLocal(ErrnoError(absl::StrCat("cannot write ", target.string())));
}

absl::Status CopyFrom(const fs::path& source, const v1::File& file, const fs::path& target, const Transfer& transfer) {
  HF_ASSIGN_OR_RETURN(const Fd opened, OpenFile(source, O_RDONLY));
  return Save(file, target, transfer, [&](TakePiece take) { return ReadPieces(opened, take); });
}

}  // namespace

absl::StatusOr<LocalFile> DescribeFile(const fs::path& path, const std::string& name, std::stop_token stop) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) return absl::FailedPreconditionError(absl::StrCat("cannot open ", path.string(), ": ", error.message()));
  if (!fs::is_regular_file(status)) {
    const char* what = fs::is_directory(status) ? " is a folder, not a file" : " is not a regular file";
    return absl::FailedPreconditionError(absl::StrCat(path.string(), what));
  }
  const absl::StatusOr<FileDigest> digest = DigestFile(path, stop);
  if (absl::IsCancelled(digest.status())) return digest.status();
  HF_RETURN_IF_ERROR(AsLocal(digest.status()));
  LocalFile local{.path = path};
  local.file.set_name(name);
  local.file.set_sha256(digest->sha256);
  local.file.set_size_bytes(digest->size_bytes);
  return local;
}

absl::Status CheckUploadSize(Connection& connection, const std::string& name, int64_t size_bytes,
                             std::stop_token stop) {
  v1::UploadBlobRequest request;
  request.set_sha256(RandomHex(32));
  request.set_size_bytes(size_bytes);
  // The server judges the size before the offset, which is wrong on purpose.
  request.set_offset(size_bytes + 1);
  const absl::Status answer = connection.Ask<v1::UploadBlobResponse>(request, stop).status();
  if (absl::IsOutOfRange(answer)) return absl::OkStatus();
  return absl::IsResourceExhausted(answer) ? Annotate(answer, "the server refused " + name) : answer;
}

absl::Status UploadFiles(Connection& connection, const std::vector<LocalFile>& files, const Transfer& transfer) {
  if (files.empty()) return absl::OkStatus();
  v1::FindMissingBlobsRequest request;
  for (const LocalFile& local : files) *request.add_files() = local.file;
  int64_t least_left = std::numeric_limits<int64_t>::max();
  return connection.Retry(transfer.stop, [&](bool& progressed) -> absl::Status {
    v1::FindMissingBlobsResponse response;
    HF_RETURN_IF_ERROR(connection.Run({.request = request,
                                       .response = response,
                                       .timeout = absl::Minutes(1),
                                       .stop = transfer.stop,
                                       .lease_id = transfer.lease_id}));
    absl::flat_hash_map<std::string, int64_t> received;
    for (const v1::MissingBlob& blob : response.missing()) received[blob.sha256()] = blob.received_bytes();
    std::vector<std::pair<const LocalFile*, int64_t>> uploads;
    int64_t left = 0;
    for (const LocalFile& local : files) {
      const auto missing = received.extract(local.file.sha256());
      if (!missing) continue;
      const int64_t offset = missing.mapped() <= local.file.size_bytes() ? missing.mapped() : 0;
      uploads.emplace_back(&local, offset);
      left += local.file.size_bytes() - offset;
    }
    progressed = left < least_left;
    least_left = std::min(left, least_left);
    return RunAtOnce(uploads.size(), transfer.streams, [&](size_t index) {
      return UploadFrom(connection, *uploads[index].first, uploads[index].second, transfer);
    });
  });
}

absl::Status DownloadFile(Connection& connection, const v1::File& file, const fs::path& target,
                          const Transfer& transfer) {
  const std::optional<fs::path> stored = LocateOnServer(connection, file, transfer);
  if (stored && CopyFrom(*stored, file, target, transfer).ok()) return absl::OkStatus();
  bool resumed = false;
  const auto receive = [&](TakePiece take) { return Receive(connection, file, transfer, resumed, take); };
  const absl::Status status = Save(file, target, transfer, receive);
  // Only a read of the whole lets the server see that its copy is corrupt, and drop it.
  return absl::IsDataLoss(status) && resumed ? Save(file, target, transfer, receive) : status;
}

}  // namespace hexforge
