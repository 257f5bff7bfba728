// What an Android app needs for one binary: settings, a Kotlin and a C++ class, and the files that those load.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hexforge/v1/job.pb.h"

namespace hexforge {

struct Integration {
  // Both by relative path.
  std::map<std::string, std::string> texts;
  std::map<std::string, v1::File> assets;
  // What it lacks, and why.
  std::vector<std::string> notes;
};

// For a target that has passed. FAILED_PRECONDITION if no app of this kind can load its binary.
absl::StatusOr<Integration> PlanIntegration(const v1::Job& job, const v1::Target& target, const std::string& package);

}  // namespace hexforge
