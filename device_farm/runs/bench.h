// One device for the length of one step, with that step's log, time limit and notices.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "client/lease/lease_loop.h"
#include "common/ids/ids.h"
#include "device_farm/runs/run_plan.h"

namespace hexforge {

// A device that is ready for a step.
struct EquippedDevice {
  v1::Device description;
  std::unique_ptr<Device> device;
  // Any kit for its ABI and SoC.
  std::function<absl::StatusOr<Kit>(v1::Backend backend, bool direct, const RunnerProgram& runner)> find_kit;
};

// Empty if all went well.
using MaybeFailure = std::optional<v1::Diagnosis>;

// Not thread-safe.
class Bench {
 public:
  // `timeout` is for all the runners together, and again for all the waits.
  Bench(const Attempt& attempt, const EquippedDevice& equipped, absl::Duration timeout)
      : attempt_(attempt), equipped_(equipped), time_left_(timeout), patience_left_(timeout) {}

  const Attempt& attempt() const { return attempt_; }
  const EquippedDevice& equipped() const { return equipped_; }
  const v1::Device& description() const { return description_; }
  // What the last program printed.
  absl::string_view printed() const { return printed_; }
  Notices& notices() { return notices_; }

  MaybeFailure Prepare(const RunPlan& plan, int64_t output_bytes);
  // `doing` is the step's stage, such as "running".
  MaybeFailure Run(Invocation invocation, absl::string_view doing);
  // Runs all of the plan's `samples`. On the built-in emulator, the stage counts them.
  MaybeFailure RunSamples(const RunPlan& plan, int samples);

  // Checks the plan's outputs, and brings them into its folder under their names, in the model's types.
  MaybeFailure CollectOutputs(const RunPlan& plan);
  // Leaves `bytes` empty if the program wrote no such output.
  MaybeFailure ReadOutput(const RunPlan& plan, const std::string& name, std::string& bytes);

  MaybeFailure ReadSensors(v1::DeviceReadings& readings);
  // Returns once the readings are within the device's limits.
  MaybeFailure AwaitFitness(v1::DeviceReadings& readings);

 private:
  MaybeFailure CollectResults(const RunPlan& plan, const FileSizes& found);

  const Attempt& attempt_;
  const EquippedDevice& equipped_;
  const v1::Device& description_ = equipped_.description;
  Device& device_ = *equipped_.device;
  absl::Duration time_left_;
  absl::Duration patience_left_;
  std::string printed_;
  Notices notices_;
};

}  // namespace hexforge
