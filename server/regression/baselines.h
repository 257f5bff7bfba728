// Named batches, whose binaries are kept from eviction.
#pragma once

#include <string>
#include <vector>

#include "hexforge/v1/batch_service.pb.h"
#include "server/cache/blobs.h"
#include "server/regression/batch_records.pb.h"

namespace hexforge {

absl::Status CheckBaselineName(const std::string& name);
// NOT_FOUND, with suggestions.
absl::StatusOr<v1::Baseline> FindBaseline(Transaction& tx, const std::string& project, const std::string& name);

// What some cells made: each file once, without those that have been evicted.
struct KeptArtifacts {
  Files files;
  int lost_binaries = 0;
};
// Asks the blob store, so it is called outside any transaction. The files are safe for the pin time.
absl::StatusOr<KeptArtifacts> FindKeptArtifacts(Blobs& blobs, const std::string& project,
                                                const std::vector<records::Cell>& cells);
Files ArtifactsOf(const std::vector<records::Cell>& cells);

v1::Baseline StoreBaseline(Transaction& tx, const std::string& name, const records::Batch& batch,
                           const KeptArtifacts& artifacts);

// Thread-safe. BatchService says what its calls promise.
class Baselines {
 public:
  Baselines(Database& database, Blobs& blobs) : database_(database), blobs_(blobs) {}

  absl::StatusOr<v1::Baseline> Save(const std::string& project, const v1::SaveBaselineRequest& request);
  absl::StatusOr<v1::ListBaselinesResponse> List(const std::string& project, const v1::ListBaselinesRequest& request);
  absl::Status Delete(const std::string& project, const std::string& name);

 private:
  Database& database_;
  Blobs& blobs_;
};

}  // namespace hexforge
