// Where the parts of this installation are, seen from the running program.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace hexforge {

const char* Version();

// The folder above `bin`. It has `bin`, `libexec/hexforge` and `share/hexforge`.
std::filesystem::path InstallationPrefix();

// $HEXFORGE_HOME, which is ~/.local/share/hexforge by default. Absolute.
std::filesystem::path HomeFolder();

// Where `hexforge setup` puts the toolchain.
std::filesystem::path HomeToolchainFolder();

// $HEXFORGE_TOOLCHAIN_DIR; else, in a build folder, the toolchain that it was built with; else HomeToolchainFolder().
std::filesystem::path DefaultToolchainFolder();

// Those that `hexforge setup --qnn` has added beside HomeToolchainFolder(), by name.
std::vector<std::filesystem::path> AddedToolchainFolders();

// The folder that holds the Python package `hexforge_toolchain`.
std::filesystem::path ToolchainPythonFolder();

// Where `hexforge up` keeps its data: `data` in HomeFolder().
std::filesystem::path DefaultDataFolder();

// Where `hexforge kit` puts kits, and a farm looks for them: `kits` in HomeFolder().
std::filesystem::path DefaultKitsFolder();

std::string HostName();

// The same for all processes under one running kernel, and not known elsewhere. Empty if it cannot be read.
const std::string& MachineId();

}  // namespace hexforge
