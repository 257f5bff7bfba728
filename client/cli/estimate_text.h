// Estimates of latency, for people.
#pragma once

#include <string>

#include "common/text/table.h"
#include "hexforge/v1/job.pb.h"

namespace hexforge {

// "about 0.75 ms", or its cycles if it has no time. Empty if it has neither.
std::string ShortEstimate(const v1::Estimate& estimate);

// That of a compile with where its cost lies, or those of a run's binaries.
void AddEstimates(const v1::Target& target, Rows& rows);
// Without the costs of layers, and the basis.
void AddEstimateSummary(const v1::Target& target, Rows& rows);

// One row for a named binary, with how it stands to `other` unless that is null.
void AddComparedEstimate(const v1::Estimate& estimate, const v1::Estimate* other, Rows& rows);

}  // namespace hexforge
