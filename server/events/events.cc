#include "server/events/events.h"

#include "common/ids/ids.h"
#include "common/monitoring/metrics.h"
#include "common/os/log.h"
#include "common/text/enum_words.h"
#include "common/text/printable.h"
#include "common/text/units.h"
#include "server/events/job_outcome.h"

namespace hexforge {
namespace {

constexpr Counter kRpcs{"hexforge_rpcs_total", "Calls of the API that have ended, over gRPC or HTTP."};
constexpr Histogram kRpcTime{"hexforge_rpc_duration_seconds", "How long calls of the API took.", kCallSeconds};
constexpr Counter kJobsAccepted{"hexforge_jobs_accepted_total", "Jobs accepted."};
constexpr Counter kJobsEnded{"hexforge_jobs_ended_total", "Jobs ended, by final state."};
constexpr Histogram kJobTime{"hexforge_job_duration_seconds", "From a job's acceptance to its end.", kWorkSeconds};
constexpr Counter kFailures{"hexforge_job_failures_total", "Failed jobs, once for each cause that they failed of."};
constexpr Histogram kStepWait{"hexforge_step_wait_seconds", "From a step's creation to its first lease.", kWorkSeconds};
constexpr Histogram kStepTime{"hexforge_step_duration_seconds", "From a step's last lease to its end.", kWorkSeconds};
constexpr Counter kFaults{"hexforge_machine_faults_total", "Attempts that a machine's fault ended, by cause."};
constexpr Counter kLostLeases{"hexforge_leases_lost_total", "Leases whose holder fell silent or was restarted."};
constexpr Counter kHits{"hexforge_cache_hits_total", "Ended jobs' compile steps that were cached, or joined."};
constexpr Counter kMisses{"hexforge_cache_misses_total", "Ended jobs' other compile steps that succeeded."};
constexpr Counter kSaved{"hexforge_cache_saved_seconds_total",
                         "What the steps from the cache had taken when they ran."};
constexpr Counter kEvictions{"hexforge_cache_evictions_total", "Blobs evicted to make room."};
constexpr Counter kEvictedBytes{"hexforge_cache_evicted_bytes_total", "The size of the evicted blobs."};

}  // namespace

void StartCounting() {
  for (const Counter& counter : {kJobsAccepted, kLostLeases, kHits, kMisses, kSaved, kEvictions, kEvictedBytes}) {
    ProcessMetrics().Add(counter, {}, 0);
  }
  for (const v1::State state : {v1::STATE_SUCCEEDED, v1::STATE_FAILED, v1::STATE_CANCELLED}) {
    ProcessMetrics().Add(kJobsEnded, {{"state", Word(state)}}, 0);
  }
}

void RecordRpc(const std::string& method, absl::StatusCode code, absl::Duration duration) {
  ProcessMetrics().Add(kRpcs, {{"method", method}, {"code", absl::StatusCodeToString(code)}});
  ProcessMetrics().Observe(kRpcTime, {{"method", method}}, duration);
}

void RecordJobAccepted(const v1::Job& job) {
  ProcessMetrics().Add(kJobsAccepted);
  const LogSubject subject({job.id()});
  LogInfo("accepted from ", Printable(job.submitter(), 200));
}

void RecordJobEnded(const v1::Job& job) {
  Metrics& metrics = ProcessMetrics();
  const absl::Duration took = FromProto(job.end_time()) - FromProto(job.create_time());
  metrics.Add(kJobsEnded, {{"state", Word(job.state())}});
  metrics.Observe(kJobTime, {}, took);
  const CacheUse cache = CacheUseOf(job);
  metrics.Add(kHits, {}, cache.hits);
  metrics.Add(kMisses, {}, cache.misses);
  metrics.Add(kSaved, {}, absl::ToDoubleSeconds(cache.saved));
  std::string causes;
  for (const auto& [cause, diagnosis] : CausesOf(job)) {
    metrics.Add(kFailures, {{"cause", cause}, {"fault", Word(diagnosis->fault())}});
    absl::StrAppend(&causes, causes.empty() ? ": " : ", ", Printable(cause, 200));
  }
  const LogSubject subject({job.id()});
  LogInfo(Word(job.state()), " after ", absl::FormatDuration(absl::Trunc(took, absl::Milliseconds(1))), causes);
}

void RecordStepLeased(const v1::Step& step) {
  if (step.attempts() != 1) return;
  ProcessMetrics().Observe(kStepWait, {{"kind", Word(step.kind())}},
                           FromProto(step.start_time()) - FromProto(step.create_time()));
}

void RecordStepEnded(const v1::Step& step) {
  // A cancelled one may have been queued, and says nothing of how long work takes.
  if (!step.has_start_time() || step.state() == v1::STATE_CANCELLED) return;
  ProcessMetrics().Observe(kStepTime, {{"kind", Word(step.kind())}, {"state", Word(step.state())}},
                           FromProto(step.end_time()) - FromProto(step.start_time()));
}

void RecordMachineFault(const v1::Step& step, std::vector<std::string> jobs, const v1::Diagnosis& diagnosis) {
  ProcessMetrics().Add(kFaults, {{"cause", diagnosis.cause()}});
  if (diagnosis.cause() == Cause::kLeaseLost) ProcessMetrics().Add(kLostLeases);
  const LogSubject subject(std::move(jobs), step.id());
  LogWarning("step ", step.id(), " on ", step.worker(), ": ", diagnosis.summary());
}

void RecordEviction(int64_t bytes) {
  ProcessMetrics().Add(kEvictions);
  ProcessMetrics().Add(kEvictedBytes, {}, static_cast<double>(bytes));
}

}  // namespace hexforge
