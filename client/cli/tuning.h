// What a job that tunes has found.
#pragma once

#include <string>

#include "hexforge/v1/tuning.pb.h"

namespace hexforge {

// What `tune --json` prints.
v1::Tuning TuningOf(const v1::Job& job);

// A table, or nothing if the target has no trials.
std::string FormatTrials(const v1::Target& target);

// "62%": of the multiply-adds. Empty if they were not counted.
std::string ShareAt(const v1::CompileReport& report, const std::string& precision);

}  // namespace hexforge
