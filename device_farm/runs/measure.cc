#include "device_farm/runs/measure.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "common/ids/ids.h"
#include "common/os/file.h"
#include "device_farm/profile/records.h"
#include "device_farm/profile/summary.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

using Record = RunnerProgram::Record;

constexpr int kMostThrottledRepeats = 2;
constexpr char kEtDump[] = "etdump.etdp";
constexpr char kProfileCsv[] = "profile.csv";
constexpr char kProfileViewer[] = "qnn-profile-viewer";
// Room on the device for an ETDump or a CSV.
constexpr int64_t kRecordBytes = 16 << 20;

struct PerformanceMode {
  // In a `.pte`.
  const char* compiled;
  // In a profile. A runner takes this or the number.
  const char* name;
  const char* number;
};

constexpr PerformanceMode kModes[] = {{"kHtpBurst", "burst", "2"},
                                      {"kHtpSustainedHighPerformance", "sustained_high_performance", "1"},
                                      {"kHtpHighPerformance", "high_performance", "3"},
                                      {"kHtpPowerSaver", "power_saver", "4"},
                                      {"kHtpLowPowerSaver", "low_power_saver", "5"},
                                      {"kHtpHighPowerSaver", "high_power_saver", "6"},
                                      {"kHtpLowBalanced", "low_balanced", "7"},
                                      {"kHtpBalanced", "balanced", "8"}};

// Null if the binary leaves the clocks to the device.
const PerformanceMode* CompiledMode(const v1::Method& method) {
  for (const v1::Delegate& delegate : method.delegates()) {
    for (const auto& [option, value] : delegate.options()) {
      if (!option.ends_with("htp.performance_mode")) continue;
      for (const PerformanceMode& mode : kModes) {
        if (value == mode.compiled) return &mode;
      }
    }
  }
  return nullptr;
}

// Measures one method of one binary.
class Meter {
 public:
  Meter(Bench& bench, const RunPlan& plan) : bench_(bench), plan_(plan) {}

  MaybeFailure MeasureRound(v1::Profile& profile) {
    profile.set_device(bench_.description().serial());
    profile.set_emulated(emulated_);
    profile.set_os_build(bench_.description().os_build());
    profile.set_binary_sha256(plan_.binary.digest.sha256);
    profile.set_runtime(runner_.runtime);
    if (emulated_ || !CanRecord()) return std::nullopt;
    if (const PerformanceMode* mode = Mode()) profile.set_performance_mode(mode->name);
    if (!CanSetMode()) {
      AddNotice(Notice::kModeNotSet,
                absl::StrCat("The NPU ran at the device's own clocks. For burst mode, add the SDK's ",
                             runner_.mode_library, " for Android to the kit, or run `hexforge kit`."),
                bench_.notices());
    }
    while (true) {
      if (MaybeFailure failure = Time(profile)) return failure;
      profile.set_throttled(profile.after().thermal_status() >
                            bench_.description().settings().limits().max_thermal_status());
      if (!profile.throttled()) return std::nullopt;
      if (profile.throttled_repeats() == kMostThrottledRepeats) break;
      profile.set_throttled_repeats(profile.throttled_repeats() + 1);
      bench_.attempt().log("The device throttled: measuring again.\n");
    }
    AddNotice(Notice::kThrottled, "The device throttled each time that it was measured: try fewer iterations.",
              bench_.notices());
    return std::nullopt;
  }

  // Counting cycles slows the NPU, so it has a run of its own.
  MaybeFailure ListOperators(v1::Profile& profile) {
    if (emulated_) {
      AddNotice(Notice::kEmulatedProfile,
                "The emulator gives no latency, and its cycle counts only time this host, so they are left out.",
                bench_.notices());
    }
    if (!CanRecord()) return std::nullopt;
    const Invocation command = Command(kFirstSample, kOutputFolder, runner_.cycle_flags);
    RunnerRecord record;
    if (MaybeFailure failure = bench_.Prepare(plan_, plan_.output_bytes + kRecordBytes)) return failure;
    if (MaybeFailure failure = bench_.Run(command, "profiling operators")) return failure;
    if (MaybeFailure failure = ReadRecord(record)) return failure;
    for (v1::OperatorCost& cost : record.operators) {
      if (emulated_) cost.clear_cycles();
      *profile.add_operators() = std::move(cost);
    }
    if (!emulated_ && std::ranges::none_of(profile.operators(), &v1::OperatorCost::has_cycles)) {
      AddNotice(Notice::kNoCycles,
                runner_.on_hexagon
                    ? "The direct runner cannot be asked for cycles: profile a binary that is not direct."
                    : "The runner recorded no cycles for any operator.",
                bench_.notices());
    }
    AddLayers(profile);
    return std::nullopt;
  }

 private:
  // Null if there is no HTP, or no way to set its mode.
  const PerformanceMode* Mode() const {
    if (task_.backend() == v1::BACKEND_GPU || task_.backend() == v1::BACKEND_LPAI || !CanSetMode()) return nullptr;
    const PerformanceMode* compiled = CompiledMode(plan_.method);
    return compiled != nullptr || *runner_.mode_flags == '\0' ? compiled : &kModes[0];
  }

  bool KitHas(const char* name) const {
    const auto is_it = [&](const BundleFile& file) { return file.path.filename() == name; };
    return std::ranges::any_of(plan_.bundles[0].files, is_it);
  }

  bool CanSetMode() const { return runner_.mode_library == nullptr || KitHas(runner_.mode_library); }

  bool CanRecord() {
    if (runner_.record != Record::kQnnLog) return runner_.record != Record::kNone;
    if (KitHas(kProfileViewer)) return true;
    AddNotice(Notice::kNoLatency, "To profile an ONNX model, add the SDK's qnn-profile-viewer for Android to the kit.",
              bench_.notices());
    return false;
  }

  Invocation Command(absl::string_view input_list, absl::string_view output_folder, const char* flags) const {
    Invocation command = plan_.Command(input_list, output_folder);
    FlagPlaceholders values = {{"{record}", OutputPath(runner_.record == Record::kEtDump ? kEtDump : kProfileCsv)},
                               {"{warm_up}", emulated_ ? "0" : "2"}};
    AppendFlags(runner_.record_flags, values, command.argv);
    if (const PerformanceMode* mode = emulated_ ? nullptr : Mode()) {
      values.insert({{"{mode_name}", mode->name}, {"{mode_number}", mode->number}, {"{mode_file}", kModeFile}});
      AppendFlags(runner_.mode_flags, values, command.argv);
    }
    AppendFlags(flags, values, command.argv);
    return command;
  }

  int Inferences() const { return task_.profile().warm_up() + task_.profile().iterations(); }

  Invocation TimingCommand() const {
    Invocation command = Command(kRepeatedSample, runner_.can_drop_outputs ? "" : kOutputFolder, runner_.timing_flags);
    if (runner_.on_hexagon || runner_.record == Record::kPrinted) return command;
    command.argv.insert(command.argv.begin(), absl::StrCat("./", kWithPeakMemory));
    return command;
  }

  MaybeFailure Time(v1::Profile& profile) {
    const int64_t sample_bytes = plan_.outputs.empty() ? 0 : plan_.output_bytes / (plan_.outputs.back().sample + 1);
    const int kept = runner_.on_hexagon ? Inferences() : 1;
    if (MaybeFailure failure = bench_.Prepare(plan_, kept * sample_bytes + kRecordBytes)) return failure;
    if (MaybeFailure failure = bench_.AwaitFitness(*profile.mutable_before())) return failure;
    if (MaybeFailure failure = bench_.Run(TimingCommand(), absl::StrCat("measuring round ", profile.round()))) {
      return failure;
    }
    if (MaybeFailure failure = bench_.ReadSensors(*profile.mutable_after())) return failure;
    const std::string printed(bench_.printed());
    profile.set_peak_memory_bytes(ReadPeakMemory(printed));
    RunnerRecord record;
    if (MaybeFailure failure = ReadRecord(record)) return failure;
    profile.clear_latency();
    if (Reconcile(printed, record)) *profile.mutable_latency() = SummarizeLatency(record, task_.profile().warm_up());
    return std::nullopt;
  }

  // Joins what the runner printed to what it recorded. False if that is not one time for each inference.
  bool Reconcile(absl::string_view printed, RunnerRecord& record) {
    // A runner that was built to log to logcat prints none, but its ETDump has them too.
    if (std::vector<double> times = ReadPrintedTimes(printed); !times.empty()) record.inferences_ms = std::move(times);
    if (runner_.on_hexagon) {
      // An ETDump does not name its clock's unit, so the Hexagon's must agree with the total that was printed.
      constexpr double kTolerance = 0.1;
      const double total = ReadPrintedTotal(printed).value_or(0);
      const double recorded = std::accumulate(record.inferences_ms.begin(), record.inferences_ms.end(), 0.0);
      if (std::abs(recorded - total) >= kTolerance * total) {
        AddNotice(Notice::kNoLatency,
                  "The direct runner's ETDump does not agree with the total time in the step's log.", bench_.notices());
        return false;
      }
    }
    if (std::ssize(record.inferences_ms) == Inferences()) return true;
    AddNotice(Notice::kNoLatency,
              absl::StrCat("The runner gave ", record.inferences_ms.size(), " times for ", Inferences(),
                           " inferences: see the step's log."),
              bench_.notices());
    return false;
  }

  MaybeFailure ReadRecord(RunnerRecord& record) {
    std::string bytes;
    if (runner_.record == Record::kPrinted) {
      if (MaybeFailure failure = bench_.ReadOutput(plan_, kProfileCsv, bytes)) return failure;
      record = ReadProfileCsv(bytes);
      record.load_ms = ReadPrintedLoad(bench_.printed());
      return std::nullopt;
    }
    if (runner_.record == Record::kQnnLog) {
      Invocation viewer = plan_.invocation;
      viewer.argv = {fs::path(viewer.argv[0]).replace_filename(kProfileViewer).string(), "--input_log",
                     OutputPath("qnn-profiling-data_0.log"), "--output", OutputPath(kProfileCsv)};
      if (MaybeFailure failure = bench_.Run(viewer, "decoding the profile")) return failure;
      if (MaybeFailure failure = bench_.ReadOutput(plan_, kProfileCsv, bytes)) return failure;
      record = ReadProfileCsv(bytes);
      return std::nullopt;
    }
    if (MaybeFailure failure = bench_.ReadOutput(plan_, kEtDump, bytes)) return failure;
    if (absl::StatusOr<RunnerRecord> read = ReadEtDump(bytes); read.ok()) {
      record = *std::move(read);
    } else {
      AddNotice(Notice::kNoEtdump,
                bytes.empty() ? "The runner wrote no ETDump: build it with the event tracer."
                              : "The runner's ETDump is damaged, so it is left out.",
                bench_.notices());
    }
    return std::nullopt;
  }

  void AddLayers(v1::Profile& profile) {
    const absl::StatusOr<std::string> layers = ReadFile(fs::path(plan_.binary.path).replace_filename("layers.json"));
    if (absl::IsNotFound(layers.status())) return;
    const absl::Status status = layers.ok() ? NameLayers(*layers, profile) : layers.status();
    if (!status.ok())
      AddNotice(Notice::kNoLayers, absl::StrCat("layers.json cannot be read: ", status.message(), "."),
                bench_.notices());
  }

  Bench& bench_;
  const RunPlan& plan_;
  const RunnerProgram& runner_ = *plan_.runner;
  const v1::RunTask& task_ = bench_.attempt().lease.task().run();
  const bool emulated_ = bench_.description().emulated();
};

}  // namespace

MaybeFailure Measure(Bench& bench, const std::vector<RunPlan>& plans, std::vector<v1::Profile>& profiles) {
  const v1::RunTask& task = bench.attempt().lease.task().run();
  for (int round = 1; round <= task.profile().rounds(); ++round) {
    for (int run = 0; run < task.runs_size(); ++run) {
      v1::Profile& profile = profiles.emplace_back();
      profile.set_graph(task.runs(run).graph().empty() ? "forward" : task.runs(run).graph());
      profile.set_round(round);
      if (MaybeFailure failure = Meter(bench, plans[run]).MeasureRound(profile)) return failure;
    }
  }
  for (size_t run = 0; run < plans.size(); ++run) {
    if (MaybeFailure failure = Meter(bench, plans[run]).ListOperators(profiles[run])) return failure;
  }
  return std::nullopt;
}

}  // namespace hexforge
