#include "server/scheduler/quarantine.h"

#include <algorithm>
#include <array>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "common/ids/ids.h"
#include "common/os/digest.h"
#include "common/os/log.h"
#include "common/text/printable.h"
#include "common/text/units.h"
#include "server/cache/blob_table.h"
#include "server/scheduler/devices.h"
#include "server/scheduler/steps.h"

namespace hexforge {
namespace {

constexpr int kFaultsToQuarantine = 3;
// Below the first, outputs are too poor to judge a device by. Above the second, differences are rounding.
constexpr double kPoorSqnrDb = 10;
constexpr double kAmpleSqnrDb = 40;
constexpr double kTrialMarginDb = 3;

// The farm's host or the server failed, or the device was only too hot or too low to measure.
constexpr std::array kBlamelessCauses = {Cause::kBadStepFile,       Cause::kDeviceUnfit,  Cause::kDiskFull,
                                         Cause::kInputUnreadable,   Cause::kLeaseLost,    Cause::kResultRefused,
                                         Cause::kServerStorageFull, Cause::kUploadFailed, Cause::kWorkFolderFailed};

double WorstSqnrDb(const records::Step& step) {
  std::optional<double> worst;
  for (const v1::OutputAccuracy& output : step.result().validation().outputs()) {
    if (!output.all_zero()) worst = std::min(worst.value_or(kAmpleSqnrDb), output.sqnr_db());
  }
  return worst.value_or(0);
}

// Of a task that names no binaries, all the inputs count.
std::string BinariesSha256(const v1::Task& task) {
  Sha256 hash;
  for (const v1::File& file : task.inputs()) {
    const auto runs_it = [&](const v1::BinaryRun& run) { return run.binary() == file.name(); };
    if (!task.has_run() || absl::c_any_of(task.run().runs(), runs_it)) hash.UpdateField(file.sha256());
  }
  return hash.Finish();
}

std::optional<records::Step> KnownGood(Transaction& tx, const std::string& project, const v1::Device& device) {
  return tx.Record<records::Step>(
      "SELECT s.record FROM known_good k JOIN steps s ON s.id = k.step_id "
      "WHERE k.project = ? AND k.soc = ? AND k.emulated = ?",
      {project, device.soc(), device.emulated()});
}

}  // namespace

void NoteDevicePass(Transaction& tx, const Runner& runner, const records::Step& step) {
  const v1::Device& device = *runner.device;
  v1::Device record = LoadDeviceRecord(tx, runner.worker->name(), device.serial());
  if (record.health().trial_step_id() == step.view().id()) {
    const std::optional<records::Step> good = KnownGood(tx, step.project(), device);
    if (!good || WorstSqnrDb(step) < WorstSqnrDb(*good) - kTrialMarginDb) return;
    LogInfo(runner.Name(), " has passed its trial, and is back in use");
  } else if (step.work().task().has_run() && WorstSqnrDb(step) >= kPoorSqnrDb) {
    tx.Run(
        "INSERT INTO known_good (project, soc, emulated, step_id) VALUES (?, ?, ?, ?) "
        "ON CONFLICT (project, soc, emulated) DO UPDATE SET step_id = excluded.step_id",
        {step.project(), device.soc(), device.emulated(), step.view().id()});
    const std::string holder =
        absl::StrCat("known-good ", step.project(), " ", device.soc(), device.emulated() ? " emulated" : "");
    Unpin(tx, holder);
    Pin(tx, step.project(), step.work().task().inputs(), holder);
  }
  if (!record.has_health()) return;
  record.clear_health();
  SaveDeviceRecord(tx, record);
}

void NoteDeviceFault(Transaction& tx, const Runner& runner, const records::Step& step, const v1::Diagnosis& diagnosis) {
  const v1::Device& device = *runner.device;
  const bool built_in = device.emulated() && device.soc().empty();
  if (diagnosis.fault() != v1::FAULT_MACHINE || built_in || device.health().quarantined()) return;
  if (absl::c_linear_search(kBlamelessCauses, diagnosis.cause())) return;
  const std::string binaries = BinariesSha256(step.work().task());
  const std::optional<records::Step> good = KnownGood(tx, step.project(), device);
  const bool trusted = good && BinariesSha256(good->work().task()) == binaries;
  v1::Device record = LoadDeviceRecord(tx, runner.worker->name(), device.serial());
  v1::DeviceHealth& health = *record.mutable_health();
  for (const v1::DeviceFault& earlier : health.faults()) {
    if (earlier.step_id() == step.view().id() || (!trusted && earlier.binaries_sha256() == binaries)) return;
  }
  v1::DeviceFault& fault = *health.add_faults();
  fault.set_step_id(step.view().id());
  fault.set_binaries_sha256(binaries);
  fault.set_cause(Printable(diagnosis.cause(), 100));
  fault.set_summary(Printable(diagnosis.summary(), 400));
  health.set_quarantined(health.faults_size() >= kFaultsToQuarantine);
  if (health.quarantined()) LogWarning(runner.Name(), " is quarantined: ", fault.summary());
  SaveDeviceRecord(tx, record);
}

bool IsKnownGood(Transaction& tx, const std::string& step_id) {
  return tx.First("SELECT 1 FROM known_good WHERE step_id = ?", {step_id}).has_value();
}

std::optional<records::Step> StartTrial(Transaction& tx, const Runner& runner) {
  const v1::Device& device = *runner.device;
  if (device.settings().has_reservation() || tx.Now() < FromProto(device.health().next_trial_time())) {
    return std::nullopt;
  }
  const std::vector<records::Step> known = tx.Records<records::Step>(
      "SELECT s.record FROM known_good k JOIN steps s ON s.id = k.step_id "
      "WHERE k.soc = ? AND k.emulated = ? ORDER BY s.seq DESC",
      {device.soc(), device.emulated()});
  const auto good = absl::c_find_if(
      known, [&](const records::Step& step) { return WhatDeviceLacks(device, step.work().needs().device()).empty(); });
  if (good == known.end()) return std::nullopt;
  records::Job nobody;
  nobody.set_project(good->project());
  records::Step trial = NewStep(tx, nobody, good->work());
  trial.mutable_work()->mutable_task()->mutable_run()->clear_profile();

  v1::Device record = LoadDeviceRecord(tx, runner.worker->name(), device.serial());
  v1::DeviceHealth& health = *record.mutable_health();
  *health.mutable_next_trial_time() = ToProto(tx.Now() + absl::Seconds(15 << std::min(health.trials(), 7)));
  health.set_trials(health.trials() + 1);
  health.set_trial_step_id(trial.view().id());
  SaveDeviceRecord(tx, record);
  return trial;
}

}  // namespace hexforge
