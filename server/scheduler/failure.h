// Why an attempt failed.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "hexforge/v1/task.pb.h"

namespace hexforge {

// What the lease's holder reported, completed from the attempt's log. It always has a cause and a fault.
v1::Diagnosis DiagnoseAttempt(const v1::Diagnosis& reported, absl::string_view log);

// Set if a result that claims success lacks what its task promises.
std::optional<v1::Diagnosis> FindFlaw(const v1::Task& task, const v1::TaskResult& result);

// Whether the same request could pass later, or once the operator has changed the fleet: a machine failed, time ran
// out, or the failure came of a worker's limit or of what the farms lack.
bool IsInconclusive(const v1::Diagnosis& diagnosis);

v1::Diagnosis LeaseLost(const std::string& summary);

}  // namespace hexforge
