#include "workers/worker.h"

#include "common/os/installation.h"
#include "common/os/subprocess.h"
#include "tests/support/expect.h"
#include "workers/step_report.h"

namespace hexforge {
namespace {

using testing::FieldsAre;
using testing::HasSubstr;

constexpr int64_t kGiB = int64_t{1} << 30;

absl::StatusOr<v1::TaskResult> ResultOf(const std::string& text) {
  StepReport report([](absl::string_view) {});
  for (size_t start = 0; start < text.size(); start += 7) report.Add(text.substr(start, 7));
  return report.Result({});
}

TEST(StepReportTest, RefusesWhatIsNoResultOfThisTask) {
  for (const char* text : {"", "result {}", "result [\n", "result {}\nresult {}\n", "hello\nresult {}\n",
                           R"(result {"validation": {}})"
                           "\n",
                           R"(result {"files": [{"name": "../a"}]})"
                           "\n",
                           R"(result {"files": [{"name": "a"}, {"name": "a"}]})"
                           "\n"}) {
    EXPECT_FALSE(ResultOf(text).ok()) << text;
  }
  EXPECT_THAT(ResultOf(std::string(3 << 20, 'x')), FailsWith(absl::StatusCode::kOutOfRange, "over 2"));
}

TEST(StepReportTest, DropsDigestsAndControlCharactersAndGivesAFailureAFault) {
  const auto cleaned = [](const std::string& json) { return ResultOf("result " + json + "\n")->ShortDebugString(); };
  EXPECT_EQ(cleaned(R"({"files": [{"name": "a", "sha256": "00", "sizeBytes": 1}]})"), R"(files { name: "a" })");
  EXPECT_EQ(cleaned(R"({"notices": [{"text": "a\u0007\nb"}]})"), R"(notices { text: "a b" })");
  EXPECT_EQ(cleaned(R"({"failure": {"cause": "No Id", "fault": 9}, "files": [{"name": "a"}]})"),
            "failure { fault: FAULT_MODEL }");
}

TEST(SlotsTest, FollowCoresAndMemory) {
  EXPECT_THAT(PlanSlots({2, 24 * kGiB}, {}), FieldsAre(2, 21 * kGiB / 2, 1));
  EXPECT_THAT(PlanSlots({16, 16 * kGiB}, {}), FieldsAre(4, 7 * kGiB / 2, 4));
  EXPECT_THAT(PlanSlots({4, kGiB}, {}), FieldsAre(1, 7 * kGiB / 8, 4));
  EXPECT_THAT(PlanSlots({8, 32 * kGiB}, {.memory_bytes = 12 * kGiB}), FieldsAre(2, 12 * kGiB, 4));
  EXPECT_THAT(PlanSlots({2, 32 * kGiB}, {.count = 7}), FieldsAre(7, 4 * kGiB, 1));
}

TEST(SlotsTest, HeedTheLimitsOfAParentCgroup) {
  ASSERT_OK_AND_ASSIGN(const TempFolder folder, TempFolder::Create());
  ASSERT_OK(MakeFolder(folder.path() / "cg/own"));
  const std::map<std::string, std::string> files = {
      {"cgroup", "0::/own\n"},
      {"mountinfo", "1 0 0:1 / " + folder.path().string() + "/cg rw - cgroup2 cgroup2 rw\n"},
      {"cg/cgroup.procs", ""},
      {"cg/cpu.max", "50000 100000\n"},
      {"cg/memory.max", "1073741824\n"},
      {"cg/own/cgroup.procs", ""},
      {"cg/own/cpu.max", "max 100000\n"},
      {"cg/own/memory.max", "max\n"}};
  for (const auto& [name, text] : files) ASSERT_OK(WriteFileAtomically(folder.path() / name, text));
  EXPECT_THAT(AvailableResources(folder.path()), FieldsAre(1, kGiB));
}

TEST(WorkerTest, ItsDefaultNameFollowsItsWorkFolder) {
  EXPECT_THAT(DefaultWorkerName("a"), testing::StartsWith(HostName()));
  EXPECT_EQ(DefaultWorkerName("a"), DefaultWorkerName(std::filesystem::current_path() / "a/"));
  EXPECT_NE(DefaultWorkerName("a"), DefaultWorkerName("b"));
}

// With no toolchain, the worker ends before it dials the server.
CommandResult RunProgram(std::vector<std::string> argv, const std::vector<std::string>& flags) {
  argv.insert(argv.end(), {InstallationPrefix() / "bin/hexforge-worker", "--toolchain", "/nonexistent"});
  argv.insert(argv.end(), flags.begin(), flags.end());
  return RunCommand({.argv = argv, .environment = {{"HEXFORGE_SERVER", "localhost:1"}, {"HEXFORGE_TOKEN", "made-up"}}},
                    absl::Minutes(1))
      .value();
}

TEST(WorkerTest, NamesAWrongFlag) {
  for (const std::vector<std::string>& flags : std::vector<std::vector<std::string>>{{"--slots", "0"},
                                                                                     {"--step-memory", "8"},
                                                                                     {"--step-memory", "lots"},
                                                                                     {"--step-timeout", "0"},
                                                                                     {"--drain-time", "soon"},
                                                                                     {"--slot"}}) {
    EXPECT_THAT(RunProgram({}, flags), FieldsAre(2, "", HasSubstr(flags[0])));
  }
  EXPECT_THAT(RunProgram({}, {}), FieldsAre(2, "", HasSubstr("/nonexistent is not a toolchain")));
}

TEST(WorkerTest, WillNotStartWithoutASandboxUnlessAllowed) {
  // The setting holds only inside the new user namespace.
  const std::vector<std::string> refusing_kernel = {
      "unshare", "--map-root-user", "sh", "-c", R"(echo 0 >/proc/sys/user/max_user_namespaces && exec "$@")", "sh"};
  EXPECT_THAT(RunProgram(refusing_kernel, {}), FieldsAre(3, "", HasSubstr("--allow-unsandboxed")));
  EXPECT_THAT(RunProgram(refusing_kernel, {"--allow-unsandboxed"}).err,
              testing::AllOf(HasSubstr("without a sandbox"), HasSubstr("is not a toolchain")));
}

}  // namespace
}  // namespace hexforge
