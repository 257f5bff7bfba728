// Who makes a call.
#pragma once

#include <string>

#include "hexforge/v1/access_service.pb.h"

namespace hexforge {

inline constexpr char kDefaultProject[] = "default";

struct Caller {
  // Empty for a worker.
  std::string project;
  v1::Role role = v1::ROLE_VIEWER;
  // The token's name.
  std::string name;
  // Names the token, and is no secret.
  std::string token_id;
};

}  // namespace hexforge
