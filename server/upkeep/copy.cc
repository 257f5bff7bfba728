#include "server/upkeep/copy.h"

#include "absl/strings/str_join.h"
#include "common/os/log.h"
#include "common/os/status.h"
#include "common/text/units.h"
#include "server/store/disk_blob_store.h"
#include "server/store/installation.h"
#include "server/store/postgres/postgres_database.h"
#include "server/store/sqlite_database.h"
#include "server/upkeep/tables.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

struct Copied {
  int64_t jobs = 0;
  int64_t rows = 0;
  int64_t blobs = 0;
  int64_t bytes = 0;
  int64_t lost = 0;

  std::string Describe() const {
    return absl::StrCat("copied ", rows, " rows (", jobs, " jobs) and ", blobs, " blobs (", FormatBytes(bytes), ")",
                        lost == 0 ? "" : absl::StrCat("; ", lost, " blobs were missing or corrupt"));
  }
};

absl::Status Stopped() { return absl::CancelledError("stopped before the copy was whole"); }

absl::Status CheckEmpty(Transaction& tx, const std::vector<Table>& tables) {
  for (const Table& table : tables) {
    if (tx.Integer("SELECT COUNT(*) FROM " + table.name) <= table.first_rows) continue;
    return absl::FailedPreconditionError(absl::StrCat("the database to fill has rows in '", table.name,
                                                      "' already; give a new one, and start no server on it first"));
  }
  return absl::OkStatus();
}

absl::Status CopyTables(Database& from, Stores& to, const std::stop_token& stop, Copied& copied) {
  HF_ASSIGN_OR_RETURN(const std::vector<Table> tables, ListTables());
  return to.database->Write([&](Transaction& target) {
    HF_RETURN_IF_ERROR(CheckEmpty(target, tables));
    HF_RETURN_IF_ERROR(from.Read([&](Transaction& source) {
      for (const Table& table : tables) {
        target.Run("DELETE FROM " + table.name);
        Pager pager(table);
        for (std::vector<Row> rows; target.status().ok() && !(rows = pager.Next(source)).empty();) {
          if (stop.stop_requested()) return Stopped();
          InsertRows(target, absl::StrCat(table.name, " (", absl::StrJoin(table.columns, ", "), ")"), rows);
          copied.rows += std::ssize(rows);
          if (table.name == "jobs") copied.jobs += std::ssize(rows);
        }
      }
      return absl::OkStatus();
    }));
    // The mark is of the other blob store.
    SaveMark(target, "");
    if (to.dialect == Dialect::kPostgres) ResumePostgresCounters(target);
    return absl::OkStatus();
  });
}

// Gives the size. Both stores check the digest.
absl::StatusOr<int64_t> CopyBlob(BlobStore& from, BlobStore& to, const BlobId& id, const std::stop_token& stop) {
  if (absl::StatusOr<int64_t> there = to.Check(id); !IsLost(there.status())) return there;
  HF_ASSIGN_OR_RETURN(const int64_t size, from.Check(id));
  HF_ASSIGN_OR_RETURN(std::unique_ptr<BlobWriter> writer, to.Write(id, 0));
  absl::Status status = from.Read(
      id, 0, [&](absl::string_view piece) { return stop.stop_requested() ? Stopped() : writer->Append(piece); });
  if (status.ok()) status = writer->Commit();
  if (status.ok()) return size;
  writer.reset();
  to.Remove(id).IgnoreError();
  return status;
}

absl::Status CopyBlobs(Database& listing, BlobStore& from, BlobStore& to, const std::stop_token& stop, Copied& copied) {
  return Pager({"blobs", {"project", "sha256", "stored"}, 2}).ForEach(listing, [&](const Row& row) {
    if (stop.stop_requested()) return Stopped();
    const absl::StatusOr<int64_t> size = CopyBlob(from, to, {row[0].bytes, row[1].bytes}, stop);
    if (!IsLost(size.status())) {
      HF_RETURN_IF_ERROR(size.status());
      ++copied.blobs;
      copied.bytes += *size;
    } else if (row[2].integer != 0) {
      LogWarning(size.status().message());
      ++copied.lost;
    }
    return absl::OkStatus();
  });
}

// Opening a database may migrate it, and the original may be read-only.
absl::StatusOr<std::unique_ptr<Database>> OpenCopyOfDatabase(const fs::path& folder, const fs::path& scratch) {
  for (const std::string& name : {std::string(kDatabaseFile), absl::StrCat(kDatabaseFile, "-wal")}) {
    std::error_code error;
    if (name != kDatabaseFile && !fs::exists(folder / name, error)) continue;
    fs::copy_file(folder / name, scratch / name, error);
    if (!error) fs::permissions(scratch / name, fs::perms::owner_write, fs::perm_options::add, error);
    if (error) {
      return absl::FailedPreconditionError(
          absl::StrCat("cannot copy ", (folder / name).string(), ": ", error.message()));
    }
  }
  return OpenSqliteDatabase(scratch / kDatabaseFile);
}

}  // namespace

absl::StatusOr<std::string> Backup(Stores& stores, const fs::path& folder, std::stop_token stop) {
  std::error_code error;
  if (fs::exists(folder, error) && !(fs::is_directory(folder, error) && fs::is_empty(folder, error))) {
    return absl::InvalidArgumentError(absl::StrCat(folder.string(), " exists; give a new or an empty folder"));
  }
  HF_RETURN_IF_ERROR(MakeSyncedFolder(folder));
  // Only a whole backup has a database, so no other can be restored.
  HF_ASSIGN_OR_RETURN(const TempFolder draft, TempFolder::Create(folder));
  Copied copied;
  {
    HF_ASSIGN_OR_RETURN(Stores backup, OpenStores(draft.path(), {}));
    HF_RETURN_IF_ERROR(CopyTables(*stores.database, backup, stop, copied));
    HF_RETURN_IF_ERROR(CopyBlobs(*backup.database, *stores.blobs, *backup.blobs, stop, copied));
  }
  // Closing the database has emptied its log into its file, unless the disk is full.
  if (fs::exists(draft.path() / absl::StrCat(kDatabaseFile, "-wal"), error)) {
    return absl::ResourceExhaustedError(absl::StrCat("cannot finish the database in ", folder.string()));
  }
  for (const char* name : {"blobs", kDatabaseFile}) {
    if (rename((draft.path() / name).c_str(), (folder / name).c_str()) != 0) return ErrnoError(folder.string());
    HF_RETURN_IF_ERROR(SyncFolder(folder));
  }
  return copied.Describe();
}

absl::StatusOr<std::string> Restore(const fs::path& folder, Stores& stores, std::stop_token stop) {
  HF_ASSIGN_OR_RETURN(const std::vector<Table> tables, ListTables());
  HF_RETURN_IF_ERROR(stores.database->Read([&](Transaction& tx) { return CheckEmpty(tx, tables); }));
  HF_ASSIGN_OR_RETURN(const TempFolder scratch, TempFolder::Create());
  HF_ASSIGN_OR_RETURN(const std::unique_ptr<Database> database, OpenCopyOfDatabase(folder, scratch.path()));
  HF_ASSIGN_OR_RETURN(const std::unique_ptr<BlobStore> blobs, OpenDiskBlobStore(folder / "blobs"));
  Copied copied;
  HF_RETURN_IF_ERROR(CopyBlobs(*database, *blobs, *stores.blobs, stop, copied));
  HF_RETURN_IF_ERROR(CopyTables(*database, stores, stop, copied));
  return copied.Describe();
}

}  // namespace hexforge
