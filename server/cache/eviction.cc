#include "server/cache/eviction.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/cache/blobs.h"

namespace hexforge {
namespace {

// Conditions on the blob `b`, each with one argument.
constexpr char kIdle[] =
    "used < ? AND NOT EXISTS (SELECT 1 FROM pins p WHERE p.project = b.project AND p.sha256 = b.sha256)";
// Its holders are jobs and batches, which end, and none of them waits for the step.
constexpr char kHeldOnlyByOtherWork[] =
    "NOT EXISTS (SELECT 1 FROM pins p WHERE p.project = b.project AND p.sha256 = b.sha256 AND "
    "((p.holder NOT LIKE 'batch %' AND NOT EXISTS (SELECT 1 FROM jobs j WHERE j.id = p.holder)) OR "
    "EXISTS (SELECT 1 FROM waiters w LEFT JOIN cells c ON c.job_id = w.job_id AND c.stage IS NOT NULL "
    "WHERE w.step_id = ? AND "
    "p.holder IN (w.job_id, 'batch ' || c.batch_id))))";

using BytesByProject = std::map<std::string, int64_t>;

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
  Planner(Transaction& tx, const RoomRequest& request, const char* condition, Value argument)
      : tx_(tx), request_(request), condition_(condition), argument_(std::move(argument)) {}

  std::optional<std::vector<BlobId>> Plan() && {
    // Nobody knows yet whether a client's file is of any use, so only results win a project room that it can do
    // without.
    if (lacking_ > 0 && !request_.step_id.empty() && tx_.Integer("SELECT COUNT(*) FROM projects") > 1) TakeByShares();
    TakeOwn(lacking_);
    if (lacking_ > 0) TakeByShares();
    return lacking_ > 0 ? std::nullopt : std::optional(std::move(plan_));
  }

 private:
  // Each project gives what it has beyond its share, and the uploader's must do so first.
  void TakeByShares() {
    BytesByProject wanted;
    for (const Row& row :
         tx_.Run("SELECT project, SUM(size) FROM blobs WHERE project <> ? OR sha256 <> ? GROUP BY project",
                 {request_.id.project, request_.id.sha256})) {
      wanted[row[0].bytes] = row[1].integer - taken_[row[0].bytes];
    }
    const int64_t own = wanted[request_.id.project] += request_.size_bytes;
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
    // As an expression, the project does not tempt the database to sort all its blobs rather than follow `used`.
    const std::string query =
        absl::StrCat("SELECT project, sha256, size FROM blobs b WHERE project || '' IN (?, ?) AND ", condition_,
                     " ORDER BY used LIMIT ?");
    const auto done = [&] { return bytes <= 0 || lacking_ <= 0; };
    for (int64_t limit = 8; !done(); limit *= 8) {
      const std::vector<Row> rows = tx_.Run(query, {project, other, argument_, limit});
      for (const Row& row : rows) {
        if (done() || !seen_.emplace(row[0].bytes, row[1].bytes).second) continue;
        plan_.push_back({row[0].bytes, row[1].bytes});
        taken_[row[0].bytes] += row[2].integer;
        bytes -= row[2].integer;
        lacking_ -= row[2].integer;
      }
      if (std::ssize(rows) < limit) break;
    }
    return done();
  }

  Transaction& tx_;
  const RoomRequest& request_;
  const char* const condition_;
  const Value argument_;
  int64_t lacking_ = LackingBytes(tx_, request_);
  std::vector<BlobId> plan_;
  BytesByProject taken_;
  // An upload that goes on must not evict its own beginning.
  std::set<std::pair<std::string, std::string>> seen_ = {{request_.id.project, request_.id.sha256}};
};

}  // namespace

int64_t LackingBytes(Transaction& tx, const RoomRequest& request) {
  const int64_t reserved =
      tx.Integer("SELECT size FROM blobs WHERE project = ? AND sha256 = ?", {request.id.project, request.id.sha256});
  return tx.Integer("SELECT size FROM blob_total") - reserved + request.size_bytes - request.budget_bytes;
}

std::optional<std::vector<BlobId>> PlanEviction(Transaction& tx, const RoomRequest& request) {
  return Planner(tx, request, kIdle, request.idle_before).Plan();
}

bool MayFitLater(Transaction& tx, const RoomRequest& request) {
  return Planner(tx, request, kHeldOnlyByOtherWork, request.step_id).Plan().has_value();
}

bool IsIdle(Transaction& tx, const BlobId& id, const RoomRequest& request) {
  return tx
      .First(absl::StrCat("SELECT 1 FROM blobs b WHERE project = ? AND sha256 = ? AND ", kIdle),
             {id.project, id.sha256, request.idle_before})
      .has_value();
}

}  // namespace hexforge
