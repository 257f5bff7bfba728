#include "server/regression/baselines.h"

#include <set>

#include "absl/strings/str_join.h"
#include "common/os/status.h"
#include "common/text/printable.h"
#include "common/text/suggest.h"
#include "common/text/units.h"
#include "server/regression/batch_table.h"
#include "server/scheduler/steps.h"
#include "server/store/paging.h"

namespace hexforge {
namespace {

constexpr size_t kMostNameBytes = 200;

std::string Holder(const std::string& project, const std::string& name) {
  return absl::StrCat("baseline ", project, "/", name);
}

}  // namespace

absl::Status CheckBaselineName(const std::string& name) {
  if (!name.empty() && name.size() <= kMostNameBytes && Printable(name) == name) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("a baseline's name is one line of 1 to ", kMostNameBytes, " bytes"));
}

absl::StatusOr<v1::Baseline> FindBaseline(Transaction& tx, const std::string& project, const std::string& name) {
  HF_RETURN_IF_ERROR(CheckBaselineName(name));
  auto found = tx.Record<v1::Baseline>("SELECT record FROM baselines WHERE project = ? AND name = ?", {project, name});
  if (found) return *std::move(found);
  const std::vector<std::string> near =
      NearestChoices(name, tx.Texts("SELECT name FROM baselines WHERE project = ? LIMIT 1000", {project}));
  return absl::NotFoundError(absl::StrCat("there is no baseline '", name, "'; ",
                                          near.empty() ? "a batch that passes with --save-baseline makes one"
                                                       : "did you mean '" + absl::StrJoin(near, "' or '") + "'?"));
}

Files ArtifactsOf(const std::vector<records::Cell>& cells) {
  Files files;
  std::set<std::string> seen;
  for (const records::Cell& cell : cells) {
    for (const v1::File& file : cell.artifacts()) {
      if (seen.insert(file.sha256()).second) *files.Add() = file;
    }
  }
  return files;
}

absl::StatusOr<KeptArtifacts> FindKeptArtifacts(Blobs& blobs, const std::string& project,
                                                const std::vector<records::Cell>& cells) {
  const Files all = ArtifactsOf(cells);
  HF_ASSIGN_OR_RETURN(const std::vector<v1::MissingBlob> missing, blobs.FindMissing(project, all));
  std::set<std::string> lost;
  for (const v1::MissingBlob& blob : missing) lost.insert(blob.sha256());
  KeptArtifacts kept;
  for (const v1::File& file : all) {
    if (!lost.contains(file.sha256())) *kept.files.Add() = file;
  }
  for (const records::Cell& cell : cells) {
    if (lost.contains(cell.view().binary().sha256())) ++kept.lost_binaries;
  }
  return kept;
}

v1::Baseline StoreBaseline(Transaction& tx, const std::string& name, const records::Batch& batch,
                           const KeptArtifacts& artifacts) {
  v1::Baseline baseline;
  baseline.set_name(name);
  baseline.set_batch_id(batch.view().id());
  baseline.set_suite(batch.view().suite());
  *baseline.mutable_labels() = batch.view().options().labels();
  *baseline.mutable_save_time() = ToProto(tx.Now());
  baseline.set_cells(batch.view().counts().total());
  baseline.set_lost_binaries(artifacts.lost_binaries);
  for (const v1::File& file : artifacts.files) baseline.set_pinned_bytes(baseline.pinned_bytes() + file.size_bytes());
  Unpin(tx, Holder(batch.project(), name));
  Pin(tx, batch.project(), artifacts.files, Holder(batch.project(), name));
  tx.Run(
      "INSERT INTO baselines (project, name, record) VALUES (?, ?, ?) "
      "ON CONFLICT (project, name) DO UPDATE SET record = excluded.record",
      {batch.project(), name, baseline});
  return baseline;
}

absl::StatusOr<v1::Baseline> Baselines::Save(const std::string& project, const v1::SaveBaselineRequest& request) {
  HF_RETURN_IF_ERROR(CheckBaselineName(request.name()));
  WholeBatch whole;
  HF_RETURN_IF_ERROR(database_.Read([&](Transaction& tx) -> absl::Status {
    HF_ASSIGN_OR_RETURN(whole.batch, FindBatch(tx, project, request.batch_id()));
    const v1::Batch& view = whole.batch.view();
    if (IsLive(view.state())) return absl::FailedPreconditionError("the batch " + view.id() + " has not ended");
    whole.cells = AllCells(tx, view.id());
    return absl::OkStatus();
  }));
  HF_ASSIGN_OR_RETURN(const KeptArtifacts artifacts, FindKeptArtifacts(blobs_, project, whole.cells));
  return database_.WriteFor([&](Transaction& tx) { return StoreBaseline(tx, request.name(), whole.batch, artifacts); });
}

absl::StatusOr<v1::ListBaselinesResponse> Baselines::List(const std::string& project,
                                                          const v1::ListBaselinesRequest& request) {
  HF_ASSIGN_OR_RETURN(Page page, Page::OfSize(request.page_size()));
  v1::ListBaselinesResponse response;
  HF_RETURN_IF_ERROR(database_.ReadFor([&](Transaction& tx) {
    for (const v1::Baseline& baseline :
         tx.Records<v1::Baseline>("SELECT record FROM baselines WHERE project = ? AND name >= ? ORDER BY name LIMIT ?",
                                  {project, Printable(request.page_token()), page.size + 1})) {
      if (!page.Take(baseline.ByteSizeLong(), baseline.name(), response)) break;
      *response.add_baselines() = baseline;
    }
  }));
  return response;
}

absl::Status Baselines::Delete(const std::string& project, const std::string& name) {
  return database_.Write([&](Transaction& tx) {
    HF_RETURN_IF_ERROR(FindBaseline(tx, project, name).status());
    tx.Run("DELETE FROM baselines WHERE project = ? AND name = ?", {project, name});
    Unpin(tx, Holder(project, name));
    return absl::OkStatus();
  });
}

}  // namespace hexforge
