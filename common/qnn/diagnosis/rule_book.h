// The rules of rules/*.toml, compiled.
#pragma once

#include <re2/re2.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/ids/ids.h"
#include "common/qnn/diagnosis/advice.h"
#include "common/qnn/diagnosis/keyword_index.h"
#include "hexforge/v1/diagnosis.pb.h"

namespace hexforge {

// One list of patterns: its position in `RuleBook::signs`.
using SignId = int;
inline constexpr SignId kNoSign = -1;

// A kind of line: one that fits any of some patterns, but not `except`.
struct Sign {
  std::unique_ptr<const RE2> except;
};

struct Pattern {
  SignId sign;
  std::unique_ptr<const RE2> regex;
};

struct Rule {
  Cause cause;
  // The lowest rank wins; within a rank, the rule that fits the earliest line.
  int rank = 0;
  v1::Fault fault = v1::FAULT_UNSPECIFIED;
  std::string summary;
  Advice fix;
  // If not empty, work can go on after this: where it did, the rule gives this notice and is no cause.
  std::string notice;
  SignId match = kNoSign;
  // The rule holds only if the log has such a line too.
  SignId needs = kNoSign;
  // The rule does not hold if such a line follows its last match.
  SignId unless = kNoSign;
  // Lines that add to the evidence, and prove nothing alone.
  SignId context = kNoSign;
};

struct RuleBook {
  static const RuleBook& BuiltIn();
  // An error names the line.
  static absl::StatusOr<RuleBook> Parse(const std::vector<absl::string_view>& texts);

  std::vector<Rule> rules;
  // The tables of advice.toml.
  std::map<std::string, Advice> advice, further;
  std::vector<Sign> signs;
  // In the order of `signs`, and of the keywords of `index`.
  std::vector<Pattern> patterns;
  std::unique_ptr<const KeywordIndex> index;

  // The sections of signs.toml. Noise has the first patterns, as it decides how the others read a line.
  SignId noise = kNoSign;
  SignId success = kNoSign;
  SignId started = kNoSign;
  SignId dead_end = kNoSign;
  SignId echo = kNoSign;
  SignId error = kNoSign;
  SignId suspect = kNoSign;
  SignId verdict = kNoSign;
  SignId verdict_details = kNoSign;
  SignId culprit = kNoSign;
  SignId frame = kNoSign;
};

}  // namespace hexforge
