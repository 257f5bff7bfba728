#include "server/upkeep/check.h"

#include <array>
#include <set>

#include "common/os/status.h"
#include "common/text/printable.h"
#include "server/cache/blob_table.h"
#include "server/scheduler/leases.h"
#include "server/scheduler/steps.h"
#include "server/upkeep/tables.h"

namespace hexforge {
namespace {

// Each value in `column` of `table` must be a `key` of `target`.
struct Reference {
  const char* table;
  const char* column;
  const char* target;
  const char* key;
};

constexpr auto kReferences = std::to_array<Reference>({
    {"batch_entries", "batch_id", "batches", "id"},
    {"cells", "batch_id", "batches", "id"},
    {"job_tags", "job_seq", "jobs", "seq"},
    {"job_words", "job_seq", "jobs", "seq"},
    {"known_good", "step_id", "steps", "id"},
    {"logs", "step_id", "steps", "id"},
    {"results", "step_id", "steps", "id"},
    {"steps", "lane", "lanes", "id"},
    {"waiters", "job_id", "jobs", "id"},
    {"waiters", "step_id", "steps", "id"},
});

class Checker {
 public:
  Checker(Stores& stores, const CheckOptions& options)
      : dialect_(stores.dialect), database_(*stores.database), blobs_(*stores.blobs), options_(options) {}

  absl::StatusOr<CheckTotals> Run() {
    HF_RETURN_IF_ERROR(database_.Read([&](Transaction& tx) {
      CheckFile(tx);
      for (const Reference& reference : kReferences) CheckReference(tx, reference);
      CheckRecords<records::Job>(tx, "jobs", &Checker::CheckJob);
      CheckRecords<records::Step>(tx, "steps", &Checker::CheckStep);
      CheckRecords<records::Lease>(tx, "leases", nullptr);
      return UnlessStopped();
    }));
    // While a blob that someone deleted still has its row, and so keeps the versions that could bring it back.
    if (options_.repair) HF_RETURN_IF_ERROR(FreeHidden());
    const auto check_blob = [&](const Row& key) { return CheckBlob({key[0].bytes, key[1].bytes}); };
    HF_RETURN_IF_ERROR(Pager({"blobs", {"project", "sha256"}, 2}).ForEach(database_, check_blob));
    HF_RETURN_IF_ERROR(blobs_.List([&](const BlobId& id) { return CheckAccounted(id); }));
    HF_RETURN_IF_ERROR(database_.WriteFor([&](Transaction& tx) { CheckTotal(tx); }));
    return totals_;
  }

 private:
  absl::Status UnlessStopped() const {
    return options_.stop.stop_requested() ? absl::CancelledError("stopped before the check was done")
                                          : absl::OkStatus();
  }

  void Report(const std::string& problem, bool repaired = false) {
    ++totals_.problems;
    totals_.repaired += repaired ? 1 : 0;
    options_.report(Printable(problem, 1000) + (repaired ? " (repaired)" : ""));
  }

  void CheckFile(Transaction& tx) {
    if (dialect_ != Dialect::kSqlite) return;
    for (const std::string& line : tx.Texts("PRAGMA integrity_check")) {
      if (line != "ok") Report("the database's file is damaged: " + line);
    }
  }

  void CheckReference(Transaction& tx, const Reference& reference) {
    const auto& [table, column, target, key] = reference;
    for (const std::string& value : tx.Texts(absl::StrCat(
             "SELECT DISTINCT CAST(a.", column, " AS TEXT) FROM ", table, " a WHERE a.", column,
             " IS NOT NULL AND NOT EXISTS (SELECT 1 FROM ", target, " b WHERE b.", key, " = a.", column, ")"))) {
      Report(absl::StrCat(table, ".", column, " names ", value, ", which is not in ", target));
    }
  }

  template <typename Record>
  void CheckRecords(Transaction& tx, const std::string& table, void (Checker::*check)(Transaction&, const Record&)) {
    Pager pager({table, {"id", "record"}, 1});
    for (std::vector<Row> rows; UnlessStopped().ok() && !(rows = pager.Next(tx)).empty();) {
      for (const Row& row : rows) {
        if (Record record; !record.ParseFromString(row[1].bytes)) {
          Report(absl::StrCat("the record of ", row[0].bytes, " in ", table, " is corrupt"));
        } else if (check != nullptr) {
          (this->*check)(tx, record);
        }
      }
    }
  }

  void CheckJob(Transaction& tx, const records::Job& job) {
    for (const records::Node& node : job.plan().nodes()) {
      if (!IsLive(node.state()) || IsWaitingFor(tx, node.step_id(), job.view().id())) continue;
      Report(absl::StrCat("the job ", job.view().id(), " will not hear of its step ", node.step_id()));
    }
  }

  void CheckStep(Transaction& tx, const records::Step& step) {
    const v1::Step& view = step.view();
    if (view.state() == v1::STATE_QUEUED && !SeqOfQueuedStep(tx, view.id())) {
      Report(absl::StrCat("the step ", view.id(), " is queued in no lane"));
    }
    if (view.state() == v1::STATE_RUNNING && !FindLease(tx, step.lease_id()).value_or(StoredLease()).expires) {
      Report(absl::StrCat("the step ", view.id(), " runs without a lease"));
    }
  }

  absl::Status CheckBlob(const BlobId& id) {
    HF_RETURN_IF_ERROR(UnlessStopped());
    const absl::Status read = blobs_.Read(id, 0, [&](absl::string_view piece) {
      totals_.bytes += std::ssize(piece);
      return UnlessStopped();
    });
    totals_.blobs += read.ok() ? 1 : 0;
    if (!IsLost(read)) return read;
    // It may have been evicted or uploaded just now. It is missing only if the database had it all along.
    const auto is_expected = [&](Transaction& tx) {
      return FindBlob(tx, id).value_or(BlobRow()).state != BlobState::kAbsent;
    };
    if (absl::IsNotFound(read)) {
      const absl::StatusOr<bool> expected = database_.ReadFor(is_expected);
      if (!expected.value_or(false) || !IsLost(blobs_.Check(id).status())) return expected.status();
    }
    return database_.WriteFor([&](Transaction& tx) {
      if (absl::IsNotFound(read) && !is_expected(tx)) return;
      if (options_.repair && !FindBlob(tx, id).value_or(BlobRow()).removing_until) ForgetBlob(tx, id);
      const std::optional<std::string> holder = AnyPinHolder(tx, id);
      Report(
          absl::StrCat("the blob ", id.project, "/", id.sha256, absl::IsDataLoss(read) ? " is corrupt" : " is missing",
                       holder ? ", and needed by " + *holder : ""),
          options_.repair);
    });
  }

  absl::StatusOr<bool> IsAccounted(const BlobId& id) {
    if (id.project == kMarkProject) return true;
    return database_.ReadFor([&](Transaction& tx) { return FindBlob(tx, id).has_value(); });
  }

  absl::Status FreeHidden() {
    // All are listed first, as a listing goes on from a version that must still be there.
    std::set<std::pair<std::string, std::string>> hidden;
    HF_RETURN_IF_ERROR(blobs_.ListHidden([&](const BlobId& id) {
      hidden.emplace(id.project, id.sha256);
      return UnlessStopped();
    }));
    for (const auto& [project, sha256] : hidden) {
      HF_RETURN_IF_ERROR(UnlessStopped());
      HF_ASSIGN_OR_RETURN(const bool accounted, IsAccounted({project, sha256}));
      if (accounted) continue;
      HF_RETURN_IF_ERROR(blobs_.FreeHidden({project, sha256}));
      Report(absl::StrCat("the blob ", project, "/", sha256, " is gone, but the bucket keeps a version of it"), true);
    }
    return absl::OkStatus();
  }

  absl::Status CheckAccounted(const BlobId& id) {
    HF_RETURN_IF_ERROR(UnlessStopped());
    HF_ASSIGN_OR_RETURN(const bool accounted, IsAccounted(id));
    if (accounted) return absl::OkStatus();
    const absl::StatusOr<int64_t> whole = blobs_.Check(id);
    if (!IsLost(whole.status())) HF_RETURN_IF_ERROR(whole.status());
    const int64_t size = whole.ok() ? *whole : blobs_.Received(id);
    return database_.WriteFor([&](Transaction& tx) {
      if (FindBlob(tx, id)) return;
      // As never used, it is the first to be evicted.
      if (options_.repair)
        SaveBlob(tx, {id, size, absl::UnixEpoch(), whole.ok() ? BlobState::kStored : BlobState::kAbsent});
      if (!whole.ok() && size == 0) return;
      Report(absl::StrCat("the blob ", id.project, "/", id.sha256, " is outside the budget"), options_.repair);
    });
  }

  void CheckTotal(Transaction& tx) {
    int64_t sum = 0;
    for (const auto& [project, bytes] : BlobBytesByProject(tx)) sum += bytes;
    const int64_t total = TotalBlobBytes(tx);
    if (sum == total || !tx.status().ok()) return;
    if (options_.repair) SetTotalBlobBytes(tx, sum);
    Report(absl::StrCat("the blobs have ", sum, " bytes, but the budget counts ", total), options_.repair);
  }

  const Dialect dialect_;
  Database& database_;
  BlobStore& blobs_;
  const CheckOptions& options_;
  CheckTotals totals_;
};

}  // namespace

absl::StatusOr<CheckTotals> CheckInstallation(Stores& stores, const CheckOptions& options) {
  return Checker(stores, options).Run();
}

}  // namespace hexforge
