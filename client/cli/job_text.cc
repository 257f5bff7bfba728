#include "client/cli/job_text.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/estimate_text.h"
#include "client/cli/llm_text.h"
#include "client/cli/profile_text.h"
#include "client/cli/tuning.h"
#include "client/cli/validation_text.h"
#include "common/qnn/binaries/describe.h"
#include "common/qnn/binaries/signatures.h"
#include "common/text/enum_words.h"
#include "common/text/printable.h"
#include "common/text/table.h"
#include "common/text/units.h"

namespace hexforge {
namespace {

constexpr size_t kSentenceBytes = 4000;
constexpr int kFallbacksShown = 10;

std::string Elapsed(const google::protobuf::Timestamp& start, const google::protobuf::Timestamp& end) {
  const absl::Duration elapsed = FromProto(end) - FromProto(start);
  if (elapsed >= absl::Minutes(2)) return absl::FormatDuration(absl::Trunc(elapsed, absl::Seconds(1)));
  return absl::StrFormat("%.1f s", absl::ToDoubleSeconds(elapsed));
}

// Texts that several SoCs share, in the order in which they came, each with its SoCs.
class SharedTexts {
 public:
  void Add(const std::string& text, const std::string& soc) {
    auto found = std::find_if(texts_.begin(), texts_.end(), [&](const auto& entry) { return entry.first == text; });
    if (found == texts_.end()) {
      texts_.emplace_back(text, soc.empty() ? std::vector<std::string>() : std::vector{Printable(soc)});
    } else if (!found->second.empty() && found->second.back() != Printable(soc)) {
      found->second.push_back(Printable(soc));
    }
  }

  std::vector<std::string> Headed(absl::string_view heading) const {
    std::vector<std::string> lines;
    for (const auto& [text, socs] : texts_) {
      lines.push_back(socs.empty() ? absl::StrCat(heading, ": ", text)
                                   : absl::StrCat(heading, " (", absl::StrJoin(socs, ", "), "): ", text));
    }
    return lines;
  }

 private:
  std::vector<std::pair<std::string, std::vector<std::string>>> texts_;
};

void AddReport(const v1::CompileReport& report, Rows& rows) {
  rows.push_back({"binary", absl::StrCat(report.binary(), ", ", FormatBytes(report.size_bytes()), ", ",
                                         report.precision(), ", by ", report.toolchain())});
  rows.push_back({"delegated",
                  absl::StrCat(Count(report.delegated_nodes(), "node"), " in ", Count(report.partitions(), "partition"),
                               "; ", report.fallbacks_size(), " on the CPU")});
  for (const v1::Signature& graph : report.signatures()) {
    // Otherwise they are the model's own.
    if (report.signatures_size() == 1 && !HasAdaptedEnds(graph)) continue;
    if (report.signatures_size() > 1) rows.push_back({"graph", absl::StrCat(graph.graph(), ", in ", graph.file())});
    for (const v1::Tensor& tensor : graph.inputs()) rows.push_back({"input", DescribeTensor(tensor)});
    for (const v1::Tensor& tensor : graph.outputs()) rows.push_back({"output", DescribeTensor(tensor)});
  }
  if (report.multiply_adds_size() > 1) {
    const std::map<std::string, int64_t> counts(report.multiply_adds().begin(), report.multiply_adds().end());
    const auto share = [&](std::string* text, const auto& count) {
      absl::StrAppend(text, ShareAt(report, count.first), " at ", count.first);
    };
    rows.push_back({"multiply-adds", absl::StrJoin(counts, ", ", share)});
  }
  for (const v1::Repair& repair : report.repairs()) {
    rows.push_back(
        {"repaired", absl::StrCat(repair.name(), " in ", Count(repair.count(), "place"), ": ", repair.reason())});
    if (repair.smallest_model().empty()) continue;
    rows.push_back({"", absl::StrCat(absl::StrJoin(repair.nodes(), ", "), repair.source().empty() ? "" : " at ",
                                     repair.source(), "; ", repair.smallest_model(), " shows the fault")});
  }
  for (int i = 0; i < std::min(report.fallbacks_size(), kFallbacksShown); ++i) {
    const v1::Fallback& fallback = report.fallbacks(i);
    rows.push_back({"on the CPU",
                    absl::StrCat(fallback.operator_(), " (", fallback.node(), fallback.source().empty() ? "" : " at ",
                                 fallback.source(), "): ", fallback.reason())});
  }
  if (report.fallbacks_size() > kFallbacksShown) {
    rows.push_back({"on the CPU", absl::StrCat(report.fallbacks_size() - kFallbacksShown, " more: see --json")});
  }
  const std::map<std::string, std::string> runtime(report.oldest_runtime().begin(), report.oldest_runtime().end());
  const std::map<std::string, int64_t> figures(report.memory_figures().begin(), report.memory_figures().end());
  const auto bytes = [](std::string* text, int64_t count) { *text += FormatBytes(count); };
  if (!figures.empty())
    rows.push_back(
        {"memory", absl::StrJoin(figures, ", ", absl::PairFormatter(absl::AlphaNumFormatter(), " ", bytes))});
  if (!runtime.empty()) rows.push_back({"needs", absl::StrJoin(runtime, ", ", absl::PairFormatter(" >= "))});
}

Rows DetailsOf(const v1::Job& job, const v1::Target& target) {
  Rows rows;
  if (target.has_report()) AddReport(target.report(), rows);
  AddValidation(target, rows);
  AddLanguageModel(job, target, rows);
  AddLayers(target.layers(), rows);
  AddEstimates(target, rows);
  AddProfiles(job, target, rows);
  for (const v1::File& file : target.artifacts()) {
    rows.push_back({"artifact", absl::StrCat(file.name(), ", ", FormatBytes(file.size_bytes()))});
  }
  return rows;
}

// The file that the job is about.
std::string Subject(const v1::Job& job) {
  if (!job.compile().graphs().empty()) return job.compile().graphs(0).model().name();
  if (job.has_llm()) return job.labels().contains("model") ? job.labels().at("model") : "a language model";
  return job.run().binaries().empty() ? "" : job.run().binaries(0).name();
}

}  // namespace

std::string Count(int64_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string FormatDiagnosis(const v1::Diagnosis& diagnosis, const std::string& heading) {
  Rows rows;
  for (const v1::LogLine& line : diagnosis.evidence()) {
    rows.push_back({line.line() > 0 ? absl::StrCat("line ", line.line(), ":") : "evidence:", line.text()});
  }
  if (!diagnosis.operator_().empty()) rows.push_back({"operator:", diagnosis.operator_()});
  if (!diagnosis.source().empty()) rows.push_back({"source:", diagnosis.source()});
  for (const v1::ErrorCode& code : diagnosis.codes()) {
    rows.push_back({"code:", absl::StrCat(code.code(), code.name().empty() ? "" : " ", code.name(),
                                          code.meaning().empty() ? "" : ": ", code.meaning())});
  }
  if (!diagnosis.fix().empty()) rows.push_back({"fix:", diagnosis.fix()});
  return absl::StrCat(heading, Printable(diagnosis.summary(), kSentenceBytes), " [", Printable(diagnosis.cause()),
                      "]\n", FormatTable(rows, "  "));
}

std::string FormatFailures(const v1::Job& job) {
  SharedTexts failures;
  for (const v1::Diagnosis& problem : job.problems()) failures.Add(FormatDiagnosis(problem), "");
  for (const v1::Target& target : job.targets()) {
    if (target.has_diagnosis()) failures.Add(FormatDiagnosis(target.diagnosis()), target.soc());
  }
  return absl::StrJoin(failures.Headed("Failed"), "");
}

std::vector<std::string> NoticeLines(const v1::Job& job) {
  SharedTexts texts;
  const auto add = [&](const google::protobuf::RepeatedPtrField<v1::Notice>& notices, const std::string& soc) {
    for (const v1::Notice& notice : notices) texts.Add(Printable(notice.text(), kSentenceBytes), soc);
  };
  add(job.notices(), "");
  for (const v1::Target& target : job.targets()) {
    add(target.notices(), target.soc());
    add(target.validation().notices(), target.soc());
    add(target.diagnosis().notices(), target.soc());
  }
  return texts.Headed("Notice");
}

std::string StepTitle(const v1::Step& step) {
  return absl::StrCat(Word(step.kind()), step.pool().empty() ? "" : " ", Printable(step.pool()));
}

std::string StepStatus(const v1::Step& step) {
  if (step.cache_hit()) return "cache hit";
  std::string text = Word(step.state());
  if (step.state() == v1::STATE_QUEUED && !step.waiting_reason().empty()) text = "waiting: " + step.waiting_reason();
  if (step.state() == v1::STATE_RUNNING) text = step.stage().empty() ? text : step.stage();
  if (step.has_start_time() && step.has_end_time()) text += " in " + Elapsed(step.start_time(), step.end_time());
  if (step.attempts() > 1) absl::StrAppend(&text, " (attempt ", step.attempts(), ")");
  if (step.joined()) text += " (shared with another job)";
  return Printable(text);
}

std::string FormatJob(const v1::Job& job) {
  return FormatJob(job, [&](const v1::Target& target) { return DetailsOf(job, target); });
}

std::string FormatJob(const v1::Job& job, absl::FunctionRef<Rows(const v1::Target&)> rows_of) {
  std::string text = FormatFailures(job);
  for (const v1::Target& target : job.targets()) {
    absl::StrAppend(&text, Printable(target.soc()), ": ", Word(target.state()),
                    target.cache_hit() ? " (cache hit)" : "", "\n", FormatTrials(target),
                    FormatTable(rows_of(target), "  "));
  }
  for (const std::string& line : NoticeLines(job)) absl::StrAppend(&text, line, "\n");
  absl::StrAppend(&text, "job ", Printable(job.id()), " ", Word(job.state()));
  if (job.has_end_time()) absl::StrAppend(&text, " after ", Elapsed(job.create_time(), job.end_time()));
  if (!job.waiting_reason().empty()) absl::StrAppend(&text, ": ", Printable(job.waiting_reason()));
  return text + "\n";
}

std::string FormatSteps(const v1::Job& job) {
  if (job.steps().empty()) return "";
  Rows rows = {{"STEP", "WORKER", "STATUS"}};
  for (const v1::Step& step : job.steps()) rows.push_back({StepTitle(step), step.worker(), StepStatus(step)});
  return FormatTable(rows);
}

std::string FormatJobList(const google::protobuf::RepeatedPtrField<v1::Job>& jobs) {
  Rows rows = {{"ID", "STATE", "SUBMITTED", "BY", "MODEL", "SOCS"}};
  for (const v1::Job& job : jobs) {
    const auto soc = [](std::string* text, const v1::Target& target) { *text += target.soc(); };
    rows.push_back({job.id(), Word(job.state()),
                    absl::FormatTime("%Y-%m-%d %H:%M:%S", FromProto(job.create_time()), absl::LocalTimeZone()),
                    job.submitter(), Subject(job), absl::StrJoin(job.targets(), ",", soc)});
  }
  return FormatTable(rows);
}

}  // namespace hexforge
