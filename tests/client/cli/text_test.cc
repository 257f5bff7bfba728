#include <sstream>

#include "client/cli/job_summary.h"
#include "client/cli/job_text.h"
#include "client/cli/log_text.h"
#include "client/cli/progress.h"
#include "common/text/json.h"
#include "common/text/table.h"
#include "tests/support/expect.h"

namespace hexforge {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

v1::Job Job(absl::string_view json) {
  v1::Job job;
  EXPECT_OK(FromJson(json, job));
  return job;
}

TEST(ExitStatus, FollowsTheFault) {
  const auto failed_by = [](const std::string& fault) {
    return ExitFor(Job(R"({"state": "STATE_FAILED", "targets": [{}, {"diagnosis": {"fault": ")" + fault + "\"}}]}"));
  };
  EXPECT_EQ(failed_by("FAULT_MODEL"), Exit::kFailed);
  EXPECT_EQ(failed_by("FAULT_INPUT"), Exit::kWrongInput);
  EXPECT_EQ(failed_by("FAULT_MACHINE"), Exit::kServiceFault);
  EXPECT_EQ(ExitFor(Job(R"({"state": "STATE_FAILED", "problems": [{"fault": "FAULT_INPUT"}]})")), Exit::kWrongInput);
  EXPECT_EQ(ExitFor(Job(R"({"state": "STATE_CANCELLED"})")), Exit::kFailed);
  EXPECT_EQ(ExitFor(Job(R"({"state": "STATE_QUEUED"})")), Exit::kPassed);
  EXPECT_EQ(ExitFor(absl::UnauthenticatedError("")), Exit::kWrongInput);
  EXPECT_EQ(ExitFor(absl::UnavailableError("")), Exit::kServiceFault);
}

TEST(JobText, StartsWithEveryFailureOnceAndKeepsControlCharactersOut) {
  const std::string diagnosis = R"({"cause": "c", "summary": "Bad\u001b[2J op", "fix": "Drop it.",
                                    "evidence": [{"line": 7, "text": "a\nb"}]})";
  const std::string text = FormatJob(Job(R"({"id": "j", "state": "STATE_FAILED",
      "problems": [{"cause": "p", "summary": "One"}, {"cause": "p", "summary": "Two"}],
      "targets": [{"soc": "A", "diagnosis": )" +
                                         diagnosis + R"(}, {"soc": "B", "diagnosis": )" + diagnosis + "}]}"));
  EXPECT_THAT(text, StartsWith("Failed: One [p]\nFailed: Two [p]\nFailed (A, B): Bad[2J op [c]\n"
                               "  line 7:  a b\n  fix:     Drop it.\nA: "));
}

TEST(JobText, MarksWhatWeakensAResult) {
  const std::string text = FormatJob(Job(R"({"targets": [{"soc": "A", "cacheHit": true,
      "notices": [{"text": "No calibration data."}],
      "validation": {"emulated": true, "inputSource": "INPUT_SOURCE_RANDOM", "outputs": [{"sqnrDb": 36.04}]}}]})"));
  EXPECT_THAT(text, AllOf(HasSubstr("cache hit"), HasSubstr("not a real NPU"), HasSubstr("random inputs"),
                          HasSubstr("36.0 dB"), HasSubstr("Notice (A): No calibration data.\n")));
}

TEST(JobSummary, HasTheVerdictTheWorstOutputsAndTheFileToShip) {
  const v1::Job job =
      Job(R"({"id": "j", "state": "STATE_SUCCEEDED", "targets": [{"soc": "A", "state": "STATE_SUCCEEDED",
      "artifacts": [{"name": "net.pte"}, {"name": "forward_0.bin"}],
      "report": {"binary": "net.pte", "sizeBytes": 2048, "precision": "8a8w", "memoryFigures": {"fill_bytes": 1},
                 "repairs": [{"name": "split_pool", "count": 2}], "fallbacks": [{"operator": "aten.sort"}]},
      "validation": {"passed": true, "minSqnrDb": 20, "device": "p1", "samples": 4,
                     "inputSource": "INPUT_SOURCE_HELD_OUT",
                     "outputs": [{"name": "best", "sqnrDb": 50}, {"name": "b", "sqnrDb": 40},
                                 {"name": "worst", "sqnrDb": 21}, {"name": "c", "sqnrDb": 30}]}}]})");
  const std::string text = SummarizeJob(job, "out");
  EXPECT_THAT(text, StartsWith("A: succeeded\n  validation  passed the gate of 20 dB on p1\n"
                               "  inputs      4 samples of held-out inputs\n  accuracy    worst: SQNR 21.0 dB"));
  EXPECT_THAT(text, testing::EndsWith("and 1 more: see --verbose\n"
                                      "  size        2.0 KiB at 8a8w, with 1 node on the CPU: aten.sort\n"
                                      "  repaired    split_pool in 2 places\n"
                                      "  ship        out/A/net.pte\njob j succeeded\n"));
  for (const char* detail : {"best", "fill_bytes", "forward_0.bin"}) {
    EXPECT_THAT(text, testing::Not(HasSubstr(detail)));
    EXPECT_THAT(FormatJob(job), HasSubstr(detail));
  }
  EXPECT_THAT(SummarizeJob(job, std::nullopt), HasSubstr("net.pte, from hexforge fetch j -o DIR"));
}

TEST(JobSummary, NamesNoFileToShipThatFailed) {
  const v1::Job job = Job(R"({"targets": [{"state": "STATE_FAILED", "report": {"binary": "net.pte"}}]})");
  EXPECT_THAT(SummarizeJob(job, "out"), testing::Not(HasSubstr("net.pte")));
}

TEST(Table, AlignsByCharacters) {
  EXPECT_EQ(FormatTable({{"é", "", "x"}, {"abc", "d", "y"}}), "é    -  x\nabc  d  y\n");
}

std::string ProgressOf(int terminal_columns) {
  std::ostringstream err;
  Progress progress({.out = err, .err = err, .terminal_columns = terminal_columns});
  const std::string step = R"({"steps": [{"id": "s", "kind": "STEP_KIND_COMPILE", "pool": "A", )";
  const v1::Job waiting =
      Job(step + R"("state": "STATE_QUEUED", "waitingReason": "2 ahead"}], "waitingReason": "2 ahead"})");
  progress.ShowJob(waiting);
  progress.ShowJob(waiting);
  progress.ShowJob(Job(step + R"("state": "STATE_SUCCEEDED"}]})"));
  return err.str();
}

TEST(Progress, IsOneLineForEachChangeInAPipe) {
  EXPECT_EQ(ProgressOf(0), "compile A: waiting: 2 ahead\ncompile A: succeeded\n");
}

TEST(Progress, RewritesOneLineThatFitsATerminal) {
  EXPECT_THAT(ProgressOf(20), HasSubstr("\r\x1b[Kcompile A: waiti...\r\x1b[Kcompile A: succeeded\n"));
}

TEST(LogText, KeepsTheLinesOfStepsApart) {
  LogText logs;
  std::string text;
  for (const auto& [step, data] : {std::pair{"a", "caf\xC3"}, {"b", "\x1b[31mred\x1b[0m\r\n\n"}, {"a", "\xA9\nend"}}) {
    v1::StreamLogsResponse piece;
    piece.set_step_id(step);
    piece.set_step_title(step);
    piece.set_data(data);
    text += logs.Add(piece);
  }
  EXPECT_EQ(text + logs.Finish(), "==> b <==\nred\n\n==> a <==\ncafé\nend\n");
}

}  // namespace
}  // namespace hexforge
