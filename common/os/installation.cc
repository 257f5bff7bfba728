#include "common/os/installation.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "common/os/digest.h"
#include "common/os/environment.h"
#include "common/os/file.h"

namespace hexforge {
namespace fs = std::filesystem;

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
  const fs::path shared = Variable("XDG_DATA_HOME", Variable("HOME", ".") + "/.local/share");
  std::error_code error;
  return fs::absolute(Variable("HEXFORGE_HOME", shared / "hexforge"), error);
}

fs::path HomeToolchainFolder() { return HomeFolder() / HEXFORGE_TOOLCHAIN_IN_HOME; }

fs::path DefaultToolchainFolder() {
  const fs::path link = InstallationPrefix() / "share/hexforge/toolchain";
  std::error_code error;
  return Variable("HEXFORGE_TOOLCHAIN_DIR", fs::exists(link, error) ? link : HomeToolchainFolder());
}

std::vector<fs::path> AddedToolchainFolders() {
  const std::string own = HomeToolchainFolder().filename();
  const std::string start = own.substr(0, own.rfind('-') + 1);
  std::vector<fs::path> folders;
  std::error_code error;
  for (fs::directory_iterator next(HomeToolchainFolder().parent_path(), error), end; !error && next != end;
       next.increment(error)) {
    const std::string name = next->path().filename();
    // Its pins are written last.
    if (std::error_code ignored;
        name != own && name.starts_with(start) && exists(next->path() / "requirements.txt", ignored)) {
      folders.push_back(next->path());
    }
  }
  std::ranges::sort(folders);
  return folders;
}

fs::path ToolchainPythonFolder() { return InstallationPrefix() / "share/hexforge/python"; }

fs::path DefaultDataFolder() { return HomeFolder() / "data"; }

fs::path DefaultKitsFolder() { return HomeFolder() / "kits"; }

std::string HostName() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "localhost";
}

const std::string& MachineId() {
  static const auto& id = *new std::string([] {
    const absl::StatusOr<std::string> boot = ReadFile("/proc/sys/kernel/random/boot_id");
    return boot.ok() && !boot->empty() ? Sha256Hex(*boot) : "";
  }());
  return id;
}

}  // namespace hexforge
