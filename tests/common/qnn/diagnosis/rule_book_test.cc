#include "common/qnn/diagnosis/rule_book.h"

#include <random>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/os/file.h"
#include "common/qnn/diagnosis/keyword_index.h"
#include "tests/support/expect.h"

namespace hexforge {
namespace {

TEST(KeywordOf, IsTextThatEveryMatchHolds) {
  EXPECT_EQ(KeywordOf(R"(a\d+ failed\. now)"), " failed. now");
  EXPECT_EQ(KeywordOf("devices? up"), "device");
  EXPECT_EQ(KeywordOf("(?:a long choice|b)[)|(]{1,20}end"), "end");
  EXPECT_EQ(KeywordOf(R"(in (?P<name>lib\w+Stub\.so))"), "Stub.so");
  EXPECT_EQ(KeywordOf("end(?P<name>optional)?"), "end");
  EXPECT_EQ(KeywordOf("either|other"), "");
}

TEST(KeywordIndex, FindsWhatAPlainSearchFinds) {
  std::mt19937 random(1);
  const auto word = [&](size_t size) {
    std::string text(size, ' ');
    for (char& letter : text) letter = "abc"[random() % 3];
    return text;
  };
  for (int round = 0; round < 200; ++round) {
    std::vector<std::string> keywords(12);
    for (std::string& keyword : keywords) keyword = word(1 + random() % 5);
    const std::string text = word(15) + "\xFF" + word(15);
    std::vector<int> expected;
    for (int i = 0; i < std::ssize(keywords); ++i) {
      if (absl::StrContains(text, keywords[i])) expected.push_back(i);
    }
    std::vector<int> found;
    KeywordIndex(keywords).Find(absl::AsciiStrToUpper(text), found);
    ASSERT_EQ(found, expected) << text;
  }
}

TEST(RuleBook, RefusesARuleThatCouldNotWork) {
  const std::string rule = "[[rule]]\ncause = 'disk_full'\nrank = 1\nsummary = 's'\nfix = 'f'\n";
  EXPECT_OK(RuleBook::Parse({rule + "match = ['boom']"}));
  for (const auto& [rest, error] : {std::pair{"", "line 1: a rule needs"},
                                    {"match = ['(boom']", "line 6: missing )"},
                                    {"match = ['boom|bang']", "line 6: every match must hold"},
                                    {"matches = ['boom']", "line 6: a rule has no such field"},
                                    {"match = ['boom']\nfault = 'mine'", "the fault is model"},
                                    {"match = [", "line 6"}}) {
    EXPECT_THAT(RuleBook::Parse({rule + rest}), FailsWith(absl::StatusCode::kInvalidArgument, error));
  }
  EXPECT_THAT(RuleBook::Parse({"[advice]\nx = [{ when = 'fp32', say = 's' }]"}),
              FailsWith(absl::StatusCode::kInvalidArgument, "line 2: there is no such fact: fp32"));
  EXPECT_THAT(RuleBook::Parse({"[[rule]]\ncause = 'disc_full'"}),
              FailsWith(absl::StatusCode::kInvalidArgument, "ids.def"));
}

TEST(RuleBook, GivesEveryCauseAFaultAndARowInTheManual) {
  ASSERT_OK_AND_ASSIGN(const std::string manual, ReadFile("docs/causes.md"));
  for (const Rule& rule : RuleBook::BuiltIn().rules) {
    EXPECT_EQ(rule.fault == v1::FAULT_UNSPECIFIED, rule.cause == Cause::kUnknown) << IdOf(rule.cause);
    EXPECT_TRUE(absl::StrContains(manual, absl::StrCat("- `", IdOf(rule.cause), "`: "))) << IdOf(rule.cause);
  }
}

}  // namespace
}  // namespace hexforge
