#include "server/cache/eviction.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "server/access/projects.h"
#include "server/cache/blobs.h"

namespace hexforge {
namespace {

using BytesByProject = std::map<std::string, int64_t>;

// Beyond what is reserved for it already.
int64_t AddedBytes(Transaction& tx, const RoomRequest& request) {
  return request.size_bytes - FindBlob(tx, request.id).value_or(BlobRow()).size;
}

// The most that each may have for all to fit, where those that want less get what they want.
int64_t Share(const BytesByProject& wanted, int64_t budget_bytes) {
  std::multiset<int64_t> sizes;
  for (const auto& [project, bytes] : wanted) sizes.insert(bytes);
  int64_t left = std::ssize(sizes);
  for (const int64_t bytes : sizes) {
    if (bytes > budget_bytes / left) return budget_bytes / left;
    budget_bytes -= bytes;
    --left;
  }
  return INT64_MAX;
}

class Planner {
 public:
  Planner(Transaction& tx, const RoomRequest& request, bool for_later)
      : tx_(tx), request_(request), for_later_(for_later) {}

  std::optional<std::deque<BlobId>> Plan() && {
    // Nobody knows yet whether a client's file is of any use, so only results win a project room that it can do
    // without.
    if (lacking_ > 0 && !request_.step_id.empty() && ListProjects(tx_).projects_size() > 1) TakeByShares();
    TakeOwn(lacking_);
    if (lacking_ > 0) TakeByShares();
    return lacking_ > 0 ? std::nullopt : std::optional(std::move(plan_));
  }

 private:
  // Each project gives what it has beyond its share, and the uploader's must do so first.
  void TakeByShares() {
    BytesByProject wanted = BlobBytesByProject(tx_);
    for (const auto& [project, bytes] : taken_) wanted[project] -= bytes;
    const int64_t own = wanted[request_.id.project] += AddedBytes(tx_, request_);
    const int64_t share = Share(wanted, request_.budget_bytes);
    if (!TakeOwn(own - share)) return;
    for (const auto& [project, bytes] : wanted) {
      if (project != request_.id.project) Take(project, project, bytes - share);
    }
  }

  // A kit is idle only when no farm offers it any more, and is then of use to nobody.
  bool TakeOwn(int64_t bytes) { return Take(request_.id.project, kKitsProject, bytes); }

  // Plans the least recently used blobs of two projects, until they have `bytes` or nothing lacks. False if too few.
  bool Take(const std::string& project, const std::string& other, int64_t bytes) {
    const auto done = [&] { return bytes <= 0 || lacking_ <= 0; };
    for (int64_t limit = 8; !done(); limit *= 8) {
      const std::vector<BlobRow> rows = for_later_ ? BlobsOfOtherWork(tx_, project, other, limit, request_.step_id)
                                                   : IdleBlobs(tx_, project, other, limit, request_.idle_before);
      for (const BlobRow& blob : rows) {
        if (done() || !seen_.emplace(blob.id.project, blob.id.sha256).second) continue;
        plan_.push_back(blob.id);
        taken_[blob.id.project] += blob.size;
        bytes -= blob.size;
        lacking_ -= blob.size;
      }
      if (std::ssize(rows) < limit) break;
    }
    return done();
  }

  Transaction& tx_;
  const RoomRequest& request_;
  const bool for_later_;
  int64_t lacking_ = LackingBytes(tx_, request_);
  std::deque<BlobId> plan_;
  BytesByProject taken_;
  // An upload that goes on must not evict its own beginning.
  std::set<std::pair<std::string, std::string>> seen_ = {{request_.id.project, request_.id.sha256}};
};

}  // namespace

int64_t LackingBytes(Transaction& tx, const RoomRequest& request) {
  return TotalBlobBytes(tx) + AddedBytes(tx, request) - request.budget_bytes;
}

std::optional<std::deque<BlobId>> PlanEviction(Transaction& tx, const RoomRequest& request) {
  return Planner(tx, request, /*for_later=*/false).Plan();
}

bool MayFitLater(Transaction& tx, const RoomRequest& request) {
  return Planner(tx, request, /*for_later=*/true).Plan().has_value();
}

}  // namespace hexforge
