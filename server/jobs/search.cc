#include "server/jobs/search.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "server/jobs/kinds.h"

namespace hexforge {
namespace {

using Words = std::set<std::string>;

constexpr absl::string_view kCausePrefix = "cause:";
constexpr size_t kMaxWordBytes = 64;
constexpr size_t kMaxWordsOfAJob = 256;
constexpr size_t kMaxWordsOfASearch = 8;
constexpr int64_t kMostCounted = 20'000;

// A word is a run of letters and digits. All that is not ASCII counts as a letter.
void AddWords(absl::string_view text, Words& words) {
  std::string word;
  for (size_t i = 0; i <= text.size() && words.size() < kMaxWordsOfAJob; ++i) {
    if (i < text.size() && (absl::ascii_isalnum(text[i]) || !absl::ascii_isascii(text[i]))) {
      if (word.size() < kMaxWordBytes) word += absl::ascii_tolower(text[i]);
    } else if (!word.empty()) {
      words.insert(std::exchange(word, ""));
    }
  }
}

// The marks keep it apart from ordinary words, and from a cause whose id begins with this one's.
std::string CauseWord(absl::string_view cause) { return absl::StrCat(":", absl::AsciiStrToLower(cause), ":"); }

// No byte of UTF-8 is this high, so the words that begin with `start` lie between it and this.
Value PastWordsWith(const std::string& start) { return Value::Bytes(start + '\xFF'); }

// The kind of job and the precision that it asks for.
std::string RequestWords(const v1::Job& job) {
  if (job.has_run()) return "run";
  if (job.has_llm()) return "llm " + job.llm().precision();
  return "compile " + (job.compile().has_tune() ? "tune" : job.compile().options().precision());
}

}  // namespace

void IndexJob(Transaction& tx, int64_t seq, const records::Job& job) {
  const v1::Job& view = job.view();
  Words words;
  AddWords(view.id(), words);
  AddWords(view.submitter(), words);
  for (const v1::Graph& graph : view.compile().graphs()) AddWords(graph.model().name(), words);
  AddWords(job.llm().recipe(), words);
  AddWords(RequestWords(view), words);
  for (const v1::Target& target : view.targets()) {
    const std::string& soc = target.soc();
    AddWords(soc, words);
    // People say 8650 for SM8650.
    if (const size_t number = soc.find_first_of("0123456789"); number != std::string::npos) {
      AddWords(soc.substr(number), words);
    }
  }
  for (const auto& [key, value] : view.labels()) AddWords(absl::StrCat(key, " ", value), words);
  for (const v1::File& file : KindOf(view).InputFiles(view)) AddWords(file.name(), words);
  for (const std::string& word : words) {
    tx.Run("INSERT INTO job_words (job_seq, word, project) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
           {seq, Value::Bytes(word), job.project()});
  }
}

void IndexCause(Transaction& tx, const records::Job& job, const std::string& cause) {
  Words words = {CauseWord(cause)};
  AddWords(cause, words);
  for (const std::string& word : words) {
    tx.Run(
        "INSERT INTO job_words (job_seq, word, project) SELECT seq, ?, project FROM jobs WHERE id = ? ON CONFLICT DO "
        "NOTHING",
        {Value::Bytes(word), job.view().id()});
  }
}

void UnindexJob(Transaction& tx, int64_t seq) { tx.Run("DELETE FROM job_words WHERE job_seq = ?", {seq}); }

absl::StatusOr<Words> WordsOfSearch(const std::string& search) {
  Words words;
  for (const absl::string_view part : absl::StrSplit(search, absl::ByAnyChar(" \t\r\n"))) {
    if (absl::StartsWithIgnoreCase(part, kCausePrefix)) {
      words.insert(CauseWord(part.substr(kCausePrefix.size())));
    } else {
      AddWords(part, words);
    }
    if (words.size() <= kMaxWordsOfASearch) continue;
    return absl::InvalidArgumentError(absl::StrCat("a search has at most ", kMaxWordsOfASearch, " words"));
  }
  return words;
}

JobCondition HasWord(const std::string& start) {
  return {" AND EXISTS (SELECT 1 FROM job_words w WHERE w.job_seq = j.seq AND w.word >= ? AND w.word < ?)",
          {Value::Bytes(start), PastWordsWith(start)}};
}

JobCondition HasRarestWord(Transaction& tx, const std::string& project, const Words& words, int64_t before) {
  std::string rarest = *words.begin();
  int64_t least = kMostCounted;
  for (const std::string& word : words) {
    const int64_t count = tx.Integer(
        "SELECT COUNT(*) FROM (SELECT 1 FROM job_words WHERE project = ? AND word >= ? AND word < ? LIMIT ?) AS found",
        {project, Value::Bytes(word), PastWordsWith(word), least});
    if (count >= least) continue;
    least = count;
    rarest = word;
  }
  return {"j.seq IN (SELECT job_seq FROM job_words WHERE project = ? AND word >= ? AND word < ? AND job_seq < ?)",
          {project, Value::Bytes(rarest), PastWordsWith(rarest), before}};
}

}  // namespace hexforge
