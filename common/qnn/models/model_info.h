// Reading users' models without running any of them.
#pragma once

#include "absl/strings/string_view.h"
#include "hexforge/v1/model_info.pb.h"

namespace hexforge {

// Grows whenever ReadModelInfo gives something else for the same bytes, so that stored answers are read anew.
inline constexpr int kModelInfoVersion = 3;

// Takes any bytes. What is wrong with them is in `problems`, whose text does not name the file.
v1::ModelInfo ReadModelInfo(absl::string_view bytes);

}  // namespace hexforge
