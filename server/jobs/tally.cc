#include "server/jobs/tally.h"

#include "common/text/units.h"
#include "server/events/job_outcome.h"
#include "server/jobs/search.h"

namespace hexforge {
namespace {

constexpr int kMaxCauses = 10;
constexpr absl::Duration kDay = absl::Hours(24);
constexpr char kSums[] =
    "SELECT CAST(SUM(succeeded) AS BIGINT), CAST(SUM(failed) AS BIGINT), CAST(SUM(cancelled) AS BIGINT), "
    "CAST(SUM(hits) AS BIGINT), CAST(SUM(misses) AS BIGINT), CAST(SUM(saved) AS BIGINT) FROM job_days "
    "WHERE project = ? AND day >= ? AND day <= ?";

int64_t DayOf(absl::Time time) { return (time - absl::UnixEpoch()) / kDay; }

v1::Tally SumDays(Transaction& tx, const std::string& project, int64_t first, int64_t last) {
  const Row sums = tx.First(kSums, {project, first, last}).value_or(Row(6));
  v1::Tally tally;
  *tally.mutable_start_time() = ToProto(absl::UnixEpoch() + first * kDay);
  tally.set_succeeded_jobs(sums[0].integer);
  tally.set_failed_jobs(sums[1].integer);
  tally.set_cancelled_jobs(sums[2].integer);
  tally.set_cache_hits(sums[3].integer);
  tally.set_cache_misses(sums[4].integer);
  *tally.mutable_time_saved() = ToProto(absl::Microseconds(sums[5].integer));
  return tally;
}

void TallyCauses(Transaction& tx, const records::Job& job, int64_t day) {
  for (const auto& [cause, diagnosis] : CausesOf(job.view())) {
    v1::FailureCause example;
    example.set_cause(cause);
    example.set_last_job_id(job.view().id());
    example.set_summary(diagnosis->summary());
    example.set_fault(diagnosis->fault());
    tx.Run(
        "INSERT INTO cause_days (project, day, cause, jobs, record) VALUES (?, ?, ?, 1, ?) "
        "ON CONFLICT (project, day, cause) DO UPDATE SET jobs = cause_days.jobs + 1, record = excluded.record",
        {job.project(), day, cause, example});
    IndexCause(tx, job, cause);
  }
}

}  // namespace

void TallyJob(Transaction& tx, const records::Job& job) {
  const v1::Job& view = job.view();
  const CacheUse cache = CacheUseOf(view);
  const int64_t day = DayOf(FromProto(view.end_time()));
  tx.Run(
      "INSERT INTO job_days (project, day, succeeded, failed, cancelled, hits, misses, saved) "
      "VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (project, day) DO UPDATE SET "
      "succeeded = job_days.succeeded + excluded.succeeded, failed = job_days.failed + excluded.failed, "
      "cancelled = job_days.cancelled + excluded.cancelled, hits = job_days.hits + excluded.hits, "
      "misses = job_days.misses + excluded.misses, saved = job_days.saved + excluded.saved",
      {job.project(), day, view.state() == v1::STATE_SUCCEEDED, view.state() == v1::STATE_FAILED,
       view.state() == v1::STATE_CANCELLED, cache.hits, cache.misses, absl::ToInt64Microseconds(cache.saved)});
  if (view.state() != v1::STATE_FAILED) return;
  TallyCauses(tx, job, day);
  tx.Run("DELETE FROM cause_days WHERE project = ? AND day <= ?", {job.project(), day - kMaxTallyDays});
}

void ReadTallies(Transaction& tx, const std::string& project, int days, v1::GetOverviewResponse& overview) {
  const int64_t today = DayOf(tx.Now());
  const int64_t first = today - days + 1;
  *overview.mutable_total() = SumDays(tx, project, first, today);
  for (int64_t day = first; day <= today; ++day) *overview.add_days() = SumDays(tx, project, day, day);
  for (const Row& row : tx.Run("SELECT cause, CAST(SUM(jobs) AS BIGINT) AS total, MAX(day) FROM cause_days "
                               "WHERE project = ? AND day >= ? GROUP BY cause ORDER BY total DESC, cause LIMIT ?",
                               {project, first, kMaxCauses})) {
    v1::FailureCause& cause = *overview.add_failure_causes() =
        tx.Record<v1::FailureCause>("SELECT record FROM cause_days WHERE project = ? AND day = ? AND cause = ?",
                                    {project, row[2].integer, row[0].bytes})
            .value_or(v1::FailureCause());
    cause.set_jobs(row[1].integer);
  }
}

}  // namespace hexforge
