// The whole farm, with a folder standing in for the server: `farm_driver FOLDER [SETTING=VALUE]...`.
//
//   FOLDER/devices.json              written: the Worker, as last announced
//   FOLDER/answer.json               read: the AnnounceResponse, with the devices' settings
//   FOLDER/steps/<serial>/task.json  read: a Task for that device, whose inputs are in `inputs` beside it
//   FOLDER/steps/<serial>/project    read: the name of the task's project
//   FOLDER/steps/<serial>/cancel     read: stops the step
//   FOLDER/steps/<serial>/log        written as the step runs
//   FOLDER/steps/<serial>/result.json

#include <fstream>
#include <map>
#include <thread>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/os/file.h"
#include "common/os/log.h"
#include "common/os/status.h"
#include "common/os/stop.h"
#include "common/text/json.h"
#include "device_farm/settings.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

class FolderLeases : public LeaseLoop {
 public:
  explicit FolderLeases(fs::path folder) : folder_(std::move(folder)) {}

  void SetEquipment(const std::vector<v1::Device>& devices, const std::vector<v1::KitInfo>& kits) override {
    v1::Worker worker;
    worker.mutable_devices()->Assign(devices.begin(), devices.end());
    worker.mutable_kits()->Assign(kits.begin(), kits.end());
    WriteFileAtomically(folder_ / "devices.json", ToJson(worker)).IgnoreError();
  }

  std::map<std::string, v1::DeviceSettings> DeviceSettings() override {
    v1::AnnounceResponse answer;
    FromJson(ReadFile(folder_ / "answer.json").value_or("{}"), answer).IgnoreError();
    return {answer.device_settings().begin(), answer.device_settings().end()};
  }

  absl::Status Serve(const std::string& device, const Executor& execute, std::stop_token stop) override {
    const fs::path folder = folder_ / "steps" / device;
    while (AwaitFile(folder / "task.json", stop)) {
      // As with a server, only one of a device's slots gets the step.
      std::error_code taken;
      fs::rename(folder / "task.json", folder / "claimed.json", taken);
      if (!taken) HF_RETURN_IF_ERROR(RunTask(folder, execute, stop));
    }
    return absl::OkStatus();
  }

 private:
  static bool AwaitFile(const fs::path& file, std::stop_token stop) {
    while (SleepUnlessStopped(stop, absl::Milliseconds(10))) {
      if (fs::exists(file)) return true;
    }
    return false;
  }

  static absl::Status RunTask(const fs::path& folder, const Executor& execute, std::stop_token stop) {
    std::stop_source over;
    const std::stop_callback on_stop(stop, [&] { over.request_stop(); });
    const std::jthread canceller([&](std::stop_token done) {
      if (AwaitFile(folder / "cancel", done)) over.request_stop();
    });
    std::ofstream log(folder / "log");
    Attempt attempt{.inputs = folder / "inputs",
                    .outputs = folder,
                    .log = [&](absl::string_view text) { log << text << std::flush; },
                    .set_stage = [](absl::string_view) {},
                    .stop = over.get_token()};
    HF_ASSIGN_OR_RETURN(*attempt.lease.mutable_project(), ReadFile(folder / "project"));
    HF_ASSIGN_OR_RETURN(const std::string task, ReadFile(folder / "claimed.json"));
    HF_RETURN_IF_ERROR(FromJson(task, *attempt.lease.mutable_task()));
    return WriteFileAtomically(folder / "result.json", ToJson(execute(attempt)));
  }

  const fs::path folder_;
};

}  // namespace
}  // namespace hexforge

int main(int argc, char** argv) {
  using namespace hexforge;
  InitLog("farm_driver");
  std::map<std::string, std::string> given;
  for (int i = 2; i < argc; ++i) given.insert(absl::StrSplit(argv[i], absl::MaxSplits('=', 1)));
  FarmSettings settings{.work = argv[1], .kits = given["kits"]};
  if (given.contains("label")) settings.labels = {given["label"]};
  for (const auto& transport : settings.transports) {
    for (const TransportFlag& flag : transport->Flags()) {
      const auto value = given.find(absl::StrReplaceAll(flag.name, {{"--", ""}, {"-", "_"}}));
      if (value == given.end()) continue;
      if (bool* const* on = std::get_if<bool*>(&flag.value)) **on = true;
      if (std::string* const* text = std::get_if<std::string*>(&flag.value)) **text = value->second;
      if (auto* const* list = std::get_if<std::vector<std::string>*>(&flag.value)) **list = {value->second};
    }
  }
  if (given.contains("step_timeout")) settings.step_timeout = given["step_timeout"];
  const absl::Status status = RunFarmWith(
      std::move(settings), {.stop = StopOnSignal()},
      [](const LeaseLoop::Options& options) { return std::make_unique<FolderLeases>(options.work_folder); });
  if (!status.ok()) LogError(status.message());
  return status.ok() ? 0 : 1;
}
