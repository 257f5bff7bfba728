#include "client/cli/toolchain_setup.h"

#include "common/os/installation.h"
#include "common/os/subprocess.h"

namespace hexforge {

absl::Status SetUpToolchain(std::stop_token stop) {
  constexpr int kCannotWrite = 2;
  absl::StatusOr<Subprocess> script =
      Subprocess::Start({.argv = {InstallationPrefix() / "share/hexforge/setup/install_toolchain"},
                         .environment = {{"HEXFORGE_HOME", HomeFolder()}}});
  if (!script.ok()) return absl::InternalError(script.status().message());
  std::optional<int> status;
  while (!status && !stop.stop_requested()) status = script->Wait(absl::Milliseconds(50));
  if (!status) return absl::CancelledError("stopped before the toolchain was set up");
  if (*status == 0) return absl::OkStatus();
  return absl::Status(*status == kCannotWrite ? absl::StatusCode::kInvalidArgument : absl::StatusCode::kInternal,
                      "the toolchain is not set up: the messages above say why");
}

}  // namespace hexforge
