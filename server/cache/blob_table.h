// The database's account of the blob store, which transactions trust: what is there, its size, its last use, its pins.
#pragma once

#include "hexforge/v1/blob_service.pb.h"
#include "server/store/blob_store.h"
#include "server/store/database.h"

namespace hexforge {

using Files = google::protobuf::RepeatedPtrField<v1::File>;

// As the column `stored` has them. An absent blob is on its way in or out; a lost one went by itself.
enum class BlobState { kAbsent = 0, kStored = 1, kLost = 2 };

struct BlobRow {
  BlobId id;
  int64_t size = 0;
  absl::Time used = absl::UnixEpoch();
  BlobState state = BlobState::kAbsent;
  // Set while one server may be removing its bytes, and no other may write or rely on them.
  std::optional<absl::Time> removing_until;
};

std::optional<BlobRow> FindBlob(Transaction& tx, const BlobId& id);
bool IsStored(Transaction& tx, const std::string& project, const v1::File& file);
// These two keep the total in step.
void SaveBlob(Transaction& tx, const BlobRow& blob);
void ForgetBlob(Transaction& tx, const BlobId& id);
void TouchBlob(Transaction& tx, const BlobId& id);

// What the budget counts.
int64_t TotalBlobBytes(Transaction& tx);
void SetTotalBlobBytes(Transaction& tx, int64_t bytes);
// These two read every row.
std::map<std::string, int64_t> BlobBytesByProject(Transaction& tx);
bool IsRemovingAnyBlob(Transaction& tx);

// The least recently used of two projects' blobs. The first gives those that are neither pinned nor being removed, and
// were last used before that time. The second gives those that only jobs and batches pin, none waiting for the step.
std::vector<BlobRow> IdleBlobs(Transaction& tx, const std::string& project, const std::string& other, int64_t limit,
                               absl::Time used_before);
std::vector<BlobRow> BlobsOfOtherWork(Transaction& tx, const std::string& project, const std::string& other,
                                      int64_t limit, const std::string& step_id);

// Keeps the files until `holder` lets go of all that it pinned. The pin time starts then.
void Pin(Transaction& tx, const std::string& project, const Files& files, const std::string& holder);
void PinForWaitingJobs(Transaction& tx, const BlobId& id, const std::string& step_id);
void Unpin(Transaction& tx, const std::string& holder);
std::optional<std::string> AnyPinHolder(Transaction& tx, const BlobId& id);

}  // namespace hexforge
