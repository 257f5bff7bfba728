// The first sample of a check, which stays with its result so that an app can test itself.
#pragma once

#include "hexforge/v1/task.pb.h"

namespace hexforge {

// With those of the task's inputs among its files, named as in `Target.golden_sample`.
v1::TaskResult WithGoldenSample(const v1::Task& task, v1::TaskResult result);

bool IsOfGoldenSample(const v1::File& file);

}  // namespace hexforge
