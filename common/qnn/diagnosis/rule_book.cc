#include "common/qnn/diagnosis/rule_book.h"

#include <toml++/toml.h>

#include <cstdlib>
#include <iostream>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/os/status.h"

namespace hexforge {

// The texts of rules/.
const char* SignRules();
const char* ModelRules();
const char* CompilerRules();
const char* RuntimeRules();
const char* DeviceRules();
const char* HostRules();
const char* AdviceRules();

namespace {

constexpr size_t kMinKeywordBytes = 3;

constexpr std::pair<const char*, SignId RuleBook::*> kSections[] = {
    {"noise", &RuleBook::noise},       {"success", &RuleBook::success},
    {"dead_end", &RuleBook::dead_end}, {"echo", &RuleBook::echo},
    {"error", &RuleBook::error},       {"suspect", &RuleBook::suspect},
    {"verdict", &RuleBook::verdict},   {"verdict_details", &RuleBook::verdict_details},
    {"culprit", &RuleBook::culprit},   {"frame", &RuleBook::frame},
    {"started", &RuleBook::started}};

constexpr std::string_view kRuleFields[] = {"cause", "rank",   "fault", "summary", "fix",    "notice",
                                            "match", "except", "needs", "unless",  "context"};

absl::Status Mistake(const toml::node& where, absl::string_view what) {
  return absl::InvalidArgumentError(absl::StrCat("line ", where.source().begin.line, ": ", what));
}

absl::StatusOr<std::unique_ptr<const RE2>> Compile(const std::string& pattern, const toml::node& where) {
  RE2::Options options(RE2::Latin1);
  options.set_case_sensitive(false);
  options.set_log_errors(false);
  auto regex = std::make_unique<const RE2>(pattern, options);
  if (!regex->ok()) return Mistake(where, regex->error());
  return regex;
}

// A text, or a list of texts and of tables that have `when` and `say`.
absl::StatusOr<Advice> ReadAdvice(const toml::node& node) {
  if (!node.is_array()) return Advice{{{{}, node.value_or(std::string())}}};
  Advice advice;
  for (const toml::node& item : *node.as_array()) {
    const toml::node_view<const toml::node> view(item);
    Advice::Sentence& sentence = advice.sentences.emplace_back();
    sentence.text = (item.is_table() ? view["say"] : view).value_or(std::string());
    sentence.conditions = absl::StrSplit(view["when"].value_or(std::string()), ' ', absl::SkipEmpty());
    if (sentence.text.empty() || item.is_table() == sentence.conditions.empty()) {
      return Mistake(item, "a sentence is a text, or has when and say");
    }
    for (const std::string& condition : sentence.conditions) {
      if (!IsFact(absl::StripPrefix(condition, "!"))) return Mistake(item, "there is no such fact: " + condition);
    }
  }
  return advice;
}

absl::Status ReadAllAdvice(const toml::table* table, std::map<std::string, Advice>& by_name) {
  if (table == nullptr) return absl::OkStatus();
  for (const auto& [name, node] : *table) {
    HF_ASSIGN_OR_RETURN(by_name[std::string(name.str())], ReadAdvice(node));
  }
  return absl::OkStatus();
}

class Parser {
 public:
  absl::Status Add(const toml::table& root) {
    for (const auto& [name, member] : kSections) {
      const toml::table* section = root[name].as_table();
      if (section == nullptr) continue;
      HF_ASSIGN_OR_RETURN(book_.*member, AddSign(*section, "match"));
    }
    HF_RETURN_IF_ERROR(ReadAllAdvice(root["advice"].as_table(), book_.advice));
    HF_RETURN_IF_ERROR(ReadAllAdvice(root["further"].as_table(), book_.further));
    if (const toml::array* rules = root["rule"].as_array(); rules != nullptr && rules->is_array_of_tables()) {
      for (const toml::node& rule : *rules) HF_RETURN_IF_ERROR(AddRule(*rule.as_table()));
    }
    return absl::OkStatus();
  }

  RuleBook Finish() && {
    book_.index = std::make_unique<KeywordIndex>(keywords_);
    return std::move(book_);
  }

 private:
  absl::StatusOr<SignId> AddSign(const toml::table& table, std::string_view field) {
    const toml::array* patterns = table[field].as_array();
    if (patterns == nullptr) return kNoSign;
    const auto id = static_cast<SignId>(book_.signs.size());
    Sign& sign = book_.signs.emplace_back();
    if (const toml::array* except = table["except"].as_array(); except != nullptr && field == "match") {
      std::vector<std::string> choices;
      for (const toml::node& node : *except) choices.push_back("(?:" + node.value_or(std::string()) + ")");
      HF_ASSIGN_OR_RETURN(sign.except, Compile(absl::StrJoin(choices, "|"), *except));
    }
    for (const toml::node& node : *patterns) {
      const std::string pattern = node.value_or(std::string());
      HF_ASSIGN_OR_RETURN(std::unique_ptr<const RE2> regex, Compile(pattern, node));
      keywords_.push_back(KeywordOf(pattern));
      if (keywords_.back().size() < kMinKeywordBytes) {
        return Mistake(node,
                       "every match must hold the same three characters in a row, outside any | or (?:): " + pattern);
      }
      book_.patterns.push_back({id, std::move(regex)});
    }
    return id;
  }

  absl::Status AddRule(const toml::table& table) {
    for (const auto& [field, value] : table) {
      if (!absl::c_linear_search(kRuleFields, field.str())) return Mistake(value, "a rule has no such field");
    }
    const std::optional<Cause> cause = FindCause(table["cause"].value_or("?"));
    if (!cause) return Mistake(table, "a rule needs a cause that common/ids/ids.def lists");
    Rule rule{.cause = *cause, .fault = UsualFault(*cause)};
    // A further rule for a cause takes the fault and the words that it does not give from the first.
    const auto first = absl::c_find_if(book_.rules, [&](const Rule& other) { return other.cause == rule.cause; });
    if (first != book_.rules.end()) rule = *first;
    rule.rank = table["rank"].value_or(0);
    rule.summary = table["summary"].value_or(rule.summary);
    if (const toml::node* fix = table.get("fix")) {
      HF_ASSIGN_OR_RETURN(rule.fix, ReadAdvice(*fix));
    }
    rule.notice = table["notice"].value_or("");
    if (const std::optional<std::string> fault = table["fault"].value<std::string>();
        fault && !v1::Fault_Parse("FAULT_" + absl::AsciiStrToUpper(*fault), &rule.fault)) {
      return Mistake(table, "the fault is model, input or machine");
    }
    HF_ASSIGN_OR_RETURN(rule.match, AddSign(table, "match"));
    HF_ASSIGN_OR_RETURN(rule.needs, AddSign(table, "needs"));
    HF_ASSIGN_OR_RETURN(rule.unless, AddSign(table, "unless"));
    HF_ASSIGN_OR_RETURN(rule.context, AddSign(table, "context"));
    if (rule.rank <= 0 || rule.summary.empty() || rule.fix.General().empty() || rule.match == kNoSign) {
      return Mistake(table, "a rule needs rank, summary, fix and match");
    }
    book_.rules.push_back(std::move(rule));
    return absl::OkStatus();
  }

  RuleBook book_;
  std::vector<std::string> keywords_;
};

}  // namespace

absl::StatusOr<RuleBook> RuleBook::Parse(const std::vector<absl::string_view>& texts) {
  Parser parser;
  for (const absl::string_view text : texts) {
    try {
      HF_RETURN_IF_ERROR(parser.Add(toml::parse(std::string_view(text.data(), text.size()))));
    } catch (const toml::parse_error& error) {
      return absl::InvalidArgumentError(absl::StrCat("line ", error.source().begin.line, ": ", error.what()));
    }
  }
  return std::move(parser).Finish();
}

const RuleBook& RuleBook::BuiltIn() {
  static const RuleBook* const kBuiltIn = [] {
    absl::StatusOr<RuleBook> book =
        Parse({SignRules(), ModelRules(), CompilerRules(), RuntimeRules(), DeviceRules(), HostRules(), AdviceRules()});
    if (!book.ok()) {
      std::cerr << "A built-in diagnosis rule is wrong: " << book.status() << "\n";
      std::abort();
    }
    return new RuleBook(*std::move(book));
  }();
  return *kBuiltIn;
}

}  // namespace hexforge
