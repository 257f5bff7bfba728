// What to do about a failure, in sentences that hold only for some jobs. rules/README.md lists the facts.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "hexforge/v1/diagnosis.pb.h"

namespace hexforge {

// What is true of one target of a job. A fact's text, if it has one, fills the blank of that name.
using Facts = std::map<std::string, std::string>;

bool IsFact(absl::string_view name);

struct Advice {
  struct Sentence {
    // Facts that must all hold, or with a `!` must not.
    std::vector<std::string> conditions;
    std::string text;
  };

  // For a log of which nothing else is known: every sentence but those that need the fact `job`.
  std::string General() const;
  std::string For(const Facts& facts) const;

  std::vector<Sentence> sentences;
};

// The general form of an entry of `[advice]` in rules/advice.toml, which must exist.
std::string GeneralAdvice(const std::string& name);

// Where the fix starts with the general form of any built-in advice, puts the form for these facts in its place. Then
// adds what `[further]` has for the cause. A second call changes nothing.
void TailorFix(const Facts& facts, v1::Diagnosis& diagnosis);

}  // namespace hexforge
