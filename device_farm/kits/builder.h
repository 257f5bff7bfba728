// `hexforge-farm kit`: makes a lab's kit from Qualcomm's libraries and ExecuTorch's runners.
#pragma once

#include <filesystem>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace hexforge {

// Each is the flag of the same name, as it was typed. An empty one was not given.
struct KitOrder {
  std::filesystem::path kits;
  std::string soc;
  std::filesystem::path soc_file;
  std::string abi;
  std::string backend = "htp";
  bool direct = false;
  // The runners that it must have. It also gets any other that is at hand.
  std::vector<std::string> runner;
  std::vector<std::filesystem::path> add;
  bool replace = false;
  bool update = false;
  bool check = false;

  // A QAIRT SDK folder, or the qnn-runtime .aar.
  std::filesystem::path qnn;
  // A plain folder of libraries, which stands for `qnn`.
  std::filesystem::path libraries;
  std::filesystem::path prebuilt;
  std::filesystem::path executorch;
  std::filesystem::path ndk;
  std::filesystem::path hexagon_sdk;
  std::filesystem::path hexagon_tools;
  std::string signer;
};

// Gives a few lines on the kit. It appears whole and checked, or the folder of kits stays as it was.
// INVALID_ARGUMENT lists all that is missing or wrong. What a build or a signer prints goes to stderr.
absl::StatusOr<std::string> BuildKit(KitOrder order, std::stop_token stop);

}  // namespace hexforge
