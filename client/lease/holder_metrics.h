// What a worker or a farm tells Prometheus and a readiness probe. There is one of them in a process.
#pragma once

#include <memory>
#include <stop_token>

#include "absl/status/status.h"
#include "client/connection/channel.h"
#include "common/monitoring/probes.h"
#include "hexforge/v1/lease_service.pb.h"

namespace hexforge {

// Counts and times the calls that pass through it.
std::unique_ptr<Channel> MeterChannel(std::unique_ptr<Channel> channel);

// What it last told the server, and the answer. It is ready while that is OK.
void RecordAnnouncement(const v1::Worker& worker, const absl::Status& answer);

void RecordAttemptStarted();
// `outcome` is one word.
void RecordAttemptEnded(const v1::Task& task, const char* outcome, absl::Duration took);

// It is not ready once `drain` is requested.
Probed ProbedHolder(std::stop_token drain);

}  // namespace hexforge
