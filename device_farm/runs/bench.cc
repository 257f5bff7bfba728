#include "device_farm/runs/bench.h"

#include <algorithm>
#include <thread>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "common/os/file.h"
#include "common/os/status.h"
#include "common/os/stop.h"
#include "common/text/printable.h"
#include "device_farm/device/limits.h"
#include "device_farm/runs/blame.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

MaybeFailure DeviceFailure(const absl::Status& status) { return status.ok() ? MaybeFailure() : BlameDevice(status); }

absl::Status Convert(const Edge& edge, const fs::path& from, const fs::path& to) {
  if (edge.Converts()) return edge.ToModel(from, to);
  std::error_code error;
  fs::rename(from, to, error);
  return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot move ", from.string()));
}

}  // namespace

MaybeFailure Bench::Prepare(const RunPlan& plan, int64_t output_bytes) {
  attempt_.set_stage(absl::StrCat("preparing ", description_.serial()));
  std::vector<Bundle> bundles = plan.bundles;
  // The first is the kit.
  for (size_t i = 1; i < bundles.size(); ++i) bundles[i].project = attempt_.lease.project();
  return DeviceFailure(device_.Prepare(bundles, output_bytes, attempt_.log, attempt_.stop));
}

MaybeFailure Bench::Run(Invocation invocation, absl::string_view doing) {
  const std::string& serial = description_.serial();
  attempt_.set_stage(absl::StrCat(doing, " on ", serial));
  attempt_.log(absl::StrCat("Running on ", serial, ": ", Printable(absl::StrJoin(invocation.argv, " ")), "\n"));
  printed_.clear();
  const Device::Log log = [this](absl::string_view text) {
    constexpr size_t kKeptBytes = 16 << 20;
    attempt_.log(text);
    printed_.append(text.data(), text.size());
    if (printed_.size() > kKeptBytes) printed_.erase(0, kKeptBytes / 2);
  };
  invocation.timeout = time_left_;
  const absl::Time start = absl::Now();
  const absl::StatusOr<Ending> ending = device_.Run(invocation, log, attempt_.stop);
  time_left_ -= absl::Now() - start;
  return ending.ok() ? BlameRunner(*ending, printed_) : BlameDevice(ending.status());
}

MaybeFailure Bench::RunSamples(const RunPlan& plan, int samples) {
  // Asking any other device would disturb it.
  const bool counts = description_.emulated() && description_.soc().empty() && !plan.outputs.empty();
  const std::jthread counter([&](std::stop_token over) {
    while (counts && SleepUnlessStopped(over, absl::Milliseconds(400))) {
      const int64_t done =
          std::ssize(device_.ListOutputs(over).value_or(FileSizes())) * samples / std::ssize(plan.outputs);
      attempt_.set_stage(absl::StrCat("running sample ", std::min<int64_t>(done + 1, samples), " of ", samples, " on ",
                                      description_.serial()));
    }
  });
  return Run(plan.Command(kAllSamples), "running");
}

MaybeFailure Bench::CollectOutputs(const RunPlan& plan) {
  const absl::StatusOr<FileSizes> found = device_.ListOutputs(attempt_.stop);
  if (!found.ok()) return BlameDevice(found.status());
  if (plan.runner->takes_context) return CollectResults(plan, *found);
  if (MaybeFailure failure = BlameOutputs(plan.outputs, *found)) return failure;
  std::vector<std::string> names;
  for (const ExpectedOutput& output : plan.outputs) names.push_back(output.name);
  return DeviceFailure(device_.Pull(names, plan.folder, attempt_.stop));
}

MaybeFailure Bench::CollectResults(const RunPlan& plan, const FileSizes& found) {
  FileSizes converted;
  std::vector<std::string> names;
  for (const ExpectedOutput& output : plan.outputs) {
    const Edge& edge = plan.feed.outputs[output.index];
    const auto file = FindResult(found, output.sample, edge.context.name());
    if (file == found.end()) continue;
    names.push_back(file->first);
    converted[output.name] = static_cast<int64_t>(file->second * edge.model_type.bytes / edge.context_type.bytes);
  }
  if (MaybeFailure failure = BlameOutputs(plan.outputs, converted)) return failure;
  // Every sample's files have the same names, so they come one sample at a time.
  const absl::StatusOr<TempFolder> pulled = TempFolder::Create(plan.folder);
  if (!pulled.ok()) return BlamePlan(pulled.status());
  for (const ExpectedOutput& output : plan.outputs) {
    const auto name = names.begin() + (&output - plan.outputs.data());
    if (output.index == 0) {
      const absl::Status status =
          device_.Pull({name, name + std::ssize(plan.feed.outputs)}, pulled->path(), attempt_.stop);
      if (!status.ok()) return BlameDevice(status);
    }
    const absl::Status status = Convert(plan.feed.outputs[output.index], pulled->path() / fs::path(*name).filename(),
                                        plan.folder / output.name);
    if (!status.ok()) return BlamePlan(status);
  }
  return std::nullopt;
}

MaybeFailure Bench::ReadOutput(const RunPlan& plan, const std::string& name, std::string& bytes) {
  constexpr int64_t kMostBytes = int64_t{1} << 30;
  bytes.clear();
  const absl::StatusOr<FileSizes> found = device_.ListOutputs(attempt_.stop);
  if (!found.ok()) return BlameDevice(found.status());
  if (!found->contains(name) || found->at(name) > kMostBytes) return std::nullopt;
  if (MaybeFailure failure = DeviceFailure(device_.Pull({name}, plan.folder, attempt_.stop))) return failure;
  absl::StatusOr<std::string> read = ReadFile(plan.folder / name, kMostBytes);
  if (!read.ok()) return BlamePlan(read.status());
  bytes = *std::move(read);
  return std::nullopt;
}

MaybeFailure Bench::ReadSensors(v1::DeviceReadings& readings) {
  const absl::StatusOr<v1::DeviceReadings> read = device_.ReadSensors(attempt_.stop);
  if (read.ok()) readings = *read;
  return DeviceFailure(read.status());
}

MaybeFailure Bench::AwaitFitness(v1::DeviceReadings& readings) {
  // Each look wakes the phone, so they grow rarer.
  constexpr absl::Duration kFirstPause = absl::Milliseconds(250);
  constexpr absl::Duration kLongestPause = absl::Seconds(10);
  for (absl::Duration pause = kFirstPause;; pause = std::min(1.5 * pause, kLongestPause)) {
    if (MaybeFailure failure = ReadSensors(readings)) return failure;
    const std::string reason = WhyUnfitToMeasure(readings, description_.settings().limits());
    if (reason.empty()) return std::nullopt;
    if (patience_left_ <= absl::ZeroDuration()) return BlameUnfitness(reason);
    attempt_.set_stage(absl::StrCat("waiting for ", description_.serial(), ": ", reason));
    if (pause == kFirstPause) attempt_.log(absl::StrCat("Waiting for ", description_.serial(), ": ", reason, "\n"));
    if (!SleepUnlessStopped(attempt_.stop, pause)) return BlameDevice(absl::CancelledError("stopped"));
    patience_left_ -= pause;
  }
}

}  // namespace hexforge
