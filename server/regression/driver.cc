#include "server/regression/driver.h"

#include <map>
#include <thread>

#include "absl/algorithm/container.h"
#include "common/os/log.h"
#include "common/os/status.h"
#include "common/os/stop.h"
#include "server/regression/batch_update.h"
#include "server/regression/cell_jobs.h"
#include "server/scheduler/fleet.h"
#include "server/scheduler/steps.h"

namespace hexforge {
namespace {

constexpr absl::Duration kPause = absl::Milliseconds(200);
// A turn's transaction holds up every other writer.
constexpr size_t kCellsInTurn = 16;

struct Turn {
  records::Batch batch;
  // The places of the cells whose jobs have ended.
  std::vector<int> ended;
  std::vector<std::pair<records::Cell, records::Entry>> next;
};

// Enough jobs that no slot or device that serves the SoC runs dry between two turns.
int Window(const Fleet& fleet, const std::string& soc) {
  int runners = 0;
  for (const v1::Worker& worker : fleet.workers()) runners += Serves(worker, soc) ? worker.slots() : 0;
  for (const Runner& runner : fleet.devices()) runners += Serves(*runner.device, soc) ? 1 : 0;
  return 4 + 2 * runners;
}

Turn PlanTurn(Transaction& tx, const std::string& id) {
  Turn turn{LoadBatch(tx, id)};
  std::map<int, int> live_by_track;
  for (const CellWithJob& cell : CellsWithJobs(tx, id)) {
    if (IsLive(cell.state)) {
      ++live_by_track[cell.track];
    } else if (turn.ended.size() < kCellsInTurn) {
      turn.ended.push_back(cell.place);
    }
  }
  const Fleet fleet(tx);
  std::vector<int> places;
  for (int track = 0; track < turn.batch.tracks_size(); ++track) {
    const int room = Window(fleet, turn.batch.tracks(track).soc()) - live_by_track[track];
    if (room <= 0) continue;
    absl::c_copy(PlacesNeedingJobs(tx, id, track, std::min<int>(room, kCellsInTurn)), std::back_inserter(places));
  }
  absl::c_sort(places);
  places.resize(std::min(places.size(), kCellsInTurn));
  for (const int place : places) {
    const records::Cell cell = LoadCell(tx, id, place);
    turn.next.emplace_back(cell, LoadEntry(tx, id, cell.entry()));
  }
  return turn;
}

// Whether trying again would give the same.
bool IsLasting(const absl::Status& error) {
  return absl::IsFailedPrecondition(error) || absl::IsInvalidArgument(error) || IsLost(error);
}

// Pauses whenever `work` gives false.
void Repeat(std::stop_token stop, absl::FunctionRef<absl::StatusOr<bool>()> work) {
  for (absl::Status last; !stop.stop_requested();) {
    const absl::StatusOr<bool> busy = work();
    if (!busy.ok() && busy.status() != last) LogError(busy.status().message());
    last = busy.status();
    if (!busy.value_or(false)) SleepUnlessStopped(stop, kPause);
  }
}

}  // namespace

absl::StatusOr<bool> BatchDriver::Advance() {
  HF_ASSIGN_OR_RETURN(const std::vector<std::string> ids, database_.ReadFor(LiveBatches));
  bool busy = false;
  absl::Status trouble;
  for (const std::string& id : ids) {
    const absl::StatusOr<bool> advanced = Advance(id);
    trouble.Update(Annotate(advanced.status(), "batch " + id));
    busy = busy || advanced.value_or(false);
  }
  if (!busy) HF_RETURN_IF_ERROR(trouble);
  return busy;
}

absl::StatusOr<bool> BatchDriver::Advance(const std::string& batch_id) {
  HF_ASSIGN_OR_RETURN(const Turn turn, database_.ReadFor([&](Transaction& tx) { return PlanTurn(tx, batch_id); }));
  absl::Status trouble;
  std::vector<std::pair<const records::Cell*, absl::StatusOr<records::Job>>> prepared;
  for (const auto& [cell, entry] : turn.next) {
    const absl::StatusOr<v1::Job> request = NextJob(turn.batch.view(), entry, cell, socs_);
    absl::StatusOr<records::Job> job = request.ok() ? jobs_.Prepare(turn.batch.project(), *request) : request.status();
    if (job.ok() || IsLasting(job.status())) {
      prepared.emplace_back(&cell, std::move(job));
    } else {
      trouble.Update(job.status());
    }
  }
  if (turn.ended.empty() && prepared.empty()) {
    HF_RETURN_IF_ERROR(trouble);
    return false;
  }
  HF_RETURN_IF_ERROR(database_.WriteFor([&](Transaction& tx) {
    records::Batch batch = LoadBatch(tx, batch_id);
    if (!IsLive(batch.view().state())) return;
    BatchUpdate update(tx, jobs_, std::move(batch));
    for (const int place : turn.ended) update.Collect(place);
    for (auto& [cell, job] : prepared) update.Start(*cell, job);
    std::move(update).Finish();
  }));
  return true;
}

void BatchDriver::Run(std::stop_token stop) {
  const std::jthread sweeper([&] {
    Repeat(stop, [&]() -> absl::StatusOr<bool> {
      HF_RETURN_IF_ERROR(Sweep());
      return false;
    });
  });
  Repeat(stop, [&] { return Advance(); });
}

absl::Status BatchDriver::Sweep() {
  const auto overdue = database_.ReadFor(OverdueBatches);
  if (!overdue.ok() || overdue->empty()) return overdue.status();
  return database_.WriteFor([&](Transaction& tx) {
    for (records::Batch& batch : OverdueBatches(tx)) {
      BatchUpdate update(tx, jobs_, std::move(batch));
      update.TimeOut();
      std::move(update).Finish();
    }
  });
}

}  // namespace hexforge
