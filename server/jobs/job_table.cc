#include "server/jobs/job_table.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/os/status.h"
#include "common/text/printable.h"
#include "common/text/units.h"
#include "server/jobs/search.h"
#include "server/scheduler/steps.h"

namespace hexforge {
namespace {

constexpr int kDefaultPageSize = 50;
constexpr int kMaxPageSize = 1000;
constexpr int kMaxLabelFilters = 8;
// A page ends early rather than pass gRPC's usual limit on a message, 4 MiB.
constexpr size_t kPageBytes = 2 << 20;

std::vector<std::string> Tags(const std::vector<std::string>& socs, const std::string& submitter,
                              const google::protobuf::Map<std::string, std::string>& labels) {
  std::vector<std::string> tags;
  for (const auto& [key, value] : labels) tags.push_back(absl::StrCat("label ", key, "=", value));
  if (!submitter.empty()) tags.push_back("submitter " + submitter);
  for (const std::string& soc : socs) {
    if (!soc.empty()) tags.push_back("soc " + soc);
  }
  return tags;
}

// The `seq` and `id` of each, newest first.
absl::StatusOr<std::vector<Row>> MatchingJobs(Transaction& tx, const std::string& project,
                                              const v1::ListJobsRequest& request, int64_t before, int limit) {
  const std::vector<std::string> tags = Tags({request.soc()}, request.submitter(), request.labels());
  const bool searches = !absl::StripAsciiWhitespace(request.search()).empty();
  // The first tag's index gives the order, so that a rare tag is found without reading every job.
  const bool by_tag = !tags.empty() && !searches;
  JobCondition condition;
  for (const std::string& tag : tags) {
    condition.sql +=
        by_tag && &tag == tags.data()
            ? " AND t.tag = ?"
            : " AND EXISTS (SELECT 1 FROM job_tags o WHERE o.project = j.project AND o.tag = ? AND o.job_seq = j.seq)";
    condition.arguments.emplace_back(tag);
  }
  if (request.state() != v1::STATE_UNSPECIFIED) {
    condition.sql += " AND j.state = ?";
    condition.arguments.emplace_back(request.state());
  }
  if (searches) return SearchJobs(tx, project, request.search(), std::move(condition), before, limit);
  const char* from =
      by_tag ? "job_tags t CROSS JOIN jobs j WHERE j.seq = t.job_seq AND t.project = ?" : "jobs j WHERE j.project = ?";
  const char* seq = by_tag ? "t.job_seq" : "j.seq";
  condition.arguments.insert(condition.arguments.begin(), project);
  condition.arguments.insert(condition.arguments.end(), {before, limit});
  return tx.Run(absl::StrCat("SELECT j.seq, j.id FROM ", from, condition.sql, " AND ", seq, " < ? ORDER BY ", seq,
                             " DESC LIMIT ?"),
                condition.arguments);
}

void MakeBrief(v1::Job& job) {
  job.clear_notices();
  // A live job's steps say why it waits.
  if (!IsLive(job.state())) job.clear_steps();
  for (v1::Target& target : *job.mutable_targets()) {
    v1::Target brief;
    brief.set_soc(target.soc());
    brief.set_state(target.state());
    brief.set_cache_hit(target.cache_hit());
    if (target.has_validation()) brief.mutable_validation()->Swap(target.mutable_validation());
    if (target.has_diagnosis()) {
      brief.mutable_diagnosis()->set_cause(target.diagnosis().cause());
      brief.mutable_diagnosis()->set_summary(target.diagnosis().summary());
      brief.mutable_diagnosis()->set_fault(target.diagnosis().fault());
    }
    target = std::move(brief);
  }
}

}  // namespace

std::string JobTopic(const std::string& id) { return "job " + id; }

void InsertJob(Transaction& tx, const records::Job& job, const std::string& request_id) {
  const v1::Job& view = job.view();
  // SaveJob, which follows in this transaction, stores the record.
  const int64_t seq = tx.Integer(
      "INSERT INTO jobs (id, project, request_id, state, record) VALUES (?, ?, ?, ?, ?) RETURNING seq",
      {view.id(), job.project(), Value::If(!request_id.empty(), request_id), view.state(), Value::Bytes("")});
  std::vector<std::string> socs;
  for (const v1::Target& target : view.targets()) socs.push_back(target.soc());
  for (const std::string& tag : Tags(socs, view.submitter(), view.labels())) {
    tx.Run("INSERT INTO job_tags (project, tag, job_seq) VALUES (?, ?, ?)", {job.project(), tag, seq});
  }
  IndexJob(tx, seq, job);
}

void SaveJob(Transaction& tx, records::Job& job) {
  job.mutable_view()->set_version(job.view().version() + 1);
  const v1::Job& view = job.view();
  const bool live = IsLive(view.state());
  const Value blocker =
      !job.has_plan() ? Blocker::kToolchain : Value::If(!view.missing_inputs().empty(), Blocker::kInput);
  tx.Run(
      "UPDATE jobs SET state = ?, deadline = ?, fingerprint = ?, blocker = ?, record = ? WHERE id = ?",
      {view.state(), Value::If(live && view.has_timeout(), FromProto(view.create_time()) + FromProto(view.timeout())),
       Value::If(live && job.has_plan(), job.plan().fingerprint()), Value::If(live, blocker), job, view.id()});
  tx.Notify(JobTopic(view.id()));
}

absl::StatusOr<records::Job> FindJob(Transaction& tx, const std::string& project, const std::string& id) {
  auto job = tx.Record<records::Job>("SELECT record FROM jobs WHERE id = ? AND project = ?", {id, project});
  if (!job) return absl::NotFoundError(absl::StrCat("there is no job '", Printable(id, 80), "'"));
  return *std::move(job);
}

records::Job LoadJob(Transaction& tx, const std::string& id) {
  auto job = tx.Record<records::Job>("SELECT record FROM jobs WHERE id = ?", {id});
  if (!job) tx.Fail(absl::DataLossError(absl::StrCat("the database lacks the job ", id)));
  return std::move(job).value_or(records::Job());
}

std::optional<records::Job> FindJobByRequest(Transaction& tx, const std::string& project,
                                             const std::string& request_id) {
  return tx.Record<records::Job>("SELECT record FROM jobs WHERE project = ? AND request_id = ?", {project, request_id});
}

void FreeRequestId(Transaction& tx, const std::string& job_id) {
  tx.Run("UPDATE jobs SET request_id = NULL WHERE id = ?", {job_id});
}

std::vector<std::string> BlockedJobs(Transaction& tx, Blocker blocker) {
  return tx.Texts("SELECT id FROM jobs WHERE blocker = ? ORDER BY seq", {blocker});
}

std::vector<std::string> OverdueJobs(Transaction& tx) {
  return tx.Texts("SELECT id FROM jobs WHERE deadline <= ?", {tx.Now()});
}

absl::StatusOr<JobPage> ListJobPage(Transaction& tx, const std::string& project, const v1::ListJobsRequest& request) {
  int64_t before = INT64_MAX;
  if (!request.page_token().empty() && !absl::SimpleAtoi(request.page_token(), &before)) {
    return absl::InvalidArgumentError("the page token is not one that this server gave");
  }
  if (request.page_size() < 0) return absl::InvalidArgumentError("the page size cannot be negative");
  if (request.labels_size() > kMaxLabelFilters) {
    return absl::InvalidArgumentError(absl::StrCat("a listing filters on at most ", kMaxLabelFilters, " labels"));
  }
  const int size = request.page_size() == 0 ? kDefaultPageSize : std::min(request.page_size(), kMaxPageSize);

  HF_ASSIGN_OR_RETURN(const std::vector<Row> rows, MatchingJobs(tx, project, request, before, size + 1));

  JobPage page;
  size_t bytes = 0;
  for (const Row& row : rows) {
    if (std::ssize(page.jobs) == size || bytes > kPageBytes) {
      page.next_page_token = absl::StrCat(before);
      break;
    }
    before = row[0].integer;
    v1::Job& view = *page.jobs.emplace_back(LoadJob(tx, row[1].bytes)).mutable_view();
    if (request.brief()) MakeBrief(view);
    bytes += view.ByteSizeLong();
  }
  return page;
}

}  // namespace hexforge
