#include "common/qnn/diagnosis/advice.h"

#include "absl/algorithm/container.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/qnn/diagnosis/excerpts.h"
#include "common/qnn/diagnosis/rule_book.h"

namespace hexforge {
namespace {

constexpr absl::string_view kFacts[] = {
    "job",       "compile", "llm",         "pt2",       "fp16",     "calibrates",  "stand_in",    "prequantized",
    "other",     "wider",   "smaller",     "narrower",  "layer",    "layer_wider", "tunable",     "shapes",
    "less_vtcm", "sharing", "require_npu", "newer_soc", "emulable", "skippable",   "check_flags", "debuggable"};

std::string Say(const Advice& advice, const Facts& facts, absl::FunctionRef<bool(const std::string&)> holds) {
  std::string text;
  for (const Advice::Sentence& sentence : advice.sentences) {
    if (absl::c_all_of(sentence.conditions, holds)) {
      absl::StrAppend(&text, text.empty() ? "" : " ", FillIn(sentence.text, facts));
    }
  }
  return text;
}

// The one whose general form is the longest start of the fix.
const Advice* FindGiven(const v1::Diagnosis& diagnosis) {
  const Advice* given = nullptr;
  size_t longest = 0;
  const auto consider = [&](const Advice& advice) {
    const std::string general = advice.General();
    if (general.size() <= longest || !absl::StartsWith(diagnosis.fix(), general)) return;
    given = &advice;
    longest = general.size();
  };
  for (const Rule& rule : RuleBook::BuiltIn().rules) {
    if (diagnosis.cause() == rule.cause) consider(rule.fix);
  }
  for (const auto& [name, advice] : RuleBook::BuiltIn().advice) consider(advice);
  return given;
}

}  // namespace

bool IsFact(absl::string_view name) { return absl::c_linear_search(kFacts, name); }

std::string Advice::General() const {
  return Say(*this, {}, [](const std::string& condition) { return condition != "job"; });
}

std::string Advice::For(const Facts& facts) const {
  return Say(*this, facts, [&](const std::string& condition) {
    return condition.starts_with('!') ? !facts.contains(condition.substr(1)) : facts.contains(condition);
  });
}

std::string GeneralAdvice(const std::string& name) { return RuleBook::BuiltIn().advice.at(name).General(); }

void TailorFix(const Facts& facts, v1::Diagnosis& diagnosis) {
  std::string& fix = *diagnosis.mutable_fix();
  if (const Advice* given = FindGiven(diagnosis)) {
    const std::string general = given->General(), own = given->For(facts);
    if (own.size() <= general.size() || !absl::StartsWith(fix, own)) fix.replace(0, general.size(), own);
  }
  const std::map<std::string, Advice>& further = RuleBook::BuiltIn().further;
  if (const auto found = further.find(diagnosis.cause()); found != further.end()) {
    if (const std::string more = found->second.For(facts); !absl::StrContains(fix, more)) fix += " " + more;
  }
}

}  // namespace hexforge
