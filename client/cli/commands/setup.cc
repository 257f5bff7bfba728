// `hexforge setup`.

#include "client/cli/registry.h"
#include "client/cli/toolchain_setup.h"
#include "common/os/installation.h"
#include "common/os/status.h"

namespace hexforge {
namespace {

struct SetupFlags {
  std::optional<std::string> qnn;
};

void AddFlags(const FlagGroup& group, SetupFlags& flags) {
  group.Add("--qnn", "VERSION|SDK", flags.qnn,
            "Add a toolchain with that QNN: 2.47 to 2.51, or the folder of Qualcomm's SDK");
}

Outcome Setup(const Context& context, const SetupFlags& flags) {
  if (flags.qnn) {
    HF_RETURN_IF_ERROR(SetUpQnn(*flags.qnn, context.stop));
    return Exit::kPassed;
  }
  HF_RETURN_IF_ERROR(SetUpToolchain(context.stop));
  context.out << HomeToolchainFolder().string() << "\n";
  return Exit::kPassed;
}

const Registration kSetup({.name = "setup",
                           .summary = "Install the compiler toolchain in $HEXFORGE_HOME, and print its folder",
                           .examples = {"setup", "setup --qnn 2.49", "setup --qnn ~/qairt/2.42.0.251225"},
                           .uses_server = false,
                           .prints_json = false,
                           .stops_cleanly = true},
                          AddFlags, Setup);

}  // namespace
}  // namespace hexforge
