// What the files of a transformers or timm model say of how it is fed.
#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"
#include "hexforge/v1/model.pb.h"

namespace hexforge {

inline constexpr char kHubPreprocessor[] = "preprocessor_config.json";

struct HubPictures {
  // Without a mean if the files give none.
  v1::PictureSpec spec;
  // 0 if only the model's config says.
  int64_t height = 0;
  int64_t width = 0;
};

// Takes any bytes. `preprocessor` may be empty.
HubPictures ReadHubPictures(absl::string_view config, absl::string_view preprocessor);

}  // namespace hexforge
