// Reading what a command printed with --json, where a failed trial is no failure of the whole.
#pragma once

#include <optional>

#include "absl/strings/string_view.h"
#include "hexforge/v1/diagnosis.pb.h"

namespace hexforge {

// For a log that ends with a job or a tuning: its first failure, or `none` if it passed. Unset for any other log.
std::optional<v1::Diagnosis> ReadOwnJson(absl::string_view log);

}  // namespace hexforge
