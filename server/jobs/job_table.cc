#include "server/jobs/job_table.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/os/status.h"
#include "common/text/printable.h"
#include "common/text/units.h"
#include "server/jobs/search.h"
#include "server/scheduler/steps.h"
#include "server/store/paging.h"

namespace hexforge {
namespace {

constexpr int kMaxLabelFilters = 8;
// A common word fills a page from so many of the latest jobs, without a look at all the others that have it.
constexpr int64_t kLatestJobs = 2000;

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
  std::vector<JobCondition> conditions;
  for (const std::string& tag : tags) {
    conditions.push_back(
        {by_tag && &tag == tags.data()
             ? " AND t.tag = ?"
             : " AND EXISTS (SELECT 1 FROM job_tags o WHERE o.project = j.project AND o.tag = ? AND o.job_seq = j.seq)",
         {tag}});
  }
  if (request.state() != v1::STATE_UNSPECIFIED) conditions.push_back({" AND j.state = ?", {request.state()}});
  HF_ASSIGN_OR_RETURN(const std::set<std::string> words, WordsOfSearch(request.search()));
  for (const std::string& word : words) conditions.push_back(HasWord(word));
  const auto select = [&](JobCondition among) {
    for (const auto& [sql, arguments] : conditions) {
      among.sql += sql;
      among.arguments.insert(among.arguments.end(), arguments.begin(), arguments.end());
    }
    among.arguments.emplace_back(limit);
    return tx.Run(absl::StrCat("SELECT j.seq, j.id FROM ", by_tag ? "job_tags t CROSS JOIN " : "", "jobs j WHERE ",
                               among.sql, " ORDER BY ", by_tag ? "t.job_seq" : "j.seq", " DESC LIMIT ?"),
                  among.arguments);
  };
  if (by_tag) return select({"j.seq = t.job_seq AND t.project = ? AND t.job_seq < ?", {project, before}});
  if (!searches) return select({"j.project = ? AND j.seq < ?", {project, before}});
  if (words.empty()) return std::vector<Row>();
  const int64_t newest = tx.Integer("SELECT MAX(seq) FROM jobs WHERE project = ? AND seq < ?", {project, before});
  std::vector<Row> latest =
      select({"j.project = ? AND j.seq > ? AND j.seq <= ?", {project, newest - kLatestJobs, newest}});
  return std::ssize(latest) == limit ? latest : select(HasRarestWord(tx, project, words, before));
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
      "UPDATE jobs SET state = ?, deadline = ?, blocker = ?, record = ? WHERE id = ?",
      {view.state(), Value::If(live && view.has_timeout(), FromProto(view.create_time()) + FromProto(view.timeout())),
       Value::If(live, blocker), job, view.id()});
  tx.Notify(JobTopic(view.id()));
}

absl::StatusOr<records::Job> FindJob(Transaction& tx, const std::string& project, const std::string& id) {
  auto job = tx.Record<records::Job>("SELECT record FROM jobs WHERE id = ? AND project = ?", {id, project});
  if (!job) return absl::NotFoundError(absl::StrCat("there is no job '", Printable(id, 80), "'"));
  return *std::move(job);
}

records::Job LoadJob(Transaction& tx, const std::string& id) {
  return tx.Required<records::Job>("the job " + id, "SELECT record FROM jobs WHERE id = ?", {id});
}

std::optional<records::Job> FindJobByRequest(Transaction& tx, const std::string& project,
                                             const std::string& request_id) {
  return tx.Record<records::Job>("SELECT record FROM jobs WHERE project = ? AND request_id = ?", {project, request_id});
}

void FreeRequestId(Transaction& tx, const std::string& job_id) {
  tx.Run("UPDATE jobs SET request_id = NULL WHERE id = ?", {job_id});
}

void DeleteJob(Transaction& tx, const std::string& id) {
  for (const Row& seq : tx.Run("DELETE FROM jobs WHERE id = ? RETURNING seq", {id})) {
    tx.Run("DELETE FROM job_tags WHERE job_seq = ?", seq);
    UnindexJob(tx, seq[0].integer);
  }
}

int64_t NewestJobSeq(Transaction& tx) { return tx.Integer("SELECT MAX(seq) FROM jobs"); }

int64_t CountLiveJobs(Transaction& tx, const std::string& project) {
  return tx.Integer("SELECT COUNT(*) FROM jobs WHERE project = ? AND state IN (?, ?)",
                    {project, v1::STATE_QUEUED, v1::STATE_RUNNING});
}

std::vector<std::string> BlockedJobs(Transaction& tx, Blocker blocker) {
  return tx.Texts("SELECT id FROM jobs WHERE blocker = ? ORDER BY seq", {blocker});
}

std::vector<std::string> OverdueJobs(Transaction& tx) {
  return tx.Texts("SELECT id FROM jobs WHERE deadline <= ?", {tx.Now()});
}

std::vector<std::string> OldestJobs(Transaction& tx, const std::string& project, v1::State state, int most) {
  return tx.Texts("SELECT id FROM jobs WHERE project = ? AND state = ? ORDER BY seq LIMIT ?", {project, state, most});
}

absl::StatusOr<std::vector<records::Job>> ListJobPage(Transaction& tx, const std::string& project,
                                                      const v1::ListJobsRequest& request,
                                                      v1::ListJobsResponse& response) {
  HF_ASSIGN_OR_RETURN(Page page, Page::Of(request, INT64_MAX));
  if (request.labels_size() > kMaxLabelFilters) {
    return absl::InvalidArgumentError(absl::StrCat("a listing filters on at most ", kMaxLabelFilters, " labels"));
  }
  HF_ASSIGN_OR_RETURN(const std::vector<Row> rows, MatchingJobs(tx, project, request, page.cursor, page.size + 1));
  std::vector<records::Job> jobs;
  for (const Row& row : rows) {
    records::Job job = LoadJob(tx, row[1].bytes);
    if (request.brief()) MakeBrief(*job.mutable_view());
    if (!page.Take(job.view().ByteSizeLong(), page.cursor, response)) break;
    page.cursor = row[0].integer;
    jobs.push_back(std::move(job));
  }
  return jobs;
}

}  // namespace hexforge
