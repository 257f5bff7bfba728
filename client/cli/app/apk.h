// What an Android app holds for the NPU.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "client/cli/app/android_manifest.h"
#include "hexforge/v1/binary.pb.h"

namespace hexforge {

struct AppLibrary {
  // Such as "2.51.0.260929181845". Empty if it names none.
  std::string qnn_build;
  bool is_compressed = false;
  // It is not among the app's libraries, so the app must copy it somewhere itself.
  bool is_asset = false;
};

struct App {
  // From its base APK, and any splits. An error is INVALID_ARGUMENT or about reading, and names the file.
  static absl::StatusOr<App> Read(const std::vector<std::filesystem::path>& apks);

  AndroidManifest manifest;
  // By file name: those for 64-bit Arm, and skels among the assets.
  std::map<std::string, AppLibrary> libraries;
  // Those among the assets, whether or not they are among the libraries too.
  std::set<std::string> asset_skels;
  // The formats whose runtime it has, with that one's code for QNN.
  std::set<v1::BinaryFormat> runtimes;
  // Empty if it has none, or that does not say.
  std::string onnx_runtime_version;
  // By path: those that QNN runs, and why others that should be such cannot be read.
  std::map<std::string, v1::BinaryInfo> binaries;
  std::map<std::string, std::string> damaged;
};

}  // namespace hexforge
