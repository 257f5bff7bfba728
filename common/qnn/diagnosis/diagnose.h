// Finding the cause of a failure in its log. The knowledge is in rules/, whose README.md says how a rule reads.
#pragma once

#include "absl/strings/string_view.h"
#include "hexforge/v1/diagnosis.pb.h"

namespace hexforge {

// Takes any bytes: a compiler's log, a runner's or logcat. The cause is `none` if nothing went wrong, and `unknown`,
// with the last errors as evidence, if no rule fits; neither has a fault. The result is valid UTF-8, and under 64 KB.
// Thread-safe.
v1::Diagnosis Diagnose(absl::string_view log);

// For the log of something that is known to have failed: `unknown`, with the log's last lines, in place of `none`.
v1::Diagnosis DiagnoseFailure(absl::string_view log);

}  // namespace hexforge
