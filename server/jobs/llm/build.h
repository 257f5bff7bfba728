// Holding an LlmSpec against its model, and filling in its defaults.
#pragma once

#include <string>
#include <vector>

#include "common/ids/ids.h"
#include "server/store/records.pb.h"

namespace hexforge {

inline constexpr int kMaxContextLen = 32768;

struct SettledBuild {
  // Two ways to ask for one thing give the same message, and so the same keys.
  v1::LlmBuild build;
  // That of most weights, even where `build` leaves it to the recipe.
  std::string precision;
  int shards = 1;
  std::vector<v1::Diagnosis> problems;
  Notices notices;
};

SettledBuild SettleBuild(const v1::LlmSpec& spec, const records::LlmModel& model);

}  // namespace hexforge
