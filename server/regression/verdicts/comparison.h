// A cell against the baseline's.
#pragma once

#include <vector>

#include "server/regression/batch_records.pb.h"

namespace hexforge {

// For a cell that has its outcome: sets its changes, notices and verdict. If it seems slower, it gets no verdict yet
// and the result is true: run the two binaries in turn, and call ConfirmSlowdown.
bool CompareWithBaseline(const records::Entry& entry, int timed_cells, records::Cell& cell);

// `job` has ended. If it did not succeed, the summary of its first problem or its target's diagnosis says why.
void ConfirmSlowdown(const records::Entry& entry, const v1::Job& job, records::Cell& cell);

// As `BatchReport.across_toolchains`, for a batch's cells in order.
std::vector<v1::Cell> CompareToolchains(const std::vector<records::Entry>& entries,
                                        const std::vector<records::Cell>& cells);

}  // namespace hexforge
