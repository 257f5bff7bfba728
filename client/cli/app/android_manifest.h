// The little that matters to the NPU in an APK's compiled AndroidManifest.xml.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace hexforge {

struct AndroidManifest {
  // Takes any bytes. INVALID_ARGUMENT if they are no compiled XML.
  static absl::StatusOr<AndroidManifest> Read(absl::string_view bytes);

  // It belongs to a further APK of an app, which only adds files.
  bool is_split = false;
  // Unset if it is no plain number.
  std::optional<int> target_sdk;
  // Whether installing unpacks the libraries. Unset if a resource decides that.
  std::optional<bool> extracts_libraries = true;
  // The phone's own, which its <application> asks for.
  std::set<std::string> native_libraries;
};

}  // namespace hexforge
