// The order in which queued steps are handed out.
#pragma once

#include <optional>
#include <string>

#include "server/scheduler/fleet.h"
#include "server/scheduler/steps.h"

namespace hexforge {

// The step that `runner` should take. The project with the fewest steps running goes first, then the one whose last
// turn is longest ago. Within it, the highest priority goes first; then the submitters are compared as the projects
// were; then the oldest step, or one close behind it whose inputs the worker has. It counts as that project's and that
// submitter's turn. A step that another claim is taking is passed over. Only a `patient` claim leaves one for a free
// worker that has its inputs: it then sets `left_for_another`, and should look again soon.
std::optional<records::Step> TakeTurn(Transaction& tx, const Fleet& fleet, const Runner& runner, bool patient,
                                      bool& left_for_another);

// Whether one that may take the step has not yet failed it.
bool HasUntriedRunner(const Fleet& fleet, const records::Needs& needs, const std::string& submitter);

// The pool of the steps that need no SoC is called "any".
inline std::string PoolName(const std::string& soc) { return soc.empty() ? "any" : soc; }

}  // namespace hexforge
