#include "server/overview/waiting_jobs.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "common/text/units.h"
#include "server/access/projects.h"
#include "server/jobs/job_table.h"
#include "server/jobs/reader.h"
#include "server/scheduler/queue.h"

namespace hexforge {
namespace {

// For each project and state. A job that is stuck soon is among the oldest.
constexpr int kMostLookedAt = 100;

std::string ModelOf(const v1::Job& job) {
  if (job.has_compile()) return job.compile().graphs(0).model().name();
  if (job.has_run()) return job.run().binaries(0).name();
  return job.labels().contains("model") ? job.labels().at("model") : "";
}

void AddOnce(const std::string& text, google::protobuf::RepeatedPtrField<std::string>& texts) {
  if (!text.empty() && !absl::c_linear_search(texts, text)) *texts.Add() = text;
}

void AddIfWaiting(const v1::Job& job, const std::string& project, v1::GetOverviewResponse& overview) {
  v1::WaitingJob waiting;
  AddOnce(job.waiting_reason(), *waiting.mutable_reasons());
  for (const v1::Step& step : job.steps()) {
    if (step.state() != v1::STATE_QUEUED) continue;
    AddOnce(step.waiting_reason(), *waiting.mutable_reasons());
    AddOnce(PoolName(step.pool()), *waiting.mutable_pools());
  }
  if (waiting.reasons().empty()) return;
  waiting.set_id(job.id());
  waiting.set_project(project);
  waiting.set_submitter(job.submitter());
  waiting.set_model(ModelOf(job));
  *waiting.mutable_create_time() = job.create_time();
  *overview.add_waiting_jobs() = std::move(waiting);
}

std::vector<std::string> ProjectsShownTo(Transaction& tx, const Caller& caller) {
  if (caller.role != v1::ROLE_ADMIN) return {caller.project};
  const v1::ListProjectsResponse listed = ListProjects(tx);
  std::vector<std::string> names;
  for (const v1::Project& project : listed.projects()) names.push_back(project.name());
  return names;
}

}  // namespace

void ReadWaitingJobs(Transaction& tx, const Caller& caller, WaitingReasons& reasons,
                     v1::GetOverviewResponse& overview) {
  for (const std::string& project : ProjectsShownTo(tx, caller)) {
    for (const v1::State state : {v1::STATE_QUEUED, v1::STATE_RUNNING}) {
      std::vector<std::string> ids = OldestJobs(tx, project, state, kMostLookedAt + 1);
      if (std::ssize(ids) > kMostLookedAt) {
        ids.pop_back();
        overview.set_more_may_wait(true);
      }
      for (const std::string& id : ids) AddIfWaiting(Snapshot(tx, reasons, LoadJob(tx, id)), project, overview);
    }
  }
  auto& jobs = *overview.mutable_waiting_jobs();
  std::stable_sort(jobs.pointer_begin(), jobs.pointer_end(), [](const v1::WaitingJob* a, const v1::WaitingJob* b) {
    return FromProto(a->create_time()) < FromProto(b->create_time());
  });
}

}  // namespace hexforge
