#include "server/jobs/kind/data_shapes.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/ids/ids.h"

namespace hexforge {
namespace {

// As the toolchain's data_shapes.py words them.
constexpr char kSizesAnOutput[] = "the shape of its result, and so of an output, depends on the data";
constexpr char kSizesItsResult[] = "the shape of its result depends on the data";

// No check of an output can be trusted while rounding may change its size.
constexpr Cause kOfTheCheck[] = {Cause::kAccuracyBelowGate,  Cause::kAgreementBelowGate, Cause::kBinaryDoesNotRun,
                                 Cause::kDataDependentShape, Cause::kOutputMismatch,     Cause::kOutputPartLost,
                                 Cause::kRandomModel};

const v1::Fallback* FindBy(absl::string_view reason, const v1::CompileReport& report) {
  const auto found = absl::c_find_if(
      report.fallbacks(), [&](const v1::Fallback& fallback) { return absl::StartsWith(fallback.reason(), reason); });
  return found == report.fallbacks().end() ? nullptr : &*found;
}

}  // namespace

void BlameDataShapes(v1::Target& target) {
  v1::Diagnosis& diagnosis = *target.mutable_diagnosis();
  const bool on_cpu = diagnosis.cause() == Cause::kCpuFallback || diagnosis.cause() == Cause::kNothingOnNpu;
  const v1::Fallback* sizer = FindBy(kSizesAnOutput, target.report());
  if (sizer == nullptr && on_cpu) sizer = FindBy(kSizesItsResult, target.report());
  if (sizer == nullptr || !(on_cpu || absl::c_linear_search(kOfTheCheck, diagnosis.cause()))) return;
  const std::string headline =
      absl::StrCat("A shape depends on the data, and the NPU takes only fixed ones: ", sizer->operator_(), " (",
                   sizer->node(), ") sizes its result by the values that it reads. ");
  constexpr char kFix[] =
      "Give that step a fixed size, by padding and a mask, or cut the model there and do that step in the app.";
  // What was asked of the compiler keeps its cause: other operators may be on the CPU too.
  diagnosis =
      on_cpu ? MakeDiagnosis(*FindCause(diagnosis.cause()), headline + diagnosis.summary(),
                             absl::StrCat(kFix, " The report gives the reason for each operator."))
             : MakeDiagnosis(Cause::kDataDependentShape,
                             absl::StrCat(headline, "An output's size follows from it. ", diagnosis.summary()), kFix);
  diagnosis.set_operator_(sizer->operator_());
  diagnosis.set_source(sizer->source());
}

}  // namespace hexforge
