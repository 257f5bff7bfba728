#include "common/os/installation.h"

#include <unistd.h>

#include <array>
#include <cstdlib>

namespace hexforge {
namespace {

namespace fs = std::filesystem;

fs::path PathFromEnvironment(const char* variable, const fs::path& fallback) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0' ? value : fallback;
}

}  // namespace

const char* Version() { return HEXFORGE_VERSION; }

fs::path InstallationPrefix() {
  std::error_code error;
  const fs::path program = fs::read_symlink("/proc/self/exe", error);
  for (fs::path folder = program.parent_path(); folder.has_relative_path(); folder = folder.parent_path()) {
    if (fs::exists(folder / "share/hexforge/python", error)) return folder;
  }
  return program.parent_path().parent_path();
}

fs::path HomeFolder() {
  const fs::path shared = PathFromEnvironment("XDG_DATA_HOME", PathFromEnvironment("HOME", ".") / ".local/share");
  std::error_code error;
  return fs::absolute(PathFromEnvironment("HEXFORGE_HOME", shared / "hexforge"), error);
}

fs::path HomeToolchainFolder() { return HomeFolder() / HEXFORGE_TOOLCHAIN_IN_HOME; }

fs::path DefaultToolchainFolder() {
  const fs::path link = InstallationPrefix() / "share/hexforge/toolchain";
  std::error_code error;
  return PathFromEnvironment("HEXFORGE_TOOLCHAIN_DIR", fs::exists(link, error) ? link : HomeToolchainFolder());
}

fs::path ToolchainPythonFolder() { return InstallationPrefix() / "share/hexforge/python"; }

fs::path DefaultDataFolder() { return HomeFolder() / "data"; }

std::string HostName() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "localhost";
}

}  // namespace hexforge
