#include "server/jobs/tune/choice.h"

#include <set>
#include <tuple>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/ids/ids.h"
#include "common/os/status.h"
#include "common/qnn/accuracy/gates.h"
#include "common/text/printable.h"
#include "server/jobs/kind/spec_checks.h"

namespace hexforge {
namespace {

// By the bits of weights, and then of activations.
constexpr const char* kPrecisions[] = {"16a4w", "16a4w_block", "8a8w", "16a8w", "16a16w", "fp16"};
// Sizes closer than this count as equal: two compiles of one model differ a little.
constexpr double kSizeTolerance = 1.05;

auto Rank(const v1::Target& trial) { return absl::c_find(kPrecisions, trial.candidate()); }
bool Passed(const v1::Target& trial) { return trial.state() == v1::STATE_SUCCEEDED; }

const v1::Target* Smallest(const v1::Target& target) {
  const auto first = absl::c_find_if(target.trials(), Passed);
  if (first == target.trials().end()) return nullptr;
  // Four-bit weights cost wider activations, which is worth it only if the binary shrinks.
  const auto bytes = absl::c_find_if(target.trials(), [&](const v1::Target& trial) {
    return trial.candidate() == "8a8w" && Passed(trial) &&
           static_cast<double>(trial.report().size_bytes()) <=
               kSizeTolerance * static_cast<double>(first->report().size_bytes());
  });
  return bytes == target.trials().end() ? &*first : &*bytes;
}

// The failure that tells the most: a time-out, that of the closest, or any but a precision that is lacking.
v1::Diagnosis WhyNonePasses(const v1::Target& target) {
  const v1::Target& best = *std::ranges::max_element(target.trials(), {}, [](const v1::Target& trial) {
    return std::tuple(trial.diagnosis().cause() == Cause::kDeadlineExceeded, WorstSqnrDb(trial.validation()),
                      trial.diagnosis().fault() == v1::FAULT_MODEL,
                      trial.diagnosis().cause() != Cause::kPrecisionUnsupported);
  });
  v1::Diagnosis diagnosis = best.diagnosis();
  diagnosis.set_summary(absl::StrCat("No precision passes. ", best.has_validation() ? "The closest is " : "At ",
                                     best.candidate(), ": ", diagnosis.summary()));
  return diagnosis;
}

}  // namespace

absl::Status CleanTune(v1::TuneSpec& spec) {
  std::set<std::string> wanted;
  for (const std::string& typed : spec.precisions()) {
    const std::string& precision = *wanted.insert(CleanPrecision(typed)).first;
    HF_RETURN_IF_ERROR(Require(absl::c_linear_search(kPrecisions, precision), "'", Printable(typed, 100),
                               "' is not a precision: choose among ", absl::StrJoin(kPrecisions, ", ")));
  }
  spec.clear_precisions();
  for (const char* precision : kPrecisions) {
    if (wanted.empty() || wanted.contains(precision)) spec.add_precisions(precision);
  }
  return absl::OkStatus();
}

std::vector<std::string> NextPrecisions(const v1::TuneSpec& spec, const v1::Target& target) {
  std::vector<std::string> left(spec.precisions().begin() + target.trials_size(), spec.precisions().end());
  if (!spec.stop_early() || left.empty()) return left;
  if (Smallest(target) != nullptr) return {};
  // Those up to 8a8w compete by size, so they go together.
  const auto bytes = absl::c_find(left, "8a8w");
  left.erase((bytes == left.end() ? left.begin() : bytes) + 1, left.end());
  return left;
}

void ChoosePrecision(v1::Target& target) {
  const v1::Target* chosen = Smallest(target);
  if (chosen != nullptr) target.MergeFrom(*chosen);
  const auto hidden = absl::c_find_if(target.trials(), [&](const v1::Target& trial) {
    const bool outranked = chosen != nullptr && Rank(trial) > Rank(*chosen) && trial.candidate() != "8a8w";
    return trial.diagnosis().fault() == v1::FAULT_MACHINE && !outranked;
  });
  if (hidden != target.trials().end()) {
    v1::Diagnosis& diagnosis = *target.mutable_diagnosis() = hidden->diagnosis();
    diagnosis.set_summary(
        absl::StrCat(hidden->candidate(), " might pass, but was not measured. ", diagnosis.summary()));
  } else if (chosen == nullptr) {
    *target.mutable_diagnosis() = WhyNonePasses(target);
  }
  target.set_state(target.has_diagnosis() ? v1::STATE_FAILED : v1::STATE_SUCCEEDED);
}

}  // namespace hexforge
