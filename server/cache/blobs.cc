#include "server/cache/blobs.h"

#include "absl/container/flat_hash_set.h"
#include "absl/time/clock.h"
#include "common/os/digest.h"
#include "common/os/log.h"
#include "common/os/status.h"
#include "common/text/no_room.h"
#include "common/text/printable.h"
#include "common/text/units.h"
#include "server/cache/eviction.h"
#include "server/cache/uses.h"
#include "server/events/events.h"

namespace hexforge {
namespace {

// A use is not recorded this soon after the last, which saves most of them a sync. Eviction waits that much longer.
absl::Duration UseGrain(const Blobs::Options& options) { return std::min(options.pin_time / 16, absl::Seconds(10)); }

// Gives the size that the budget counted.
int64_t Forget(Transaction& tx, const BlobId& id) {
  const int64_t size =
      tx.Integer("DELETE FROM blobs WHERE project = ? AND sha256 = ? RETURNING size", {id.project, id.sha256});
  tx.Run("UPDATE blob_total SET size = size - ?", {size});
  return size;
}

// Makes the budget count the blob at this size.
void Account(Transaction& tx, const BlobId& id, int64_t size_bytes, bool stored) {
  Forget(tx, id);
  tx.Run("INSERT INTO blobs (project, sha256, size, used, stored) VALUES (?, ?, ?, ?, ?)",
         {id.project, id.sha256, size_bytes, tx.Now(), stored});
  tx.Run("UPDATE blob_total SET size = size + ?", {size_bytes});
}

void PinBlob(Transaction& tx, const BlobId& id, const std::string& holder) {
  tx.Run("INSERT INTO pins (project, sha256, holder) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
         {id.project, id.sha256, holder});
}

void PinForWaitingJobs(Transaction& tx, const BlobId& id, const std::string& step_id) {
  for (const std::string& job : tx.Texts("SELECT job_id FROM waiters WHERE step_id = ?", {step_id})) {
    PinBlob(tx, id, job);
  }
}

// Evicts from the front of the plan what is still idle, and no more than lacks. Gives what it has evicted.
std::vector<BlobId> EvictSome(Transaction& tx, BlobStore& store, const RoomRequest& request,
                              absl::Span<const BlobId>& plan) {
  // Each may be a request to a bucket, while every other writer waits.
  constexpr size_t kMostAtOnce = 8;
  std::vector<BlobId> evicted;
  int64_t bytes = 0;
  for (; !plan.empty() && evicted.size() < kMostAtOnce && LackingBytes(tx, request) > 0; plan.remove_prefix(1)) {
    if (IsIdle(tx, plan.front(), request)) bytes += Forget(tx, evicted.emplace_back(plan.front()));
  }
  // Before the commit: a crash then leaves a row without bytes, which is only a miss, and never bytes without a row.
  for (const BlobId& id : evicted) {
    if (tx.status().ok()) tx.Fail(store.Remove(id));
  }
  if (tx.status().ok() && !evicted.empty()) RecordEvictions(std::ssize(evicted), bytes);
  return evicted;
}

// Not in a transaction, where every other writer would wait for it.
void FreeHidden(BlobStore& store, const BlobId& id) {
  if (const absl::Status freed = store.FreeHidden(id); !freed.ok()) {
    LogError("the removed blob ", id.sha256, " takes room until `hexforge-server check --repair`: ", freed.message());
  }
}

absl::Status NoRoom(const RoomRequest& request, absl::string_view why, bool for_good) {
  return absl::ResourceExhaustedError(absl::StrCat(
      "no room for ", FormatBytes(request.size_bytes), ": the server's budget of ", FormatBytes(request.budget_bytes),
      " ", why, "; ", for_good ? absl::StrCat(kWaitingWillNotHelp, ", so") : "try again later, or",
      " raise its --blob-budget"));
}

absl::Status WrongSize(const BlobId& id, int64_t stated, const std::string& found) {
  return absl::InvalidArgumentError(
      absl::StrCat("wrong size: the blob ", id.sha256, " was said to have ", stated, " bytes, but has ", found));
}

}  // namespace

absl::Status CheckBlobFields(const std::string& sha256, int64_t size_bytes) {
  if (!IsSha256Hex(sha256)) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", Printable(sha256, 80), "' is not a SHA-256 digest of 64 lower-case hex digits"));
  }
  if (size_bytes < 0) return absl::InvalidArgumentError(absl::StrCat("the blob ", sha256, " has a negative size"));
  return absl::OkStatus();
}

// Holds a stream to the size that room was made for.
class Blobs::Writer : public BlobWriter {
 public:
  Writer(Blobs& blobs, BlobId id, int64_t size, int64_t offset, std::unique_ptr<BlobWriter> writer)
      : blobs_(blobs), id_(std::move(id)), size_(size), position_(offset), writer_(std::move(writer)) {}

  absl::Status Append(absl::string_view bytes) override {
    // An upload that makes progress is in use, however long it takes.
    if (absl::Now() - reserved_ > blobs_.options_.pin_time / 4) {
      HF_RETURN_IF_ERROR(blobs_.Reserve(id_, size_));
      reserved_ = absl::Now();
    }
    position_ += std::ssize(bytes);
    return position_ > size_ ? Refuse(WrongSize(id_, size_, "more")) : writer_->Append(bytes);
  }

  absl::Status Commit() override {
    if (position_ < size_) {
      return absl::AbortedError(absl::StrCat("the upload was cut off after ", position_, " of ", size_, " bytes"));
    }
    const absl::Status status = writer_->Commit();
    if (absl::IsInvalidArgument(status)) return Refuse(status);
    return status.ok() ? blobs_.Confirm(id_, size_) : status;
  }

 private:
  absl::Status Refuse(absl::Status error) {
    writer_.reset();
    blobs_.Release(id_);
    return error;
  }

  Blobs& blobs_;
  const BlobId id_;
  const int64_t size_;
  int64_t position_;
  absl::Time reserved_ = absl::Now();
  std::unique_ptr<BlobWriter> writer_;
};

absl::StatusOr<std::vector<v1::MissingBlob>> Blobs::FindMissing(const std::string& project, const Files& files) {
  std::vector<BlobId> ids;
  for (const v1::File& file : files) {
    HF_RETURN_IF_ERROR(CheckBlobFields(file.sha256(), file.size_bytes()));
    ids.push_back({project, file.sha256()});
  }
  // Touched first: a blob that is seen afterwards can no longer be evicted.
  HF_RETURN_IF_ERROR(TouchAll(database_, ids, UseGrain(options_)));
  std::vector<v1::MissingBlob> missing;
  absl::flat_hash_set<std::string> listed;
  for (const v1::File& file : files) {
    const BlobId id{project, file.sha256()};
    const absl::StatusOr<int64_t> size = store_.Check(id);
    if (size.ok() && *size != file.size_bytes()) return WrongSize(id, file.size_bytes(), absl::StrCat(*size));
    if (!IsLost(size.status())) {
      HF_RETURN_IF_ERROR(size.status());
    } else if (listed.insert(id.sha256).second) {
      v1::MissingBlob& blob = missing.emplace_back();
      blob.set_sha256(id.sha256);
      blob.set_received_bytes(std::min(store_.Received(id), file.size_bytes()));
    }
  }
  return missing;
}

absl::StatusOr<std::unique_ptr<BlobWriter>> Blobs::Upload(const BlobId& id, int64_t size_bytes, int64_t offset,
                                                          const std::string& step_id) {
  Files files;
  files.Add()->set_sha256(id.sha256);
  files[0].set_size_bytes(size_bytes);
  HF_ASSIGN_OR_RETURN(const std::vector<v1::MissingBlob> missing, FindMissing(id.project, files));
  if (missing.empty()) return nullptr;
  if (size_bytes > options_.max_file_bytes) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the file has ", FormatBytes(size_bytes), ", but the server takes at most ",
        FormatBytes(options_.max_file_bytes), "; ", kWaitingWillNotHelp, ", so raise its --max-file-size"));
  }
  if (size_bytes > options_.budget_bytes) {
    return NoRoom({.id = id, .size_bytes = size_bytes, .budget_bytes = options_.budget_bytes, .step_id = step_id},
                  "is smaller", /*for_good=*/true);
  }
  if (offset < 0 || offset > size_bytes) {
    return absl::OutOfRangeError(absl::StrCat("offset ", offset, " is outside the blob's ", size_bytes, " bytes"));
  }
  HF_RETURN_IF_ERROR(Reserve(id, size_bytes, step_id));
  HF_ASSIGN_OR_RETURN(std::unique_ptr<BlobWriter> writer, store_.Write(id, offset));
  return std::make_unique<Writer>(*this, id, size_bytes, offset, std::move(writer));
}

absl::Status Blobs::Download(const BlobId& id, int64_t offset,
                             absl::FunctionRef<absl::Status(absl::string_view)> take) {
  HF_RETURN_IF_ERROR(CheckBlobFields(id.sha256, 0));
  // A full disk must not keep anyone from what is stored.
  TouchAll(database_, {id}, UseGrain(options_)).IgnoreError();
  return store_.Read(id, offset, take);
}

bool Blobs::Has(Transaction& tx, const std::string& project, const v1::File& file) {
  const absl::StatusOr<int64_t> size = store_.Check({project, file.sha256()});
  if (!IsLost(size.status())) tx.Fail(size.status());
  return size.ok() && *size == file.size_bytes();
}

void Blobs::Pin(Transaction& tx, const std::string& project, const Files& files, const std::string& holder) {
  for (const v1::File& file : files) PinBlob(tx, {project, file.sha256()}, holder);
}

void Blobs::Unpin(Transaction& tx, const std::string& holder) {
  const std::vector<Row> pins = tx.Run("SELECT project, sha256 FROM pins WHERE holder = ?", {holder});
  for (const Row& pin : pins) Touch(tx, {pin[0].bytes, pin[1].bytes}, UseGrain(options_));
  if (!pins.empty()) tx.Run("DELETE FROM pins WHERE holder = ?", {holder});
}

absl::Status Blobs::Reserve(const BlobId& id, int64_t size_bytes, const std::string& step_id) {
  RoomRequest request{.id = id, .size_bytes = size_bytes, .budget_bytes = options_.budget_bytes, .step_id = step_id};
  const auto make_plan = [&](Transaction& tx) -> absl::StatusOr<std::vector<BlobId>> {
    request.idle_before = tx.Now() - options_.pin_time - UseGrain(options_);
    if (std::optional<std::vector<BlobId>> plan = PlanEviction(tx, request)) return *std::move(plan);
    const bool later = MayFitLater(tx, request);
    HF_RETURN_IF_ERROR(tx.status());
    if (later) return NoRoom(request, "is full of files in use", /*for_good=*/false);
    return NoRoom(request, "is taken by other projects' shares, baselines, or the files of this job or its batch",
                  /*for_good=*/true);
  };
  // Others may use the planned blobs, or take their room, before this gets to write.
  for (bool reserved = false; !reserved;) {
    HF_ASSIGN_OR_RETURN(const std::vector<BlobId> plan, database_.ReadFor(make_plan));
    absl::Span<const BlobId> left = plan;
    do {
      std::vector<BlobId> evicted;
      HF_RETURN_IF_ERROR(database_.Write([&](Transaction& tx) {
        evicted = EvictSome(tx, store_, request, left);
        reserved = LackingBytes(tx, request) <= 0;
        if (!reserved) return absl::OkStatus();
        Account(tx, id, size_bytes, /*stored=*/false);
        if (!step_id.empty()) PinForWaitingJobs(tx, id, step_id);
        return absl::OkStatus();
      }));
      for (const BlobId& gone : evicted) FreeHidden(store_, gone);
    } while (!reserved && !left.empty());
  }
  return absl::OkStatus();
}

absl::Status Blobs::Confirm(const BlobId& id, int64_t size_bytes) {
  const auto mark_stored = [&](Transaction& tx) -> absl::StatusOr<bool> {
    return tx
        .First("UPDATE blobs SET stored = 1, used = ? WHERE project = ? AND sha256 = ? AND size = ? RETURNING size",
               {tx.Now(), id.project, id.sha256, size_bytes})
        .has_value();
  };
  HF_ASSIGN_OR_RETURN(const bool still_reserved, database_.WriteFor(mark_stored));
  if (still_reserved) return absl::OkStatus();
  // Its room was taken meanwhile, and the bytes with it if they had arrived by then.
  if (absl::Status room = Reserve(id, size_bytes); !room.ok()) {
    if (absl::IsResourceExhausted(room) && store_.Remove(id).ok()) FreeHidden(store_, id);
    return room;
  }
  const absl::Status there = store_.Check(id).status();
  if (IsLost(there)) return absl::AbortedError(absl::StrCat("the blob ", id.sha256, " was evicted as it arrived"));
  return there.ok() ? database_.WriteFor(mark_stored).status() : there;
}

void Blobs::Release(const BlobId& id) {
  // If this fails, eviction gives the room back later.
  database_
      .Write([&](Transaction& tx) {
        // Another writer may have sent the right bytes.
        const absl::StatusOr<int64_t> size = store_.Check(id);
        if (size.ok()) Account(tx, id, *size, /*stored=*/true);
        if (!IsLost(size.status())) return size.status();
        Forget(tx, id);
        return store_.Remove(id);
      })
      .IgnoreError();
  FreeHidden(store_, id);
}

}  // namespace hexforge
