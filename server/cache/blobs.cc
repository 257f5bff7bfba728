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
#include "server/events/events.h"

namespace hexforge {
namespace {

// A use is not recorded this soon after the last, which saves most of them a sync. Eviction waits that much longer.
absl::Duration UseGrain(const Blobs::Options& options) { return std::min(options.pin_time / 16, absl::Seconds(10)); }

// How long a server that dies or freezes in a removal keeps others from the blob. Bytes that it removes later are lost.
constexpr absl::Duration kRemovalTime = absl::Minutes(1);
constexpr absl::Duration kRemovalRecheck = absl::Milliseconds(50);

BlobRow RowOf(Transaction& tx, const BlobId& id) { return FindBlob(tx, id).value_or(BlobRow{id}); }

BlobRow BeginRemoval(Transaction& tx, BlobRow blob) {
  blob.state = BlobState::kAbsent;
  blob.removing_until = tx.Now() + kRemovalTime;
  SaveBlob(tx, blob);
  // FinishRemoval knows its own mark by the time, as the database has rounded it.
  return RowOf(tx, blob.id);
}

// Begins to remove, from the front of the plan, what is still idle, and no more than lacks.
std::vector<BlobRow> BeginEviction(Transaction& tx, const RoomRequest& request, std::deque<BlobId>& plan) {
  constexpr size_t kMostAtOnce = 8;
  std::vector<BlobRow> evicted;
  for (int64_t lacking = LackingBytes(tx, request); lacking > 0 && !plan.empty() && evicted.size() < kMostAtOnce;
       plan.pop_front()) {
    const std::optional<BlobRow> blob = FindBlob(tx, plan.front());
    if (!blob || blob->used >= request.idle_before || blob->removing_until || AnyPinHolder(tx, blob->id)) continue;
    lacking -= evicted.emplace_back(BeginRemoval(tx, *blob)).size;
  }
  return evicted;
}

// False if the blob is being removed.
bool NoteStored(Transaction& tx, const BlobId& id, int64_t size_bytes) {
  if (RowOf(tx, id).removing_until) return false;
  SaveBlob(tx, {id, size_bytes, tx.Now(), BlobState::kStored});
  return true;
}

void NoteLost(Transaction& tx, const BlobId& id) {
  const BlobRow blob = RowOf(tx, id);
  if (blob.state == BlobState::kStored) SaveBlob(tx, {id, blob.size, blob.used, BlobState::kLost});
}

Files OneFile(const BlobId& id, int64_t size_bytes = 0) {
  Files files;
  files.Add()->set_sha256(id.sha256);
  files[0].set_size_bytes(size_bytes);
  return files;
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

absl::StatusOr<std::vector<BlobRow>> Blobs::Use(const std::string& project, const Files& files) {
  std::vector<BlobRow> blobs;
  bool due = false;
  const auto look = [&](Transaction& tx) {
    blobs.clear();
    for (const v1::File& file : files) {
      const std::optional<BlobRow> found = FindBlob(tx, {project, file.sha256()});
      blobs.push_back(found.value_or(BlobRow{{project, file.sha256()}}));
      due = due || (found && found->used < tx.Now() - UseGrain(options_));
    }
  };
  HF_RETURN_IF_ERROR(database_.ReadFor(look));
  if (!due) return blobs;
  HF_RETURN_IF_ERROR(database_.WriteFor([&](Transaction& tx) {
    for (const BlobRow& blob : blobs) TouchBlob(tx, blob.id);
    look(tx);
  }));
  return blobs;
}

absl::StatusOr<std::vector<std::optional<int64_t>>> Blobs::Verify(const std::string& project, const Files& files) {
  for (const v1::File& file : files) HF_RETURN_IF_ERROR(CheckBlobFields(file.sha256(), file.size_bytes()));
  // Used first: a blob that is seen afterwards can no longer be evicted.
  HF_ASSIGN_OR_RETURN(const std::vector<BlobRow> blobs, Use(project, files));
  std::vector<std::optional<int64_t>> sizes;
  for (const BlobRow& blob : blobs) {
    const absl::StatusOr<int64_t> size = blob.removing_until ? absl::NotFoundError("") : store_.Check(blob.id);
    if (!IsLost(size.status())) HF_RETURN_IF_ERROR(size.status());
    bool there = size.ok();
    if (there && (blob.state != BlobState::kStored || blob.size != *size)) {
      HF_ASSIGN_OR_RETURN(there, database_.WriteFor([&](Transaction& tx) { return NoteStored(tx, blob.id, *size); }));
    } else if (!there && blob.state == BlobState::kStored) {
      HF_RETURN_IF_ERROR(database_.WriteFor([&](Transaction& tx) { NoteLost(tx, blob.id); }));
      // Another server may have confirmed an upload of it since it was missed.
      if (const absl::StatusOr<int64_t> again = store_.Check(blob.id); again.ok()) {
        HF_RETURN_IF_ERROR(database_.WriteFor([&](Transaction& tx) { NoteStored(tx, blob.id, *again); }));
      }
    }
    sizes.push_back(there ? std::optional(*size) : std::nullopt);
  }
  return sizes;
}

absl::StatusOr<std::vector<v1::MissingBlob>> Blobs::FindMissing(const std::string& project, const Files& files) {
  HF_ASSIGN_OR_RETURN(const std::vector<std::optional<int64_t>> sizes, Verify(project, files));
  std::vector<v1::MissingBlob> missing;
  absl::flat_hash_set<std::string> listed;
  for (int i = 0; i < files.size(); ++i) {
    const BlobId id{project, files[i].sha256()};
    const int64_t stated = files[i].size_bytes();
    if (sizes[i] && *sizes[i] != stated) return WrongSize(id, stated, absl::StrCat(*sizes[i]));
    if (sizes[i] || !listed.insert(id.sha256).second) continue;
    v1::MissingBlob& blob = missing.emplace_back();
    blob.set_sha256(id.sha256);
    blob.set_received_bytes(std::min(store_.Received(id), stated));
  }
  return missing;
}

absl::Status Blobs::Require(const std::string& project, const Files& files, absl::string_view if_missing) {
  HF_ASSIGN_OR_RETURN(const std::vector<v1::MissingBlob> missing, FindMissing(project, files));
  for (const v1::File& file : files) {
    if (missing.empty() || file.sha256() != missing[0].sha256()) continue;
    return absl::FailedPreconditionError(absl::StrCat(file.name(), " (", file.sha256(), ") ", if_missing));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Blobs::Wants(const BlobId& id, int64_t size_bytes, const std::string& step_id) {
  HF_ASSIGN_OR_RETURN(const std::vector<v1::MissingBlob> missing, FindMissing(id.project, OneFile(id, size_bytes)));
  if (missing.empty()) return false;
  if (size_bytes > options_.max_file_bytes) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the file has ", FormatBytes(size_bytes), ", but the server takes at most ",
        FormatBytes(options_.max_file_bytes), "; ", kWaitingWillNotHelp, ", so raise its --max-file-size"));
  }
  if (size_bytes > options_.budget_bytes) {
    return NoRoom({.id = id, .size_bytes = size_bytes, .budget_bytes = options_.budget_bytes, .step_id = step_id},
                  "is smaller", /*for_good=*/true);
  }
  return true;
}

absl::StatusOr<std::unique_ptr<BlobWriter>> Blobs::Upload(const BlobId& id, int64_t size_bytes, int64_t offset,
                                                          const std::string& step_id) {
  HF_ASSIGN_OR_RETURN(const bool wanted, Wants(id, size_bytes, step_id));
  if (!wanted) return nullptr;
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
  Use(id.project, OneFile(id)).IgnoreError();
  absl::Status read = store_.Read(id, offset, take);
  if (IsLost(read)) Verify(id.project, OneFile(id)).IgnoreError();
  return read;
}

absl::StatusOr<std::filesystem::path> Blobs::Locate(const BlobId& id) {
  HF_RETURN_IF_ERROR(CheckBlobFields(id.sha256, 0));
  Use(id.project, OneFile(id)).IgnoreError();
  return store_.Locate(id);
}

absl::Status Blobs::Adopt(const BlobId& id, const std::filesystem::path& file, int64_t size_bytes,
                          const std::string& step_id) {
  HF_ASSIGN_OR_RETURN(const bool wanted, Wants(id, size_bytes, step_id));
  if (!wanted) return absl::OkStatus();
  HF_RETURN_IF_ERROR(Reserve(id, size_bytes, step_id));
  HF_RETURN_IF_ERROR(store_.Adopt(id, file, size_bytes));
  return Confirm(id, size_bytes);
}

absl::Status Blobs::Reserve(const BlobId& id, int64_t size_bytes, const std::string& step_id) {
  RoomRequest request{.id = id, .size_bytes = size_bytes, .budget_bytes = options_.budget_bytes, .step_id = step_id};
  // Empty while it has to wait.
  const auto make_plan = [&](Transaction& tx) -> absl::StatusOr<std::deque<BlobId>> {
    if (RowOf(tx, id).removing_until) return std::deque<BlobId>();
    request.idle_before = tx.Now() - options_.pin_time - UseGrain(options_);
    if (std::optional<std::deque<BlobId>> plan = PlanEviction(tx, request)) return *std::move(plan);
    if (IsRemovingAnyBlob(tx)) return std::deque<BlobId>();
    const bool later = MayFitLater(tx, request);
    HF_RETURN_IF_ERROR(tx.status());
    if (later) return NoRoom(request, "is full of files in use", /*for_good=*/false);
    return NoRoom(request, "is taken by other projects' shares, baselines, or the files of this job or its batch",
                  /*for_good=*/true);
  };
  // Others may use the planned blobs, or take their room, between two transactions.
  for (std::deque<BlobId> plan;;) {
    std::vector<BlobRow> evicted;
    const auto reserve_or_evict = [&](Transaction& tx) {
      const BlobRow own = RowOf(tx, id);
      if (own.removing_until) return false;
      // Jobs may rely on what another upload has stored meanwhile.
      const bool stored = own.state == BlobState::kStored;
      if (!stored && LackingBytes(tx, request) > 0) {
        evicted = BeginEviction(tx, request, plan);
        return false;
      }
      SaveBlob(tx, {id, stored ? own.size : size_bytes, tx.Now(), stored ? BlobState::kStored : BlobState::kAbsent});
      PinForWaitingJobs(tx, id, step_id);
      return true;
    };
    HF_ASSIGN_OR_RETURN(const bool reserved, database_.WriteFor(reserve_or_evict));
    if (reserved) return absl::OkStatus();
    if (!evicted.empty()) {
      HF_RETURN_IF_ERROR(FinishRemoval(evicted, /*evicts=*/true));
      continue;
    }
    HF_ASSIGN_OR_RETURN(plan, database_.ReadFor(make_plan));
    if (plan.empty()) absl::SleepFor(kRemovalRecheck);
  }
}

absl::Status Blobs::Confirm(const BlobId& id, int64_t size_bytes) {
  const auto note_if_reserved = [&](Transaction& tx) {
    const std::optional<BlobRow> blob = FindBlob(tx, id);
    return blob && blob->size == size_bytes && NoteStored(tx, id, size_bytes);
  };
  HF_ASSIGN_OR_RETURN(const bool still_reserved, database_.WriteFor(note_if_reserved));
  if (still_reserved) return absl::OkStatus();
  // Its room was taken meanwhile, and the bytes with it if they had arrived by then.
  if (absl::Status room = Reserve(id, size_bytes); !room.ok()) {
    if (absl::IsResourceExhausted(room)) Release(id);
    return room;
  }
  HF_ASSIGN_OR_RETURN(const std::vector<std::optional<int64_t>> there, Verify(id.project, OneFile(id)));
  if (there[0]) return absl::OkStatus();
  return absl::AbortedError(absl::StrCat("the blob ", id.sha256, " was evicted as it arrived"));
}

void Blobs::Release(const BlobId& id) {
  const auto begun = database_.WriteFor([&](Transaction& tx) {
    const BlobRow blob = RowOf(tx, id);
    return blob.state == BlobState::kStored || blob.removing_until ? std::vector<BlobRow>()
                                                                   : std::vector{BeginRemoval(tx, blob)};
  });
  // If this fails, eviction gives the room back later.
  if (begun.ok()) FinishRemoval(*begun, /*evicts=*/false).IgnoreError();
}

absl::Status Blobs::FinishRemoval(const std::vector<BlobRow>& blobs, bool evicts) {
  // Each request needs time to end before others may upload the blob again.
  const absl::Time last_start = absl::Now() + kRemovalTime / 2;
  absl::Status status;
  size_t gone = 0;
  while (gone < blobs.size() && absl::Now() < last_start && (status = store_.Remove(blobs[gone].id)).ok()) ++gone;
  status.Update(database_.WriteFor([&](Transaction& tx) {
    for (size_t i = 0; i < blobs.size(); ++i) {
      const BlobRow& blob = blobs[i];
      if (RowOf(tx, blob.id).removing_until != blob.removing_until) continue;
      if (i < gone) ForgetBlob(tx, blob.id);
      if (i >= gone) SaveBlob(tx, {blob.id, blob.size, blob.used});
    }
  }));
  for (size_t i = 0; i < gone; ++i) {
    if (evicts) RecordEviction(blobs[i].size);
    if (const absl::Status freed = store_.FreeHidden(blobs[i].id); !freed.ok()) {
      LogError("the removed blob ", blobs[i].id.sha256,
               " takes room until `hexforge-server check --repair`: ", freed.message());
    }
  }
  return status;
}

}  // namespace hexforge
