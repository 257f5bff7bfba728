// Whose fault it is that a run failed.
#pragma once

#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "device_farm/device/device.h"
#include "device_farm/runs/run_plan.h"
#include "hexforge/v1/diagnosis.pb.h"

namespace hexforge {

// The machine's: the device, or the way to it, failed.
v1::Diagnosis BlameDevice(const absl::Status& trouble);

// The input's if the plan is INVALID_ARGUMENT, else the machine's.
v1::Diagnosis BlamePlan(const absl::Status& trouble);
// For a runner that takes only a context binary, when the binary is more than that.
v1::Diagnosis BlameStandIn(v1::ModelFormat format, const RunnerProgram& runner, const absl::Status& trouble);

// The machine's: it stayed too hot, or too low on charge.
v1::Diagnosis BlameUnfitness(absl::string_view reason);

// Nothing if the runner exited 0. Else the model's, unless the runner could not start or its log blames the machine.
std::optional<v1::Diagnosis> BlameRunner(const Ending& ending, absl::string_view log);

// Nothing if every output is there at its size. The machine's if the runner wrote none, or left one empty, as
// upstream's does without complaint when the disk fails it. Else the model's.
std::optional<v1::Diagnosis> BlameOutputs(const std::vector<ExpectedOutput>& expected, const FileSizes& found);

}  // namespace hexforge
