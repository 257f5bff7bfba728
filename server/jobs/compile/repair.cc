#include "server/jobs/compile/repair.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "common/ids/ids.h"
#include "common/qnn/accuracy/gates.h"
#include "server/jobs/compile/options.h"
#include "server/jobs/kind/results.h"

namespace hexforge {
namespace {

constexpr Cause kFailures[] = {Cause::kBinaryDoesNotRun,    Cause::kConstantNotFolded, Cause::kGraphExecuteFailed,
                               Cause::kGraphFinalizeFailed, Cause::kLoweringFailed,    Cause::kMissingKernel,
                               Cause::kOpExceedsTcm,        Cause::kOpNeedsNewerArch,  Cause::kOpValidationFailed,
                               Cause::kOutputMismatch,      Cause::kProcessCrashed,    Cause::kUnknown,
                               Cause::kUnsupportedOp};
// The repair has these two as well: what reaches the first is right, and rounding otherwise than the CPU does costs the
// HTP less than the second.
constexpr double kRightDb = 30;
constexpr double kRoundingDb = 10;

bool QuantizingMayExplain(const v1::CompileSpec& spec, const v1::Target& target) {
  if (target.report().precision() == kFp16) return false;
  // Whoever tunes expects some precisions to miss.
  if (!target.has_layers()) return Searches(spec);
  return !target.layers().first_bad_node().empty() && absl::c_none_of(target.layers().layers(), [](const auto& layer) {
    return layer.sqnr_db() < std::min(kRightDb, layer.simulated_sqnr_db() - kRoundingDb);
  });
}

}  // namespace

bool NodesMayBeAtFault(const v1::CompileSpec& spec, const v1::Target& target) {
  const std::string& cause = target.diagnosis().cause();
  if (target.diagnosis().fault() != v1::FAULT_MODEL) return false;
  // Each SoC has its own check, but all must keep the same binary.
  if (spec.one_binary() && spec.socs_size() > 1 && target.has_report() && cause != Cause::kMissingKernel) return false;
  if (absl::c_linear_search(kFailures, cause)) return true;
  // Only its simulation was judged.
  if (target.has_simulation() && !target.has_validation()) return false;
  const bool inexact = (cause == Cause::kAccuracyBelowGate || cause == Cause::kOutputPartLost) &&
                       WorstSqnrDb(target.validation()).value_or(0) < kRightDb;
  // Top classes change with the usual rounding.
  const bool disagrees = cause == Cause::kAgreementBelowGate &&
                         absl::c_any_of(target.validation().outputs(), [](const auto& o) { return o.has_agreement(); });
  return (inexact || disagrees) && !QuantizingMayExplain(spec, target);
}

void ShowRepair(const records::Node& repair, v1::Target& target) {
  const v1::TaskResult& result = repair.result();
  if (result.has_failure()) {
    return AddNotice(Notice::kRepairIncomplete,
                     "The search for the nodes at fault failed: " + result.failure().summary(), target);
  }
  AddNotices(result, target);
  target.mutable_artifacts()->MergeFrom(result.files());
  for (const v1::Repair& finding : result.repair().findings()) {
    if (!finding.name().empty() && target.has_report()) *target.mutable_report()->add_repairs() = finding;
    // What was mended is not why a later compile failed.
    if (!finding.name().empty() || !target.has_diagnosis()) continue;
    v1::Diagnosis& diagnosis = *target.mutable_diagnosis();
    absl::StrAppend(diagnosis.mutable_summary(), " Bisection finds that ", finding.reason(), " ",
                    finding.smallest_model(), " shows that by itself.");
    diagnosis.set_operator_(finding.operator_());
    diagnosis.set_source(finding.source());
  }
}

}  // namespace hexforge
