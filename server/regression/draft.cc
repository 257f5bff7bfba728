#include "server/regression/draft.h"

#include <map>
#include <set>
#include <tuple>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "common/ids/ids.h"
#include "common/os/digest.h"
#include "common/os/status.h"
#include "common/text/units.h"
#include "server/jobs/kind/spec_checks.h"
#include "server/jobs/kinds.h"
#include "server/regression/baselines.h"
#include "server/regression/cell_jobs.h"
#include "server/regression/suite/suite.h"
#include "server/regression/verdicts/tally.h"
#include "server/scheduler/steps.h"
#include "server/scheduler/toolchains.h"

namespace hexforge {
namespace {

constexpr int kDefaultPriority = -50;
constexpr int kMostLabels = 32;
constexpr int kMostToolchains = 16;

absl::StatusOr<SuiteContext> ReadContext(Database& database, const SocCatalogue& socs) {
  return database.ReadFor([&](Transaction& tx) { return SuiteContext{socs, LoadToolchains(tx, Fleet(tx))}; });
}

// What the options share with a job is checked with the cells' jobs.
absl::Status CleanOptions(v1::BatchOptions& options, const std::string& default_submitter,
                          const KnownToolchains& known) {
  if (!options.has_priority()) options.set_priority(kDefaultPriority);
  if (options.submitter().empty()) options.set_submitter(default_submitter);
  if (!options.save_baseline().empty()) HF_RETURN_IF_ERROR(CheckBaselineName(options.save_baseline()));
  const absl::Duration timeout = FromProto(options.timeout());
  HF_RETURN_IF_ERROR(
      Require(!options.has_timeout() || (timeout > absl::ZeroDuration() && timeout <= absl::Hours(366 * 24)),
              "the timeout must be above zero and at most a year"));
  if (options.has_timeout()) *options.mutable_timeout() = ToProto(timeout);
  HF_RETURN_IF_ERROR(Require(options.labels_size() <= kMostLabels && options.toolchains_size() <= kMostToolchains,
                             "a batch takes at most ", kMostLabels, " labels and ", kMostToolchains, " toolchains"));
  for (const auto& [key, value] : options.labels()) HF_RETURN_IF_ERROR(CheckText("a label", key + "=" + value));
  if (known.list.empty()) return absl::OkStatus();
  for (std::string& name : *options.mutable_toolchains()) {
    const absl::StatusOr<std::string> full = known.Resolve(name);
    if (!full.ok()) return absl::InvalidArgumentError(full.status().message());
    name = *full;
  }
  return absl::OkStatus();
}

absl::Status CheckExpanded(const ExpandedSuite& suite) {
  if (!suite.mistakes.empty()) return absl::InvalidArgumentError(suite.mistakes[0].message());
  for (const v1::SuitePath& path : suite.paths) {
    HF_RETURN_IF_ERROR(Require(!path.files().empty(), "the request has no file for '", path.path(), "' on line ",
                               path.line(), " of the suite"));
  }
  return absl::OkStatus();
}

// With their toolchains under the names that those have now.
std::vector<records::Cell> StoredCells(Transaction& tx, const std::string& batch_id) {
  const KnownToolchains known = LoadToolchains(tx, Fleet(tx));
  std::vector<records::Cell> cells = AllCells(tx, batch_id);
  for (records::Cell& cell : cells) {
    cell.mutable_view()->set_toolchain(known.CurrentName(cell.view().toolchain()));
    if (cell.has_before()) cell.mutable_before()->set_toolchain(known.CurrentName(cell.before().toolchain()));
  }
  return cells;
}

// Makes the cell one that has not run.
void Reset(records::Cell& cell) {
  v1::Cell fresh;
  fresh.set_index(cell.view().index());
  fresh.set_model(cell.view().model());
  fresh.set_soc(cell.view().soc());
  fresh.set_precision(cell.view().precision());
  fresh.set_toolchain(cell.view().toolchain());
  fresh.set_outcome(v1::OUTCOME_WAITING);
  *cell.mutable_view() = std::move(fresh);
  cell.clear_artifacts();
}

// A cell is compared with the one of its own toolchain, or else with the first that has its other names.
int MatchCells(const std::vector<records::Cell>& baseline, std::vector<records::Cell>& cells) {
  const auto names = [](const v1::Cell& cell) {
    return std::tuple(absl::AsciiStrToLower(cell.model()), cell.soc(), cell.precision());
  };
  std::map<decltype(names({})), std::vector<const v1::Cell*>> results;
  for (const records::Cell& old : baseline) {
    const v1::Cell& view = old.view();
    if (view.has_binary() || view.outcome() == v1::OUTCOME_FAILED) results[names(view)].push_back(&view);
  }
  std::set<const v1::Cell*> matched;
  for (records::Cell& cell : cells) {
    const auto found = results.find(names(cell.view()));
    if (found == results.end()) continue;
    const auto own = absl::c_find_if(found->second,
                                     [&](const v1::Cell* old) { return old->toolchain() == cell.view().toolchain(); });
    v1::Cell& before = *cell.mutable_before() = own == found->second.end() ? *found->second[0] : **own;
    before.clear_gates();
    before.clear_changes();
    before.clear_notices();
    matched.insert(found->second[0]);
  }
  return static_cast<int>(results.size() - matched.size());
}

bool IsTimed(const records::Entry& entry) { return entry.job().compile().validation().has_profile(); }

void AssignTracks(DraftBatch& draft) {
  draft.batch.clear_tracks();
  std::map<std::string, int> places;
  for (records::Cell& cell : draft.cells) {
    const v1::Job& job = draft.entries[cell.entry()].job();
    records::Track track;
    track.set_soc(cell.view().soc());
    track.set_toolchain(cell.view().toolchain());
    track.set_on(job.has_llm() ? job.llm().generation().on() : job.compile().validation().on());
    track.set_llm(job.has_llm());
    const auto [place, is_new] = places.emplace(track.SerializeAsString(), draft.batch.tracks_size());
    if (is_new) *draft.batch.add_tracks() = track;
    cell.set_track(place->second);
  }
}

}  // namespace

absl::StatusOr<v1::CheckSuiteResponse> Drafter::Check(const v1::CheckSuiteRequest& request) {
  HF_ASSIGN_OR_RETURN(const SuiteContext context, ReadContext(database_, socs_));
  v1::Suite source;
  source.set_text(request.text());
  source.set_file_name(request.file_name());
  const ExpandedSuite suite = ExpandSuite(source, context);
  v1::CheckSuiteResponse response;
  response.mutable_mistakes()->Add(suite.mistakes.begin(), suite.mistakes.end());
  if (!suite.mistakes.empty()) return response;
  response.set_name(suite.name);
  response.set_cells(static_cast<int>(suite.cells.size()));
  response.mutable_paths()->Add(suite.paths.begin(), suite.paths.end());
  return response;
}

absl::StatusOr<DraftBatch> Drafter::FromSuite(const std::string& project, const std::string& default_submitter,
                                              const v1::Suite& source, const v1::BatchOptions& options) {
  HF_ASSIGN_OR_RETURN(const SuiteContext context, ReadContext(database_, socs_));
  DraftBatch draft;
  draft.batch.set_project(project);
  v1::Batch& view = *draft.batch.mutable_view();
  HF_RETURN_IF_ERROR(CleanOptions(*view.mutable_options() = options, default_submitter, context.toolchains));
  const auto& toolchains = view.options().toolchains();
  ExpandedSuite suite = ExpandSuite(source, context, {toolchains.begin(), toolchains.end()});
  HF_RETURN_IF_ERROR(CheckExpanded(suite));
  view.set_suite(suite.name);
  draft.entries = std::move(suite.entries);
  draft.cells = std::move(suite.cells);
  int checked_entry = -1;
  for (records::Cell& cell : draft.cells) {
    cell.mutable_view()->set_outcome(v1::OUTCOME_WAITING);
    const records::Entry& entry = draft.entries[cell.entry()];
    if (IsTimed(entry)) draft.batch.set_timed_cells(draft.batch.timed_cells() + 1);
    if (std::exchange(checked_entry, cell.entry()) == cell.entry()) continue;
    HF_RETURN_IF_ERROR(NextJob(view, entry, cell, socs_).status());
  }
  if (!options.baseline().empty()) HF_RETURN_IF_ERROR(AttachBaseline(draft));
  HF_RETURN_IF_ERROR(Complete(draft, "has not been uploaded"));
  return draft;
}

absl::Status Drafter::AttachBaseline(DraftBatch& draft) {
  v1::Batch& view = *draft.batch.mutable_view();
  const std::string& name = view.options().baseline();
  std::vector<records::Cell> old_cells;
  const absl::Status found = database_.Read([&](Transaction& tx) -> absl::Status {
    HF_ASSIGN_OR_RETURN(const v1::Baseline baseline, FindBaseline(tx, draft.batch.project(), name));
    view.set_baseline_batch_id(baseline.batch_id());
    old_cells = StoredCells(tx, baseline.batch_id());
    return absl::OkStatus();
  });
  if (absl::IsNotFound(found) && name == view.options().save_baseline()) {
    AddNotice(Notice::kFirstBaseline, absl::StrCat("There was no baseline ", name, " yet, so every cell is new."),
              view);
    return absl::OkStatus();
  }
  HF_RETURN_IF_ERROR(found);
  if (const int dropped = MatchCells(old_cells, draft.cells); dropped > 0) {
    AddNotice(Notice::kCellsDropped, absl::StrCat("The baseline has ", Cells(dropped), " that this suite lacks."),
              view);
  }
  // Otherwise nothing would be compared, and the batch would pass.
  return Require(absl::c_any_of(draft.cells, [](const records::Cell& cell) { return cell.has_before(); }),
                 "the baseline '", name, "' has none of this suite's cells, by model, SoC and precision; ",
                 "give each suite a baseline of its own, or save this one anew without --baseline");
}

absl::StatusOr<DraftBatch> Drafter::FromFailures(const std::string& project, const std::string& batch_id) {
  DraftBatch draft;
  HF_RETURN_IF_ERROR(database_.Read([&](Transaction& tx) -> absl::Status {
    HF_ASSIGN_OR_RETURN(draft.batch, FindBatch(tx, project, batch_id));
    const v1::Batch& old = draft.batch.view();
    if (IsLive(old.state())) return absl::FailedPreconditionError("the batch " + old.id() + " has not ended");
    if (old.outcome() == v1::OUTCOME_PASSED) {
      return absl::FailedPreconditionError("the batch " + old.id() + " passed: it has nothing to rerun");
    }
    draft.entries = AllEntries(tx, old.id());
    draft.cells = StoredCells(tx, old.id());
    return absl::OkStatus();
  }));
  const v1::Batch old = draft.batch.view();
  draft.batch.clear_view();
  v1::Batch& view = *draft.batch.mutable_view();
  view.set_suite(old.suite());
  *view.mutable_options() = old.options();
  view.set_baseline_batch_id(old.baseline_batch_id());
  view.set_rerun_of(old.id());
  for (records::Cell& cell : draft.cells) {
    cell.mutable_view()->set_carried_over(true);
    if (Effect(cell.view()) != v1::OUTCOME_PASSED) Reset(cell);
  }
  if (!view.options().save_baseline().empty()) {
    HF_ASSIGN_OR_RETURN(KeptArtifacts kept, FindKeptArtifacts(blobs_, project, draft.cells));
    draft.pins = std::move(kept.files);
    draft.batch.set_lost_binaries(kept.lost_binaries);
  }
  HF_RETURN_IF_ERROR(Complete(draft, "has been evicted; run the suite again, which takes what it can from the cache"));
  return draft;
}

absl::Status Drafter::Complete(DraftBatch& draft, const std::string& if_missing) {
  v1::Batch& view = *draft.batch.mutable_view();
  view.set_id(RandomHex(6));
  view.set_state(v1::STATE_QUEUED);
  AssignTracks(draft);
  Files inputs;
  std::set<int> entries;
  std::set<std::string> digests;
  for (const records::Cell& cell : draft.cells) {
    Tally(cell.view(), 1, *view.mutable_counts());
    if (StageOf(cell) == CellStage::kEnded) continue;
    const records::Entry& entry = draft.entries[cell.entry()];
    // The baseline may be replaced before a slowdown is confirmed.
    if (IsTimed(entry) && cell.before().measurements().has_latency_ms()) *draft.pins.Add() = cell.before().binary();
    if (!entries.insert(cell.entry()).second) continue;
    for (const v1::File& file : KindOf(entry.job()).InputFiles(entry.job())) {
      if (digests.insert(file.sha256()).second) *inputs.Add() = file;
    }
  }
  draft.pins.MergeFrom(inputs);
  return blobs_.Require(draft.batch.project(), inputs, if_missing);
}

}  // namespace hexforge
