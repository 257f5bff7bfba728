#include "client/cli/toolchain_setup.h"

#include "common/os/installation.h"
#include "common/os/subprocess.h"

namespace hexforge {
namespace {

absl::Status RunScript(std::vector<std::string> argv, std::stop_token stop) {
  constexpr int kWrongInput = 2;
  argv[0] = InstallationPrefix() / "share/hexforge/setup" / argv[0];
  absl::StatusOr<Subprocess> script =
      Subprocess::Start({.argv = argv, .environment = {{"HEXFORGE_HOME", HomeFolder()}}});
  if (!script.ok()) return absl::InternalError(script.status().message());
  std::optional<int> status;
  while (!status && !stop.stop_requested()) status = script->Wait(absl::Milliseconds(50));
  if (!status) return absl::CancelledError("stopped before the toolchain was set up");
  if (*status == 0) return absl::OkStatus();
  return absl::Status(*status == kWrongInput ? absl::StatusCode::kInvalidArgument : absl::StatusCode::kInternal,
                      "the toolchain is not set up: the messages above say why");
}

}  // namespace

absl::Status SetUpToolchain(std::stop_token stop) { return RunScript({"install_toolchain"}, stop); }

absl::Status SetUpQnn(const std::string& version_or_sdk, std::stop_token stop) {
  return RunScript({"install_qnn", version_or_sdk, ToolchainPythonFolder()}, stop);
}

}  // namespace hexforge
