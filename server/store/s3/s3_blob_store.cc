#include "server/store/s3/s3_blob_store.h"

#include <fcntl.h>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/os/digest.h"
#include "common/os/status.h"
#include "server/store/blob_errors.h"
#include "server/store/s3/upload.h"

namespace hexforge {
namespace {

// Each range is a request of its own, so a failure repeats little, and a slow reader holds no connection.
constexpr int64_t kRangeBytes = 8 << 20;
constexpr int64_t kPieceBytes = 1 << 20;

template <typename T>
absl::StatusOr<T> ExplainAbsence(const BlobId& id, absl::StatusOr<T> result) {
  if (!absl::IsNotFound(result.status())) return result;
  return BlobIsAbsent(id);
}

// What else is in the bucket is not ours.
absl::Status TakeIfBlob(const std::string& key, absl::FunctionRef<absl::Status(const BlobId&)> take) {
  const std::vector<std::string> names = absl::StrSplit(absl::StripSuffix(key, kNoteSuffix), '/');
  return names.size() == 2 && IsSha256Hex(names[1]) ? take({names[0], names[1]}) : absl::OkStatus();
}

class S3BlobStore : public BlobStore {
 public:
  S3BlobStore(const S3Settings& settings, std::filesystem::path scratch, int keys_in_a_page)
      : bucket_(settings, keys_in_a_page), scratch_(std::move(scratch)) {}

  absl::Status Probe() { return bucket_.Probe(); }

  absl::StatusOr<std::unique_ptr<BlobWriter>> Write(const BlobId& id, int64_t offset) override {
    return StartS3Upload(bucket_, id, offset);
  }
  int64_t Received(const BlobId& id) override { return S3BytesReceived(bucket_, id); }
  absl::StatusOr<int64_t> Check(const BlobId& id) override { return ExplainAbsence(id, bucket_.Size(KeyOf(id))); }

  absl::Status Read(const BlobId& id, int64_t offset,
                    absl::FunctionRef<absl::Status(absl::string_view)> take) override {
    HF_ASSIGN_OR_RETURN(const int64_t size, Check(id));
    HF_RETURN_IF_ERROR(CheckOffset(offset, size));
    Sha256 hash;
    int64_t position = 0;
    do {
      const int64_t length = std::min(kRangeBytes, size - position);
      HF_ASSIGN_OR_RETURN(
          const std::string range,
          length == 0 ? std::string() : ExplainAbsence(id, bucket_.GetRange(KeyOf(id), position, length)));
      hash.Update(range);
      if (position + length == size && hash.Finish() != id.sha256) {
        HF_RETURN_IF_ERROR(bucket_.Delete(KeyOf(id)));
        return BlobWasCorrupt(id);
      }
      for (int64_t at = std::max<int64_t>(0, offset - position); at < length; at += kPieceBytes) {
        HF_RETURN_IF_ERROR(take(absl::string_view(range).substr(at, kPieceBytes)));
      }
      position += length;
    } while (position < size);
    return absl::OkStatus();
  }

  absl::StatusOr<MappedFile> Map(const BlobId& id) override {
    // The mapping outlives the file's name.
    HF_ASSIGN_OR_RETURN(const TempFolder folder, TempFolder::Create(scratch_));
    HF_ASSIGN_OR_RETURN(const Fd copy, OpenFile(folder.path() / "blob", O_WRONLY | O_CREAT, 0600));
    HF_RETURN_IF_ERROR(Read(id, 0, [&](absl::string_view piece) { return WriteAll(copy, piece); }));
    return MappedFile::Open(folder.path() / "blob");
  }

  absl::Status Remove(const BlobId& id) override {
    HF_RETURN_IF_ERROR(DropS3Uploads(bucket_, id));
    return bucket_.Delete(KeyOf(id));
  }

  absl::Status List(absl::FunctionRef<absl::Status(const BlobId&)> take) override {
    HF_RETURN_IF_ERROR(bucket_.List([&](const std::string& key) { return TakeIfBlob(key, take); }));
    return bucket_.ListUploads("", [&](const std::string& key, const std::string&) { return TakeIfBlob(key, take); });
  }

  absl::Status FreeHidden(const BlobId& id) override { return bucket_.FreeHiddenVersions(KeyOf(id)); }

  absl::Status ListHidden(absl::FunctionRef<absl::Status(const BlobId&)> take) override {
    HF_RETURN_IF_ERROR(TryFreeing());
    if (!bucket_.has_versions()) return absl::OkStatus();
    return bucket_.ListVersions("", [&](const ObjectVersion& version) {
      return version.is_latest || version.is_delete_marker ? absl::OkStatus() : TakeIfBlob(version.key, take);
    });
  }

  absl::Status TryFreeing() override {
    // Deleting an absent object leaves a marker too, if the bucket has versions.
    const std::string key = "_trial/" + RandomHex(8);
    HF_RETURN_IF_ERROR(Annotate(bucket_.Delete(key), "eviction needs the permission s3:DeleteObject"));
    return Annotate(bucket_.FreeHiddenVersions(key),
                    "the bucket has versions, so eviction frees nothing without the permissions s3:ListBucketVersions "
                    "and s3:DeleteObjectVersion");
  }

 private:
  Bucket bucket_;
  const std::filesystem::path scratch_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<BlobStore>> OpenS3BlobStore(const S3Settings& settings,
                                                           const std::filesystem::path& scratch, int keys_in_a_page) {
  auto store = std::make_unique<S3BlobStore>(settings, scratch, keys_in_a_page);
  HF_RETURN_IF_ERROR(Annotate(store->Probe(), "cannot use the bucket " + settings.bucket_url));
  return store;
}

}  // namespace hexforge
