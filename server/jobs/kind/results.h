// Showing results that several kinds of job have.
#pragma once

#include <optional>
#include <string>

#include "hexforge/v1/job.pb.h"
#include "hexforge/v1/task.pb.h"

namespace hexforge {

// Adds nothing that the target has already.
void AddNotices(const v1::TaskResult& result, v1::Target& target);

// For a job with `no_validate`.
void NoteNotChecked(v1::Target& target);

// Set if the binary is of no use on a phone, whatever it computes.
std::optional<v1::Diagnosis> CheckDeployable(const v1::CompileReport& report);

// For the result of a RunTask: its validation, profiles and files. It sets the diagnosis unless the outputs pass.
void ShowRun(const v1::ValidationSpec& spec, bool fp16, const v1::TaskResult& result, v1::Target& target);

}  // namespace hexforge
