// The command line that submits a job again.
#pragma once

#include <map>
#include <string>

#include "hexforge/v1/job.pb.h"

namespace hexforge {

struct Repeat {
  // For a POSIX shell.
  std::string command;
  // The user's own files, by the relative paths at which the command looks for them.
  std::map<std::string, v1::File> inputs;
};

// For one of the job's SoCs, unless one binary serves them all. An empty `soc` stands for all.
Repeat RepeatOf(const v1::Job& job, const std::string& soc);

}  // namespace hexforge
