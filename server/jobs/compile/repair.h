// When a compile that has failed is worth a repair, and what the target then says of it.
#pragma once

#include "server/store/records.pb.h"

namespace hexforge {

// Whether single nodes may be at fault for a target's failure, rather than its precision, its inputs or its size.
bool NodesMayBeAtFault(const v1::CompileSpec& spec, const v1::Target& target);

// Call it once, when the target has ended.
void ShowRepair(const records::Node& repair, v1::Target& target);

}  // namespace hexforge
