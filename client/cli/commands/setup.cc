// `hexforge setup`.

#include "client/cli/registry.h"
#include "client/cli/toolchain_setup.h"
#include "common/os/installation.h"
#include "common/os/status.h"

namespace hexforge {
namespace {

Outcome Setup(const Context& context) {
  HF_RETURN_IF_ERROR(SetUpToolchain(context.stop));
  context.out << HomeToolchainFolder().string() << "\n";
  return Exit::kPassed;
}

const Registration kSetup({.name = "setup",
                           .summary = "Install the compiler toolchain in $HEXFORGE_HOME, and print its folder",
                           .examples = {"setup"},
                           .uses_server = false,
                           .prints_json = false,
                           .stops_cleanly = true},
                          Setup);

}  // namespace
}  // namespace hexforge
