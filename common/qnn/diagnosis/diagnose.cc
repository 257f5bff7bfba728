#include "common/qnn/diagnosis/diagnose.h"

#include <algorithm>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "common/ids/ids.h"
#include "common/qnn/diagnosis/error_codes.h"
#include "common/qnn/diagnosis/excerpts.h"
#include "common/qnn/diagnosis/own_json.h"
#include "common/qnn/diagnosis/rule_book.h"
#include "common/qnn/diagnosis/scan.h"

namespace hexforge {
namespace {

constexpr int kMaxMatchLines = 5;
constexpr int kMaxLines = 10;
constexpr int kMaxCodes = 12;
// A refused operator that could not fall back beats a bare failure, but not another named fault.
constexpr int kDeadEndRank = 4;

void SortByLine(Sightings& sightings) {
  absl::c_stable_sort(sightings, [](const Sighting& a, const Sighting& b) { return a.line < b.line; });
}

bool IsNear(const Sighting& a, const Sighting& b) {
  constexpr int64_t kNearLines = 12;
  return std::abs(a.line - b.line) <= kNearLines;
}

// Most lines of random bytes are not UTF-8; a log in another code page has only a few that are not.
bool IsText(const Sightings& lines) {
  static const LazyRE2 kWords = {R"([[:alpha:]]{2})", RE2::Latin1};
  static const LazyRE2 kValidUtf8 = {".*"};
  return 2 * absl::c_count_if(lines, [](const Sighting& line) { return RE2::FullMatch(line.text, *kValidUtf8); }) >
             std::ssize(lines) &&
         absl::c_any_of(lines, [](const Sighting& line) { return RE2::PartialMatch(line.text, *kWords); });
}

class Verdict {
 public:
  explicit Verdict(absl::string_view log) : scan_(ScanLog(book_, log)) {}

  v1::Diagnosis Reach(bool known_to_have_failed) && {
    // A step's log is the model's to write in, so only a user's log is taken at its word.
    if (!known_to_have_failed && RepeatOwnVerdict()) return std::move(result_);
    const std::vector<const Rule*> fitting = FittingRules();
    const auto winner = absl::c_find_if(fitting, [&](const Rule* rule) { return !WasSurvived(*rule, fitting); });
    if (winner != fitting.end()) {
      Blame(**winner);
      AddEchoes({winner + 1, fitting.end()});
    } else if (const Sightings errors = UnexplainedErrors(); !errors.empty()) {
      GiveUp("The log has errors, but no rule knows them.", errors);
    } else if (!IsText(scan_.last_lines)) {
      GiveUp("The log is empty, or is not text.", {});
    } else if (known_to_have_failed) {
      GiveUp("It failed, but its log has no error.", scan_.last_lines);
    } else if (scan_.last(book_.started) > scan_.last(book_.success)) {
      GiveUp("The log has no error, but ends before the work does: that hung or died, or the log is cut short.",
             scan_.last_lines);
    } else if (scan_.last(book_.success) == 0) {
      result_ = MakeDiagnosis(Cause::kNone, "The log shows no failure, nor that any work came to its end.", "");
    } else {
      result_ = MakeDiagnosis(Cause::kNone, "The log shows no failure.", "");
    }
    for (const Rule* rule : fitting) {
      if (WasSurvived(*rule, fitting)) NoteSurvived(*rule);
    }
    Quote(scan_.of(book_.noise), kMaxLines, result_.evidence(), *result_.mutable_noise());
    AddCodes(result_.evidence());
    AddCodes(result_.echoes());
    return std::move(result_);
  }

 private:
  // Hexforge knew more when it printed a diagnosis than the rules can tell from its excerpts.
  bool RepeatOwnVerdict() {
    constexpr size_t kSentenceBytes = 2000;
    const Sightings& verdicts = scan_.of(book_.verdict);
    for (auto verdict = verdicts.begin(); verdict != verdicts.end(); ++verdict) {
      Captures said;
      Capture(*verdict, said, kSentenceBytes);
      const std::optional<Cause> cause = FindCause(said["cause"]);
      if (!cause || *cause == Cause::kNone || *cause == Cause::kUnknown) continue;
      const int64_t end = verdict + 1 == verdicts.end() ? INT64_MAX : verdict[1].line;
      for (const Sighting& detail : scan_.of(book_.verdict_details)) {
        if (detail.line >= verdict->line && detail.line < end) Capture(detail, said, kSentenceBytes);
      }
      result_ = MakeDiagnosis(*cause, said["summary"], said["fix"]);
      result_.set_operator_(said["operator"]);
      result_.set_source(said["source"]);
      Quote({*verdict}, kMaxLines, {}, *result_.mutable_evidence());
      return true;
    }
    return false;
  }

  // The best first.
  std::vector<const Rule*> FittingRules() const {
    std::vector<const Rule*> fitting;
    for (const Rule& rule : book_.rules) {
      const bool has_needs = rule.needs == kNoSign || scan_.last(rule.needs) > 0;
      if (has_needs && scan_.last(rule.match) > scan_.last(rule.unless)) fitting.push_back(&rule);
    }
    const auto order = [&](const Rule* rule) {
      return std::tuple(LedToDeadEnd(*rule) ? std::min(rule->rank, kDeadEndRank) : rule->rank, rule->rank,
                        scan_.of(rule->match).front().line);
    };
    absl::c_stable_sort(fitting, [&](const Rule* a, const Rule* b) { return order(a) < order(b); });
    return fitting;
  }

  bool LedToDeadEnd(const Rule& rule) const {
    return rule.fault == v1::FAULT_MODEL && scan_.last(book_.dead_end) >= scan_.of(rule.match).front().line &&
           !rule.notice.empty();
  }

  // A sure failure right after it shows that it mattered, even if the program then went on with its CPU.
  bool WasSurvived(const Rule& rule, const std::vector<const Rule*>& fitting) const {
    if (rule.notice.empty() || LedToDeadEnd(rule) || scan_.last(book_.success) < scan_.last(rule.match)) return false;
    return absl::c_none_of(fitting, [&](const Rule* other) {
      return other->notice.empty() && IsNear(scan_.of(other->match).front(), scan_.of(rule.match).back());
    });
  }

  // The errors since the last success: the sure ones, or else the suspect ones. No work survives a dead end, so a
  // success after one is another's.
  Sightings UnexplainedErrors() const {
    Sightings errors = scan_.of(book_.dead_end);
    const auto add = [&](SignId sign) {
      absl::c_copy_if(scan_.of(sign), std::back_inserter(errors),
                      [&](const Sighting& error) { return error.line > scan_.last(book_.success); });
    };
    for (const SignId sign : {book_.error, book_.echo}) add(sign);
    if (errors.empty()) add(book_.suspect);
    SortByLine(errors);
    return errors;
  }

  // Only from the rule's first line and its context: a later line may be about another operator.
  Captures CapturesOf(const Rule& rule) const {
    Captures captures;
    const Sighting& first = scan_.of(rule.match).front();
    Capture(first, captures);
    for (const Sighting& sighting : ContextOf(rule)) Capture(sighting, captures);
    for (const Sighting& sighting : scan_.of(rule.match)) {
      if (IsNear(sighting, first)) Capture(sighting, captures);
    }
    return captures;
  }

  // The context of the rule's first line, the nearest first.
  Sightings ContextOf(const Rule& rule) const {
    const Sighting& first = scan_.of(rule.match).front();
    Sightings context = scan_.of(rule.context);
    std::erase_if(context, [&](const Sighting& sighting) { return !IsNear(sighting, first); });
    absl::c_stable_sort(context, [&](const Sighting& a, const Sighting& b) {
      return std::abs(a.line - first.line) < std::abs(b.line - first.line);
    });
    return context;
  }

  void Blame(const Rule& rule) {
    Captures captures = CapturesOf(rule);
    // The vendor's name for a node is none that the user's model has.
    if (Captures culprit = Culprit(); captures.contains("node") && captures["node"] == culprit["node"]) {
      if (culprit.contains("operator")) captures["node"] = culprit["operator"];
    }
    result_ = MakeDiagnosis(rule.cause, FillIn(rule.summary, captures), rule.fix.General());
    result_.set_fault(rule.fault);
    LogLines& evidence = *result_.mutable_evidence();
    Quote(scan_.of(rule.match), kMaxMatchLines, {}, evidence);
    Quote(scan_.of(rule.needs), evidence.size() + 1, {}, evidence);
    Quote(ContextOf(rule), kMaxLines - 1, {}, evidence);
    if (rule.cause == Cause::kUnknown) QuoteLast(UnexplainedErrors());
    if (rule.fault != v1::FAULT_MACHINE) NameCulprit(std::move(captures));
  }

  Captures Culprit() const {
    Captures captures;
    if (const Sightings& culprits = scan_.of(book_.culprit); !culprits.empty()) Capture(culprits.back(), captures);
    return captures;
  }

  // The compile step's own word comes first, then the rule's, then the innermost frame of the model in a traceback.
  void NameCulprit(Captures from_rule) {
    Captures captures = Culprit();
    if (!captures.empty()) Quote({scan_.of(book_.culprit).back()}, kMaxLines, {}, *result_.mutable_evidence());
    captures.merge(from_rule);
    if (const Sightings& frames = scan_.of(book_.frame); !frames.empty()) {
      Captures frame;
      Capture(frames.back(), frame);
      captures.emplace("source", absl::StrCat(frame["file"], ":", frame["line"]));
    }
    result_.set_operator_(captures.contains("operator") ? captures["operator"] : captures["node"]);
    result_.set_source(captures["source"]);
  }

  void GiveUp(absl::string_view summary, const Sightings& lines) {
    result_ = MakeDiagnosis(Cause::kUnknown, summary, GeneralAdvice("no_rule"));
    QuoteLast(lines);
    NameCulprit({});
  }

  void QuoteLast(const Sightings& lines) {
    Quote({lines.rbegin(), lines.rend()}, kMaxLines - 1, {}, *result_.mutable_evidence());
  }

  void AddEchoes(const std::vector<const Rule*>& outranked) {
    if (result_.cause() == Cause::kUnknown) return;
    Sightings echoes = scan_.of(book_.echo);
    absl::c_copy(scan_.of(book_.dead_end), std::back_inserter(echoes));
    for (const Rule* rule : outranked) {
      if (!WasSurvived(*rule, outranked)) absl::c_copy(scan_.of(rule->match), std::back_inserter(echoes));
    }
    // What came before the cause is no echo of it.
    std::erase_if(echoes, [&](const Sighting& echo) { return echo.line < result_.evidence(0).line(); });
    SortByLine(echoes);
    Quote(echoes, kMaxLines, result_.evidence(), *result_.mutable_echoes());
  }

  void NoteSurvived(const Rule& rule) {
    if (rule.cause == result_.cause() || HasNotice(result_, rule.cause)) return;
    AddNotice(rule.cause,
              absl::StrCat(FillIn(rule.notice, CapturesOf(rule)), " See line ", scan_.of(rule.match).front().line, "."),
              result_);
  }

  void AddCodes(const LogLines& lines) {
    for (const v1::LogLine& line : lines) {
      for (v1::ErrorCode& code : DecodeErrorCodes(line.text())) {
        const auto same = [&](const v1::ErrorCode& other) { return other.code() == code.code(); };
        if (result_.codes_size() < kMaxCodes && absl::c_none_of(result_.codes(), same)) {
          *result_.add_codes() = std::move(code);
        }
      }
    }
  }

  const RuleBook& book_ = RuleBook::BuiltIn();
  const Scan scan_;
  v1::Diagnosis result_;
};

}  // namespace

v1::Diagnosis Diagnose(absl::string_view log) {
  if (std::optional<v1::Diagnosis> own = ReadOwnJson(log)) return *std::move(own);
  return Verdict(log).Reach(/*known_to_have_failed=*/false);
}

v1::Diagnosis DiagnoseFailure(absl::string_view log) { return Verdict(log).Reach(/*known_to_have_failed=*/true); }

}  // namespace hexforge
