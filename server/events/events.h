// What the server counts and logs as it happens. Each server counts what it did itself, since it started.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "hexforge/v1/job.pb.h"

namespace hexforge {

// Makes the counters that alerts rely on start at zero.
void StartCounting();

// `method` is such as "JobService/GetJob".
void RecordRpc(const std::string& method, absl::StatusCode code, absl::Duration duration);

void RecordJobAccepted(const v1::Job& job);
void RecordJobEnded(const v1::Job& job);

void RecordStepLeased(const v1::Step& step);
void RecordStepEnded(const v1::Step& step);
// A machine's fault has ended an attempt at a step that these jobs wait for.
void RecordMachineFault(const v1::Step& step, std::vector<std::string> jobs, const v1::Diagnosis& diagnosis);

void RecordEviction(int64_t bytes);

}  // namespace hexforge
