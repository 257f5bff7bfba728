// What ran where, on which inputs, and how close it came to the float model.
#pragma once

#include "common/text/table.h"
#include "hexforge/v1/job.pb.h"

namespace hexforge {

// Also says so if the target's binary is not checked.
void AddValidation(const v1::Target& target, Rows& rows);
// With only the worst outputs.
void AddValidationSummary(const v1::Target& target, Rows& rows);

}  // namespace hexforge
