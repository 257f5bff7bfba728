#include "server/scheduler/locality.h"

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "common/text/units.h"
#include "server/scheduler/steps.h"

namespace hexforge {
namespace {

constexpr int kFilesOfAWorker = 64;

bool IsLarge(const v1::File& file) { return file.size_bytes() >= kLeastLocalBytes; }

// By worker.
absl::flat_hash_map<std::string, int64_t> KeptBytes(Transaction& tx, const records::Step& step) {
  absl::flat_hash_map<std::string, int64_t> bytes;
  for (const v1::File& file : step.work().task().inputs()) {
    if (!IsLarge(file)) continue;
    for (const std::string& worker_id : tx.Texts("SELECT worker_id FROM kept_inputs WHERE project = ? AND sha256 = ?",
                                                 {step.project(), file.sha256()})) {
      bytes[worker_id] += file.size_bytes();
    }
  }
  return bytes;
}

}  // namespace

void NoteKeptInputs(Transaction& tx, const std::string& project, const std::string& worker_id, const Files& files) {
  if (absl::c_none_of(files, IsLarge)) return;
  for (const v1::File& file : files) {
    if (!IsLarge(file)) continue;
    tx.Run(
        "INSERT INTO kept_inputs (project, sha256, worker_id, given) VALUES (?, ?, ?, ?) "
        "ON CONFLICT (project, sha256, worker_id) DO UPDATE SET given = excluded.given",
        {project, file.sha256(), worker_id, tx.Now()});
  }
  tx.Run(
      "DELETE FROM kept_inputs WHERE worker_id = ? AND given < "
      "(SELECT given FROM kept_inputs WHERE worker_id = ? ORDER BY given DESC LIMIT 1 OFFSET ?)",
      {worker_id, worker_id, kFilesOfAWorker - 1});
}

void ForgetKeptInputs(Transaction& tx, const std::string& worker_id) {
  tx.Run("DELETE FROM kept_inputs WHERE worker_id = ?", {worker_id});
}

std::optional<int64_t> ChooseLocalStep(Transaction& tx, const std::string& lane, int64_t oldest,
                                       const std::string& worker_id, const std::vector<std::string>& free_workers) {
  const std::map<int64_t, records::Step> steps = StepsInLane(tx, lane, oldest + kMostOvertakers);
  // Another claim has just taken them.
  if (steps.empty()) return oldest;
  std::optional<int64_t> first;
  for (const auto& [seq, step] : steps) {
    if (!first && absl::c_none_of(step.work().task().inputs(), IsLarge)) return seq;
    absl::flat_hash_map<std::string, int64_t> kept = KeptBytes(tx, step);
    const int64_t own = kept[worker_id];
    const bool is_new = absl::AbsDuration(tx.Now() - FromProto(step.view().create_time())) < kLocalityWait;
    if (is_new && absl::c_any_of(free_workers, [&](const std::string& other) { return kept[other] > own; })) continue;
    if (own > 0) return seq;
    if (!first) first = seq;
  }
  return first;
}

}  // namespace hexforge
