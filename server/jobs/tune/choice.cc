#include "server/jobs/tune/choice.h"

#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "common/ids/ids.h"
#include "common/qnn/accuracy/gates.h"

namespace hexforge {
namespace {

// Sizes closer than this count as equal: two compiles of one model differ a little.
constexpr double kSizeTolerance = 1.05;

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

void ChoosePrecision(v1::Target& target) {
  const v1::Target* chosen = Smallest(target);
  if (chosen != nullptr) {
    const Notices of_the_search = std::exchange(*target.mutable_notices(), {});
    target.MergeFrom(*chosen);
    for (const v1::Notice& notice : of_the_search) AddOnce(notice, *target.mutable_notices());
  }
  // The trials are in the order of choice.
  bool outranked = false;
  const auto hidden = absl::c_find_if(target.trials(), [&](const v1::Target& trial) {
    outranked |= &trial == chosen;
    return trial.diagnosis().fault() == v1::FAULT_MACHINE && (!outranked || trial.candidate() == "8a8w");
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
