// What the reports for people share: their columns, their order and their words.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "hexforge/v1/batch.pb.h"

namespace hexforge {

struct Column {
  std::string heading;
  std::function<std::string(const v1::Cell&)> text;
  // The text may be a user's or a worker's.
  bool foreign = false;
};

// Those that say something of this batch.
std::vector<Column> ColumnsFor(const v1::BatchReport& report);

// Whether it passed, and has no verdict or the verdict `same`.
bool IsUneventful(const v1::Cell& cell);
// What got worse, then other failures, unmeasured cells, other changes, and the rest.
std::vector<const v1::Cell*> MostUrgentFirst(const v1::BatchReport& report);

bool HasSeveralToolchains(const v1::BatchReport& report);
// "passed", "timed out".
std::string StateWords(const v1::Batch& batch);
// "newly failing".
std::string VerdictWords(v1::Verdict verdict);
// The batch's notices, then its cells' with how many have each, and what the emulator could not tell.
std::vector<std::string> NotesOf(const v1::BatchReport& report);

// A line for each of the cells across toolchains, those that got worse first. There are not very many.
std::vector<std::string> ToolchainChanges(const v1::BatchReport& report);

}  // namespace hexforge
