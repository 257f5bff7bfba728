#include "server/upkeep/stores.h"

#include <sys/stat.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/os/digest.h"
#include "common/os/status.h"
#include "server/store/disk_blob_store.h"
#include "server/store/installation.h"
#include "server/store/postgres/postgres_database.h"
#include "server/store/s3/s3_blob_store.h"
#include "server/store/sqlite_database.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

constexpr char kScratchFolder[] = "scratch";

// No error repeats what was given, which may hold a password.
absl::StatusOr<std::unique_ptr<Database>> OpenDatabase(const fs::path& data, const StoreOptions& options) {
  if (options.database.empty()) return OpenSqliteDatabase(data / kDatabaseFile);
  // A secret's file often ends in a line break.
  const std::string url(absl::StripAsciiWhitespace(options.database));
  if (!absl::StartsWith(url, "postgres://") && !absl::StartsWith(url, "postgresql://")) {
    return absl::InvalidArgumentError("--database must begin with postgres://; leave it out for SQLite in --data");
  }
  return OpenPostgresDatabase({.url = url, .connections = options.database_connections});
}

absl::StatusOr<std::unique_ptr<BlobStore>> OpenBlobStore(const fs::path& data, const StoreOptions& options) {
  if (options.blobs.empty()) return OpenDiskBlobStore(data / "blobs");
  const std::string place(absl::StripAsciiWhitespace(options.blobs));
  if (absl::StartsWith(place, "s3://")) {
    HF_ASSIGN_OR_RETURN(const S3Settings settings, ReadS3Settings(place));
    return OpenS3BlobStore(settings, data / kScratchFolder);
  }
  if (absl::StrContains(place, ':')) {
    return absl::InvalidArgumentError(
        "--blobs must be s3://BUCKET/PREFIX or a folder; a host goes in AWS_ENDPOINT_URL");
  }
  return OpenDiskBlobStore(place);
}

// Gives the database's mark afterwards. Unless it may `replace` one, another server's that came first stays.
absl::StatusOr<std::string> WriteMark(Stores& stores, bool replace) {
  const std::string text = absl::StrCat("Hexforge installation ", RandomHex(16), "\n");
  HF_ASSIGN_OR_RETURN(const std::unique_ptr<BlobWriter> writer,
                      stores.blobs->Write({kMarkProject, Sha256Hex(text)}, 0));
  HF_RETURN_IF_ERROR(writer->Append(text));
  HF_RETURN_IF_ERROR(writer->Commit());
  return stores.database->WriteFor([&](Transaction& tx) {
    if (replace || LoadMark(tx).empty()) SaveMark(tx, Sha256Hex(text));
    return LoadMark(tx);
  });
}

}  // namespace

absl::StatusOr<Fd> LockDataFolder(const fs::path& data) {
  // The folder holds users' models and logs.
  umask(S_IRWXG | S_IRWXO);
  HF_RETURN_IF_ERROR(MakeSyncedFolder(data));
  absl::StatusOr<Fd> lock = LockFile(data / "server.lock");
  HF_RETURN_IF_ERROR(Annotate(lock.status(), "cannot use the data folder"));
  RemoveTree(data / kScratchFolder);
  HF_RETURN_IF_ERROR(MakeFolder(data / kScratchFolder));
  return lock;
}

absl::StatusOr<Stores> OpenStores(const fs::path& data, const StoreOptions& options) {
  Stores stores{.dialect = options.database.empty() ? Dialect::kSqlite : Dialect::kPostgres};
  HF_ASSIGN_OR_RETURN(stores.database, OpenDatabase(data, options));
  HF_ASSIGN_OR_RETURN(stores.blobs, OpenBlobStore(data, options));
  return stores;
}

absl::Status MarkBlobStore(Stores& stores) { return WriteMark(stores, /*replace=*/true).status(); }

absl::Status CheckMark(Stores& stores, bool claim) {
  absl::StatusOr<std::string> mark = stores.database->ReadFor(LoadMark);
  if (mark.ok() && mark->empty() && claim) mark = WriteMark(stores, /*replace=*/false);
  if (!mark.ok() || mark->empty()) return mark.status();
  const absl::Status found = stores.blobs->Check({kMarkProject, *mark}).status();
  if (!IsLost(found)) return found;
  return absl::FailedPreconditionError(
      "this database's blobs are in another store: give every server the same --blobs. If that store is lost, "
      "`hexforge-server check --repair --new-blob-store` takes this one in its place");
}

}  // namespace hexforge
