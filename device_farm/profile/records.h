// What runners record of their own speed. All of it comes from a device, so it may be any bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "hexforge/v1/profile.pb.h"

namespace hexforge {

// One start of a runner. What it did not record is empty.
struct RunnerRecord {
  std::optional<double> load_ms;
  // Every inference, the warm-up included.
  std::vector<double> inferences_ms;
  // Of the last inference. QNN's nodes have cycles if it counted them. What ran on the CPU has only its `operator`.
  std::vector<v1::OperatorCost> operators;
};

// From ExecuTorch's ETDump, whose clock must count nanoseconds. DATA_LOSS if it is none, or is damaged.
absl::StatusOr<RunnerRecord> ReadEtDump(const std::string& bytes);

// From the CSV that `qnn-profile-viewer --output` makes of qnn-net-run's log, or the one that ONNX Runtime writes.
RunnerRecord ReadProfileCsv(absl::string_view text);

// The time that hexforge_runner or qnn_executor_runner prints for each line of its input list.
std::vector<double> ReadPrintedTimes(absl::string_view log);

// The time that hexforge_runner prints for loading.
std::optional<double> ReadPrintedLoad(absl::string_view log);

// The time that qnn_executor_direct_runner prints for all its inferences together.
std::optional<double> ReadPrintedTotal(absl::string_view log);

// From toybox's `time -v`, or hexforge_runner. 0 if the log lacks it.
int64_t ReadPeakMemory(absl::string_view log);

}  // namespace hexforge
