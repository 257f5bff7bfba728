// Jobs and diagnoses in words. All that came from the server goes through Printable.
#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "common/text/table.h"
#include "hexforge/v1/job.pb.h"

namespace hexforge {

// Such as "1 node" or "2 nodes".
std::string Count(int64_t count, absl::string_view noun);

// Its summary, evidence and fix. `heading` starts the first line.
std::string FormatDiagnosis(const v1::Diagnosis& diagnosis, const std::string& heading = "");

// Every problem of the job and every diagnosis of its targets, each once.
std::string FormatFailures(const v1::Job& job);

// One line for each notice anywhere in the job, each once.
std::vector<std::string> NoticeLines(const v1::Job& job);

// Such as "compile SM8650".
std::string StepTitle(const v1::Step& step);
// Such as "succeeded in 2.1 s" or "waiting: 2 ahead in pool SM8650".
std::string StepStatus(const v1::Step& step);

// Failures first, then each target's result, the notices, and the job's state.
std::string FormatJob(const v1::Job& job);
// The same, with other rows for a target.
std::string FormatJob(const v1::Job& job, absl::FunctionRef<Rows(const v1::Target&)> rows_of);
std::string FormatSteps(const v1::Job& job);
std::string FormatJobList(const google::protobuf::RepeatedPtrField<v1::Job>& jobs);

}  // namespace hexforge
