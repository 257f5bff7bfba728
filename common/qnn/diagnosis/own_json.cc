#include "common/qnn/diagnosis/own_json.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/ids/ids.h"
#include "common/text/json.h"
#include "common/text/printable.h"
#include "hexforge/v1/job.pb.h"
#include "hexforge/v1/tuning.pb.h"

namespace hexforge {
namespace {

constexpr size_t kMaxLogBytes = 16 << 20;
constexpr size_t kMaxFixBytes = 8000;
constexpr size_t kMaxNameBytes = 500;

v1::Diagnosis Repeat(const v1::Diagnosis& said) {
  v1::Diagnosis diagnosis = MakeDiagnosis(FindCause(said.cause()).value_or(Cause::kUnknown), said.summary(),
                                          Printable(said.fix(), kMaxFixBytes));
  diagnosis.set_fault(said.fault());
  diagnosis.set_operator_(Printable(said.operator_(), kMaxNameBytes));
  diagnosis.set_source(Printable(said.source(), kMaxNameBytes));
  return diagnosis;
}

std::optional<v1::Diagnosis> OfJob(const v1::Job& job) {
  if (job.state() == v1::STATE_SUCCEEDED) return MakeDiagnosis(Cause::kNone, "The job succeeded.", "");
  if (!job.problems().empty()) return Repeat(job.problems(0));
  for (const v1::Target& target : job.targets()) {
    if (target.has_diagnosis()) return Repeat(target.diagnosis());
  }
  return std::nullopt;
}

v1::Diagnosis OfTuning(const v1::Tuning& tuning) {
  for (const v1::TunedTarget& target : tuning.targets()) {
    if (!target.precision().empty()) continue;
    v1::Diagnosis told = MakeDiagnosis(Cause::kUnknown, "The tuning ended without a precision, and no trial says why.",
                                       "`hexforge jobs` lists its job, and `hexforge job ID` says why.");
    // The widest precision that the SoC has comes closest.
    for (const v1::PrecisionTrial& trial : target.trials()) {
      const v1::Diagnosis& said = trial.result().diagnosis();
      const bool tells_less = said.fault() == v1::FAULT_INPUT && told.fault() != v1::FAULT_UNSPECIFIED;
      if (trial.result().has_diagnosis() && !tells_less) told = Repeat(said);
    }
    return told;
  }
  return MakeDiagnosis(Cause::kNone, "The tuning found a precision for every SoC.", "");
}

}  // namespace

std::optional<v1::Diagnosis> ReadOwnJson(absl::string_view log) {
  log = absl::StripAsciiWhitespace(log);
  if (log.size() > kMaxLogBytes || !absl::EndsWith(log, "}")) return std::nullopt;
  // Progress may come first. A failure there may be another job's.
  const size_t line = log.rfind("\n{");
  const absl::string_view before = log.substr(0, line == absl::string_view::npos ? 0 : line);
  if (absl::StrContains(before, "Failed") || absl::StrContains(before, "FAILED")) return std::nullopt;
  const absl::string_view json = line == absl::string_view::npos ? log : log.substr(line);
  if (v1::Job job; FromJson(json, job).ok() && !job.id().empty()) return OfJob(job);
  if (v1::Tuning tuning; FromJson(json, tuning).ok() && !tuning.targets().empty()) return OfTuning(tuning);
  return std::nullopt;
}

}  // namespace hexforge
