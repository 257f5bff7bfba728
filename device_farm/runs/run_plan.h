// What one run of one binary takes to a device, and what it must bring back.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/lease/lease_loop.h"
#include "common/qnn/accuracy/accuracy_meter.h"
#include "common/qnn/binaries/runtime.h"
#include "device_farm/kits/kits.h"
#include "device_farm/runs/context_feed.h"

namespace hexforge {

// The input lists, as the runner finds them. The last two are there only in a run that is profiled.
inline constexpr char kAllSamples[] = "inputs/input_list.txt";
inline constexpr char kFirstSample[] = "inputs/first_sample.txt";
// The first sample, once for each inference of a measurement.
inline constexpr char kRepeatedSample[] = "inputs/repeated_sample.txt";
// In a run that is profiled: starts a program, and then prints its peak memory if the device's `time` can.
inline constexpr char kWithPeakMemory[] = "inputs/with_peak_memory";

// For qnn-net-run: the file that loads its extension for the HTP, which sets the mode.
inline constexpr char kModeFile[] = "inputs/backend_extensions.json";

// One output for one sample.
struct ExpectedOutput {
  // As RunnerProgram says.
  std::string name;
  // Only an estimate if there is no `golden`.
  int64_t size_bytes = 0;
  std::filesystem::path golden;
  // Among the method's outputs.
  int index = 0;
  int sample = 0;
};

struct RunPlan {
  // Runs the samples of one of the input lists. It has no timeout yet. Without a folder, it writes no output.
  Invocation Command(absl::string_view input_list, absl::string_view output_folder = kOutputFolder) const;
  // Writes a file into `folder`, for the runner to find as `name`.
  absl::Status AddFile(const std::filesystem::path& name, absl::string_view bytes, Bundle& bundle) const;

  const RunnerProgram* runner = nullptr;
  std::vector<Bundle> bundles;
  // The kit's, and what every start of the runner is told.
  Invocation invocation;
  FlagPlaceholders values;
  std::vector<ExpectedOutput> outputs;
  int64_t output_bytes = 0;
  // One for each of the method's outputs, or none if the reference has only inputs.
  std::vector<AccuracyMeter> meters;
  // For a runner that takes a context binary.
  ContextFeed feed;
  // The file that the task names.
  BundleFile binary;
  v1::Method method;
  // For what is made for the run, and what comes back.
  std::filesystem::path folder;
};

// Writes what the runner needs beyond the task's inputs into `folder`. INVALID_ARGUMENT if the run's files or types do
// not fit together, and UNIMPLEMENTED if the binary is more than the context binary that the runner needs.
absl::StatusOr<RunPlan> PlanRun(const Attempt& attempt, const v1::BinaryRun& run, const RunnerProgram& runner,
                                const Kit& kit, const std::filesystem::path& folder);

}  // namespace hexforge
