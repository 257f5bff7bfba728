#include "server/jobs/tune/candidates.h"

#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/os/status.h"
#include "common/text/printable.h"
#include "server/jobs/compile/options.h"
#include "server/jobs/kind/spec_checks.h"

namespace hexforge {
namespace {

// By the bits of weights, and then of activations.
constexpr const char* kPrecisions[] = {"16a4w", "16a4w_block", "8a8w", "16a8w", "16a16w", kFp16};
// By cost. Four-bit weights save size, and no time.
constexpr const char* kPrecisionsOfAuto[] = {"8a8w", "16a8w", "16a16w", kFp16};

Candidate Whole(const v1::CompileSpec& spec, const std::string& precision) {
  Candidate candidate{precision, spec.options()};
  candidate.options.set_precision(precision);
  return candidate;
}

// The simulation may be wrong, so the whole precisions that are wider than its last mix follow.
std::vector<Candidate> ListForAuto(const v1::CompileSpec& spec, const v1::Soc& soc, const v1::SearchReport& found) {
  std::vector<Candidate> candidates;
  const auto* next = std::begin(kPrecisionsOfAuto);
  for (const v1::Recipe& mix : found.mixes()) {
    Candidate& candidate = candidates.emplace_back(Whole(spec, mix.precision()));
    *candidate.options.mutable_layer_precisions() = mix.layer_precisions();
    const bool is_whole = mix.layer_precisions().empty();
    if (!is_whole) candidate.name = absl::StrCat("mix", candidates.size());
    const auto is_wider = [](const auto& rule) { return rule.precision() == "16a16w" || rule.precision() == kFp16; };
    const auto* own = absl::c_find(kPrecisionsOfAuto, mix.precision());
    if (own == std::end(kPrecisionsOfAuto)) continue;
    next = std::max(next, is_whole || absl::c_any_of(mix.layer_precisions(), is_wider) ? own + 1 : own);
  }
  for (; next != std::end(kPrecisionsOfAuto); ++next) {
    const bool conflicts = *next == absl::string_view(kFp16) && !spec.options().layer_precisions().empty();
    if (HasPrecision(soc, *next) && !conflicts) candidates.push_back(Whole(spec, *next));
  }
  return candidates;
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

std::vector<Candidate> NextCandidates(const v1::CompileSpec& spec, const v1::Soc& soc, const v1::SearchReport& found,
                                      const v1::Target& target) {
  std::vector<Candidate> left;
  if (IsAuto(spec)) left = ListForAuto(spec, soc, found);
  for (const std::string& precision : spec.tune().precisions()) left.push_back(Whole(spec, precision));
  left.erase(left.begin(), left.begin() + std::min<ptrdiff_t>(target.trials_size(), std::ssize(left)));
  if (left.empty() || (spec.has_tune() && !spec.tune().stop_early())) return left;
  // No other precision brings labels, or mends the samples.
  const auto is_final = [](const v1::Target& trial) {
    const std::string& cause = trial.diagnosis().cause();
    return trial.state() == v1::STATE_SUCCEEDED || cause == Cause::kNoLabels || cause == Cause::kBadSamples;
  };
  if (absl::c_any_of(target.trials(), is_final)) return {};
  // Those up to 8a8w compete by size, so they go together.
  const auto bytes = std::ranges::find(left, "8a8w", &Candidate::name);
  left.erase((bytes == left.end() ? left.begin() : bytes) + 1, left.end());
  return left;
}

}  // namespace hexforge
