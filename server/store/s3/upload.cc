#include "server/store/s3/upload.h"

// Only this older interface gives a digest's state.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include <array>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/os/status.h"
#include "server/store/blob_errors.h"

namespace hexforge {
namespace {

// S3 takes 10,000 parts of at least 5 MiB. These reach 496 GiB, and a writer holds one in memory.
int64_t PartBytes(size_t index) { return int64_t{8} << 20 << (index / 2000); }

// The parts that are in the bucket.
struct Progress {
  Progress() { SHA256_Init(&hash); }

  int64_t Bytes() const {
    int64_t bytes = 0;
    for (size_t i = 0; i < etags.size(); ++i) bytes += PartBytes(i);
    return bytes;
  }

  std::string upload;
  std::vector<std::string> etags;
  SHA256_CTX hash{};
};

// A note's lines are the upload's id, the hash's eight words, and the ETags. Parts are whole blocks of the hash, so
// the words and the length are all of its state.
std::string WriteNote(const Progress& progress) {
  return absl::StrCat(progress.upload, "\n", absl::StrJoin(progress.hash.h, "\n"), "\n",
                      absl::StrJoin(progress.etags, "\n"));
}

// A note that is absent or garbled is no progress.
absl::StatusOr<Progress> ReadNote(Bucket& bucket, const BlobId& id) {
  const absl::StatusOr<std::string> note = bucket.Get(KeyOf(id) + kNoteSuffix);
  if (absl::IsNotFound(note.status())) return Progress();
  HF_RETURN_IF_ERROR(note.status());
  const std::vector<std::string> lines = absl::StrSplit(*note, '\n');
  if (lines.size() < 10 || lines.size() > 10'009) return Progress();
  Progress progress;
  auto line = lines.begin();
  progress.upload = *line++;
  for (SHA_LONG& word : progress.hash.h) {
    if (!absl::SimpleAtoi(*line++, &word)) return Progress();
  }
  progress.etags.assign(line, lines.end());
  const int64_t bits = 8 * progress.Bytes();
  progress.hash.Nl = static_cast<SHA_LONG>(bits);
  progress.hash.Nh = static_cast<SHA_LONG>(bits >> 32);
  return progress;
}

// Two writers may share an upload. Each names the ETags of the bytes that it hashed, so S3 joins no others.
class S3Writer : public BlobWriter {
 public:
  S3Writer(Bucket& bucket, BlobId id, Progress progress, int64_t offset)
      : bucket_(bucket), id_(std::move(id)), progress_(std::move(progress)), known_(progress_.Bytes() - offset) {}

  absl::Status Append(absl::string_view bytes) override {
    const int64_t skipped = std::min(known_, std::ssize(bytes));
    known_ -= skipped;
    bytes.remove_prefix(skipped);
    while (!bytes.empty()) {
      // Only now is it known not to be the last.
      if (std::ssize(part_) == PartBytes(progress_.etags.size())) {
        HF_RETURN_IF_ERROR(SendPart());
        HF_RETURN_IF_ERROR(bucket_.Put(KeyOf(id_) + kNoteSuffix, WriteNote(progress_)));
      }
      const absl::string_view taken = bytes.substr(0, PartBytes(progress_.etags.size()) - part_.size());
      SHA256_Update(&progress_.hash, taken.data(), taken.size());
      part_.append(taken.data(), taken.size());
      bytes.remove_prefix(taken.size());
    }
    return absl::OkStatus();
  }

  absl::Status Commit() override {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> raw{};
    SHA256_Final(raw.data(), &progress_.hash);
    const std::string digest = absl::BytesToHexString(std::string(raw.begin(), raw.end()));
    if (digest != id_.sha256 || known_ > 0) {
      if (!progress_.upload.empty()) Abandon();
      return WrongDigest(id_.sha256, digest);
    }
    if (progress_.upload.empty()) return bucket_.Put(KeyOf(id_), part_);
    absl::Status status = part_.empty() ? absl::OkStatus() : SendPart();
    if (status.ok()) status = bucket_.CompleteUpload(KeyOf(id_), progress_.upload, progress_.etags);
    // Another writer may have finished first, or a try of ours whose answer was lost.
    if (!status.ok() && !bucket_.Size(KeyOf(id_)).ok()) return Failed(status);
    // If this fails, eviction drops them.
    DropS3Uploads(bucket_, id_).IgnoreError();
    bucket_.FreeHiddenVersions(KeyOf(id_)).IgnoreError();
    return absl::OkStatus();
  }

 private:
  absl::Status SendPart() {
    if (progress_.upload.empty()) {
      HF_ASSIGN_OR_RETURN(progress_.upload, bucket_.BeginUpload(KeyOf(id_)));
    }
    const absl::StatusOr<std::string> etag =
        bucket_.PutPart(KeyOf(id_), progress_.upload, static_cast<int>(progress_.etags.size()) + 1, part_);
    if (!etag.ok()) return Failed(etag.status());
    progress_.etags.push_back(*etag);
    part_.clear();
    return absl::OkStatus();
  }

  // The note of an upload that S3 has dropped would send every later writer the same way.
  absl::Status Failed(absl::Status error) {
    if (absl::IsAborted(error)) Abandon();
    return error;
  }

  void Abandon() {
    bucket_.AbortUpload(KeyOf(id_), progress_.upload).IgnoreError();
    bucket_.Delete(KeyOf(id_) + kNoteSuffix).IgnoreError();
  }

  Bucket& bucket_;
  const BlobId id_;
  Progress progress_;
  // How many of the next bytes the bucket has already.
  int64_t known_;
  // Hashed, and not yet sent.
  std::string part_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<BlobWriter>> StartS3Upload(Bucket& bucket, const BlobId& id, int64_t offset) {
  HF_ASSIGN_OR_RETURN(Progress progress, offset == 0 ? Progress() : ReadNote(bucket, id));
  HF_RETURN_IF_ERROR(CheckResumeOffset(offset, progress.Bytes()));
  return std::make_unique<S3Writer>(bucket, id, std::move(progress), offset);
}

int64_t S3BytesReceived(Bucket& bucket, const BlobId& id) { return ReadNote(bucket, id).value_or(Progress()).Bytes(); }

absl::Status DropS3Uploads(Bucket& bucket, const BlobId& id) {
  HF_RETURN_IF_ERROR(bucket.ListUploads(KeyOf(id), [&](const std::string& key, const std::string& upload) {
    return key == KeyOf(id) ? bucket.AbortUpload(key, upload) : absl::OkStatus();
  }));
  return bucket.Delete(KeyOf(id) + kNoteSuffix);
}

}  // namespace hexforge
