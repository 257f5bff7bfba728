// Sending a step to the worker that has its inputs. What the server knows of them is a guess: a wrong one costs a
// download, and no more.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "server/cache/blob_table.h"

namespace hexforge {

// Smaller files are downloaded sooner than they are accounted for.
inline constexpr int64_t kLeastLocalBytes = 4 << 20;
// The longest that a step waits for a certain worker, and that a claim goes without a step on that account.
inline constexpr absl::Duration kLocalityWait = absl::Milliseconds(200);
// Only so many steps, those made right after it, may ever overtake a step of their lane.
inline constexpr int kMostOvertakers = 15;

void NoteKeptInputs(Transaction& tx, const std::string& project, const std::string& worker_id, const Files& files);
void ForgetKeptInputs(Transaction& tx, const std::string& worker_id);

// The `seq` of the step that a worker should take from a lane whose oldest is `oldest`: the first of which it has
// inputs, or else the first. It passes over a new step of which one of `free_workers` has more. Empty if that leaves
// none.
std::optional<int64_t> ChooseLocalStep(Transaction& tx, const std::string& lane, int64_t oldest,
                                       const std::string& worker_id, const std::vector<std::string>& free_workers);

}  // namespace hexforge
