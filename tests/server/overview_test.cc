#include "server/overview/overview.h"

#include <random>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "common/text/units.h"
#include "server/access/sessions.h"
#include "server/events/events.h"
#include "server/overview/log_marks.h"
#include "server/overview/soc_search.h"
#include "server/overview/state_metrics.h"
#include "tests/server/service.h"

namespace hexforge {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class OverviewTest : public ServiceTest {
 protected:
  v1::GetOverviewResponse Overview(int days = 0, const std::string& project = kProject,
                                   v1::Role role = v1::ROLE_VIEWER) {
    v1::GetOverviewRequest request;
    request.set_days(days);
    return GetOverview(*core_->database, {.project = project, .role = role}, request).value();
  }

  v1::Job SubmitNamed(const std::string& file, const std::string& submitter = "", const std::string& team = "") {
    v1::Job job = Request();
    job.mutable_compile()->mutable_graphs(0)->mutable_model()->set_name(file);
    job.set_submitter(submitter);
    if (!team.empty()) (*job.mutable_labels())["team"] = team;
    return Submit(job);
  }

  // The ids on all pages.
  std::vector<std::string> Search(const std::string& search, v1::ListJobsRequest request = {}) {
    request.set_search(search);
    std::vector<std::string> ids;
    do {
      const v1::ListJobsResponse page = core_->reader.List(kProject, request).value();
      for (const v1::Job& job : page.jobs()) ids.push_back(job.id());
      request.set_page_token(page.next_page_token());
    } while (!request.page_token().empty());
    return ids;
  }

  void Sql(const std::vector<std::string>& statements) {
    ASSERT_OK(core_->database->Write([&](Transaction& tx) {
      for (const std::string& sql : statements) tx.Run(sql);
      return absl::OkStatus();
    }));
  }

  std::string Scrape() { return RenderServerMetrics(*core_->database, core_->socs, 0); }
};

TEST_F(OverviewTest, CountsHitsTimeSavedAndCausesByDay) {
  Announce(worker_);
  Submit(Request());
  Submit(Request());
  const v1::Lease lease = Claim(worker_).value();
  now_seconds_ += 7;
  ASSERT_OK(Finish(lease, Result(lease)));
  Submit(Request());
  now_seconds_ += 24 * 3600;
  v1::Job failed;
  for (const int seed : {1, 2}) {
    failed = Submit(Request(seed));
    ASSERT_OK(FailWith(Claim(worker_).value(), v1::FAULT_MODEL));
  }
  ASSERT_OK(core_->jobs.Cancel(kProject, Submit(Request(3)).id()));

  const v1::GetOverviewResponse week = Overview();
  EXPECT_EQ(week.total().succeeded_jobs(), 3);
  EXPECT_EQ(week.total().failed_jobs(), 2);
  EXPECT_EQ(week.total().cancelled_jobs(), 1);
  EXPECT_EQ(week.total().cache_hits(), 2);
  EXPECT_EQ(week.total().cache_misses(), 1);
  EXPECT_EQ(week.total().time_saved().seconds(), 7);
  ASSERT_EQ(week.days_size(), 7);
  EXPECT_EQ(week.days(5).succeeded_jobs(), 3);
  ASSERT_EQ(week.failure_causes_size(), 1);
  const v1::FailureCause& cause = week.failure_causes(0);
  EXPECT_EQ(cause.cause(), Get(failed).targets(0).diagnosis().cause());
  EXPECT_EQ(cause.jobs(), 2);
  EXPECT_EQ(cause.last_job_id(), failed.id());
  EXPECT_EQ(Search("cause:" + cause.cause()).size(), 2);
  EXPECT_THAT(Search("cause:" + cause.cause().substr(0, 2)), IsEmpty());
  EXPECT_EQ(Overview(1).total().succeeded_jobs(), 0);
  EXPECT_EQ(Overview(7, "another").total().failed_jobs(), 0);
  EXPECT_THAT(Overview(7, "another").failure_causes(), IsEmpty());
}

TEST_F(OverviewTest, APoolShowsItsOldestWait) {
  Announce(Worker("elsewhere", {"SM8750"}));
  Submit(Request(1));
  now_seconds_ += 3;
  v1::Job urgent = Request(2);
  urgent.set_priority(5);
  Submit(urgent);
  now_seconds_ += 2;
  const v1::GetOverviewResponse overview = Overview();
  const auto queue = std::ranges::find(overview.pools(), "SM8650", [](const auto& q) { return q.pool().name(); });
  ASSERT_NE(queue, overview.pools().end());
  EXPECT_EQ(queue->oldest_wait().seconds(), 5);
  EXPECT_THAT(queue->waiting_reason(), HasSubstr("no worker serves SM8650"));
  EXPECT_THAT(Scrape(), HasSubstr("hexforge_queue_depth{pool=\"SM8650\",runner=\"worker\"} 2\n"));
  EXPECT_THAT(Scrape(), HasSubstr("hexforge_queue_depth{pool=\"SM8550\",runner=\"worker\"} 0\n"));
  EXPECT_THAT(Scrape(), HasSubstr("hexforge_queue_oldest_wait_seconds{pool=\"SM8650\",runner=\"worker\"} 5\n"));
}

TEST_F(OverviewTest, AWaitingJobIsShownToItsProjectAndToAdminsUntilItRuns) {
  const v1::Job job = SubmitNamed("first.onnx", "ana");
  EXPECT_THAT(Overview().waiting_jobs(0).reasons(), ElementsAre("no worker has connected yet"));
  Announce(Worker("elsewhere", {"SM8750"}));
  const v1::GetOverviewResponse overview = Overview(7, "another", v1::ROLE_ADMIN);
  ASSERT_EQ(overview.waiting_jobs_size(), 1);
  const v1::WaitingJob& waiting = overview.waiting_jobs(0);
  EXPECT_THAT((std::vector{waiting.id(), waiting.project(), waiting.submitter(), waiting.model()}),
              ElementsAre(job.id(), kProject, "ana", "first.onnx"));
  EXPECT_THAT(waiting.reasons(), ElementsAre(HasSubstr("no worker serves SM8650")));
  EXPECT_THAT(waiting.pools(), ElementsAre("SM8650"));
  EXPECT_FALSE(overview.more_may_wait());
  EXPECT_THAT(Overview(7, "another", v1::ROLE_SUBMITTER).waiting_jobs(), IsEmpty());
  Announce(worker_);
  ASSERT_TRUE(Claim(worker_).has_value());
  EXPECT_THAT(Overview().waiting_jobs(), IsEmpty());
}

TEST_F(OverviewTest, OfALongQueueOnlyTheOldestJobsAreShown) {
  const v1::Job oldest = Submit(Request());
  for (int i = 0; i < 100; ++i) Submit(Request());
  const v1::GetOverviewResponse overview = Overview();
  ASSERT_EQ(overview.waiting_jobs_size(), 100);
  EXPECT_EQ(overview.waiting_jobs(0).id(), oldest.id());
  EXPECT_TRUE(overview.more_may_wait());
}

TEST(SocSearch, TakesWholeNamesInAnySpellingAndPartsOfThem) {
  const auto names = [](const std::string& search) {
    const v1::SearchSocsResponse response = SearchSocs(SocCatalogue::BuiltIn(), search);
    std::vector<std::string> found;
    for (const v1::Soc& soc : response.socs()) found.push_back(soc.name());
    return found;
  };
  for (const char* search : {"Snapdragon 8 Gen 3 for Galaxy", "SM8650-AB", "8650"}) {
    EXPECT_THAT(names(search), ElementsAre("SM8650")) << search;
  }
  EXPECT_THAT(names("8 elite"), ElementsAre("SM8750", "SM8850"));
  EXPECT_THAT(names("V75"), testing::Contains("SM8650"));
  EXPECT_THAT(names("exynos"), IsEmpty());
  EXPECT_EQ(names(" ").size(), SocCatalogue::BuiltIn().list().socs_size());
}

TEST_F(OverviewTest, ADevicesSensorsAreMetricsUntilItIsGone) {
  v1::Worker farm = Farm("a\"b", "SM8650", true);
  v1::DeviceReadings& readings = *farm.mutable_devices(0)->mutable_readings();
  readings.set_battery_celsius(31.5);
  readings.mutable_celsius()->insert({{"cpu", 55}, {"skin", 30}});
  Announce(farm);
  EXPECT_THAT(Scrape(), HasSubstr(R"(celsius{farm="farm-a\"b",sensor="battery",serial="a\"b"} 31.5)"));
  EXPECT_THAT(Scrape(), HasSubstr(R"(sensor="hottest",serial="a\"b"} 55)"));
  Pass(absl::Seconds(30));
  EXPECT_THAT(Scrape(), HasSubstr(R"(state="gone"} 1)"));
  EXPECT_FALSE(absl::StrContains(Scrape(), "celsius"));
}

TEST_F(OverviewTest, EvictionsAreCounted) {
  const auto evicted_bytes = [&] {
    const std::string name = "\nhexforge_cache_evicted_bytes_total ";
    const std::string text = Scrape();
    return std::stoi(text.substr(text.find(name) + name.size()));
  };
  StartCounting();
  const int before = evicted_bytes();
  options_.blobs.budget_bytes = 100;
  Restart();
  Upload("old", std::string(60, 'a'));
  now_seconds_ += 3600;
  Upload("new", std::string(70, 'b'));
  EXPECT_EQ(evicted_bytes() - before, 60);
  EXPECT_THAT(Scrape(), HasSubstr("hexforge_cache_size_bytes 70\n"));
}

TEST_F(OverviewTest, AQueueThatCannotBeReadDoesNotLookEmpty) {
  Sql({"DROP TABLE lanes"});
  EXPECT_THAT(Scrape(), HasSubstr("hexforge_database_up 0\n"));
  EXPECT_FALSE(absl::StrContains(Scrape(), "hexforge_queue_depth"));
}

TEST_F(OverviewTest, SearchFindsTheBeginningsOfWords) {
  const std::string a = SubmitNamed("MobileNet_v3.onnx", "Zoë", "vision").id();
  const std::string b = SubmitNamed("mobilevit.onnx", "nightly-ci", "vision 100%").id();
  EXPECT_THAT(Search("MOBILE"), ElementsAre(b, a));
  EXPECT_THAT(Search(" mobilenet_v3.onnx\r\n"), ElementsAre(a));
  EXPECT_THAT(Search("zoë sm86"), ElementsAre(a));
  EXPECT_THAT(Search("team=vision nightly"), ElementsAre(b));
  EXPECT_THAT(Search(a.substr(0, 8)), ElementsAre(a));
  EXPECT_THAT(Search("  "), ElementsAre(b, a));
  for (const char* nothing : {"net", "%", "_", "' OR 1 --", "zoë nightly"}) EXPECT_THAT(Search(nothing), IsEmpty());
  v1::ListJobsRequest request;
  request.set_submitter("Zoë");
  EXPECT_THAT(Search("mobile", request), ElementsAre(a));
  request.set_search("mobile");
  EXPECT_THAT(core_->reader.List("another", request)->jobs(), IsEmpty());
  request.set_search("a b c d e f g h i j k l m n o p q");
  EXPECT_TRUE(absl::IsInvalidArgument(core_->reader.List(kProject, request).status()));
}

TEST_F(OverviewTest, SearchPagesAcrossTheLatestJobsAndOldOnes) {
  std::mt19937 random(1);
  std::vector<std::string> wanted;
  for (int i = 0; i < 30; ++i) {
    // As if thousands of other jobs had come between.
    if (i == 15) Sql({"UPDATE jobs SET seq = seq - 9000", "UPDATE job_words SET job_seq = job_seq - 9000"});
    const bool fits = random() % 2 == 0;
    const v1::Job job = SubmitNamed(absl::StrCat(fits ? "whisper" : "yolo", i, ".onnx"));
    if (fits) wanted.insert(wanted.begin(), job.id());
  }
  for (const int size : {1, 4, 50}) {
    v1::ListJobsRequest request;
    request.set_page_size(size);
    EXPECT_EQ(Search("onnx whisp", request), wanted);
  }
}

TEST_F(OverviewTest, ABriefListLeavesOutWhatIsBulky) {
  Announce(worker_);
  Submit(Request());
  Drain(worker_);
  v1::ListJobsRequest request;
  ASSERT_TRUE(core_->reader.List(kProject, request)->jobs(0).targets(0).has_report());
  request.set_brief(true);
  const v1::Job job = core_->reader.List(kProject, request)->jobs(0);
  EXPECT_THAT(job.steps(), IsEmpty());
  EXPECT_FALSE(job.targets(0).has_report());
  EXPECT_EQ(job.targets(0).state(), v1::STATE_SUCCEEDED);
  EXPECT_EQ(job.compile().graphs(0).model().name(), "net.onnx");
}

TEST_F(OverviewTest, MarksCountLinesOfAllAttempts) {
  const std::string noise = "<W> Initializing HtpProvider";
  const std::string cause = "<E> Dynamic tensor is not supported";
  Announce(worker_);
  const v1::Job job = Submit(Request());
  const v1::Lease first = Claim(worker_).value();
  ASSERT_OK(Renew(first, "one\ntwo"));
  ASSERT_OK(FailWith(first, v1::FAULT_MACHINE));
  now_seconds_ += 2;
  const v1::Lease second = Claim(worker_).value();
  std::string output;
  for (int i = 0; i < 40; ++i) output += noise + "\n";
  ASSERT_OK(Renew(second, output + cause + "\n"));
  v1::TaskResult result;
  result.mutable_failure();
  ASSERT_OK(Finish(second, result));

  const std::vector<std::string> lines = absl::StrSplit(Log(job), '\n');
  const v1::MarkLogsResponse marks = MarkLogs(*core_->database, kProject, job.id()).value();
  ASSERT_EQ(marks.steps_size(), 1);
  ASSERT_EQ(marks.steps(0).evidence_size(), 1);
  EXPECT_EQ(lines.at(marks.steps(0).evidence(0) - 1), cause);
  EXPECT_EQ(marks.steps(0).noise_size(), 40);
  for (const int line : marks.steps(0).noise()) EXPECT_EQ(lines.at(line - 1), noise);
  EXPECT_TRUE(absl::IsNotFound(MarkLogs(*core_->database, "another", job.id()).status()));
}

TEST_F(OverviewTest, SessionsExpireAndKeepToTheirKind) {
  using enum SessionKind;
  Database& database = *core_->database;
  const std::string link = OpenSession(database, kLink, "the token")->secret;
  const std::string cookie = OpenSession(database, kCookie, "the token")->secret;
  EXPECT_FALSE(TokenOfSession(database, kCookie, link).ok());
  EXPECT_FALSE(TokenOfSession(database, kLink, cookie).ok());
  now_seconds_ += absl::ToInt64Seconds(kLinkLife);
  EXPECT_FALSE(TokenOfSession(database, kLink, link).ok());
  EXPECT_EQ(TokenOfSession(database, kCookie, cookie).value(), "the token");
  now_seconds_ += absl::ToInt64Seconds(kCookieLife - kLinkLife);
  EXPECT_TRUE(absl::IsUnauthenticated(TokenOfSession(database, kCookie, cookie).status()));
}

}  // namespace
}  // namespace hexforge
