#include "server/jobs/kind/results.h"

#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "common/ids/ids.h"
#include "server/jobs/kind/verdict.h"
#include "server/scheduler/golden_sample.h"

namespace hexforge {
namespace {

// "Erf (the provider has no Erf); ...", each once.
std::string ListReasons(const v1::CompileReport& report) {
  constexpr size_t kMostReasons = 5;
  std::set<std::string> operators;
  std::vector<std::string> reasons;
  for (const v1::Fallback& fallback : report.fallbacks()) {
    if (!operators.insert(fallback.operator_()).second || reasons.size() == kMostReasons) continue;
    reasons.push_back(absl::StrCat(fallback.operator_(), " (", absl::StripSuffix(fallback.reason(), "."), ")"));
  }
  if (operators.size() > reasons.size()) reasons.push_back(absl::StrCat(operators.size() - reasons.size(), " more"));
  return absl::StrJoin(reasons, "; ");
}

}  // namespace

void AddNotices(const v1::TaskResult& result, v1::Target& target) {
  for (const v1::Notice& notice : result.notices()) AddOnce(notice, *target.mutable_notices());
}

void NoteNotChecked(v1::Target& target) {
  AddNotice(Notice::kNotChecked,
            "The binary is not checked against the float model, so it may give wrong numbers or not run.", target);
}

std::optional<v1::Diagnosis> CheckDeployable(const v1::CompileReport& report) {
  if (report.partitions() == 0) {
    v1::Diagnosis diagnosis = MakeDiagnosis(
        Cause::kNothingOnNpu,
        report.fallbacks().empty()
            ? "Nothing of the model runs on the NPU: it computes nothing from the values of its inputs."
            : absl::StrCat("Nothing of the model runs on the NPU. The compiler left: ", ListReasons(report), "."),
        "Write the model with operators and types that QNN has, or run it on the CPU as it is.");
    if (!report.fallbacks().empty()) {
      diagnosis.set_operator_(report.fallbacks(0).operator_());
      diagnosis.set_source(report.fallbacks(0).source());
    }
    return diagnosis;
  }
  if (report.missing_kernels().empty()) return std::nullopt;
  v1::Diagnosis diagnosis = MakeDiagnosis(Cause::kMissingKernel,
                                          absl::StrCat("The binary would not load on a phone: the NPU does not take ",
                                                       absl::StrJoin(report.missing_kernels(), ", "),
                                                       ", and the phone's runtime has no CPU kernel for it."),
                                          "Write that step with other operators, or move it out of the model.");
  diagnosis.set_operator_(report.missing_kernels(0));
  return diagnosis;
}

void ShowRun(const v1::ValidationSpec& spec, bool fp16, const v1::TaskResult& result, v1::Target& target) {
  AddNotices(result, target);
  *target.mutable_profiles() = result.profiles();
  target.clear_golden_sample();
  for (const v1::File& file : result.files()) {
    if (IsOfGoldenSample(file)) {
      *target.add_golden_sample() = file;
      continue;
    }
    const auto same = [&](const v1::File& other) { return other.name() == file.name(); };
    if (absl::c_none_of(target.artifacts(), same)) *target.add_artifacts() = file;
  }
  *target.mutable_validation() = result.validation();
  Judge(spec, fp16, target);
}

}  // namespace hexforge
