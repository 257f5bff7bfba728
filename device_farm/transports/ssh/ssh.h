// The `ssh` and `scp` programs on PATH, with the user's own keys, known hosts and settings.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "device_farm/transports/shell/remote_shell.h"

namespace hexforge {

struct Board {
  // From "[USER@]HOST[:PORT]", where the host may be a name in ssh's settings.
  static std::optional<Board> Parse(const std::string& text);

  std::string destination;
  std::string port;
};

// It never asks: the board must be a known host, and take a key.
class Ssh : public RemoteShell {
 public:
  // `config` replaces the user's settings, unless it is empty.
  Ssh(const Board& board, const std::filesystem::path& config, std::filesystem::path socket);

  // While that process lives, calls share its connection through the socket. Otherwise each makes its own.
  absl::StatusOr<Subprocess> KeepConnected() const;

 private:
  Command ShellCommand(const std::string& script) const override;
  Command CopyCommand(Direction direction, std::vector<std::string> files, const std::string& folder) const override;
  Command With(const char* program, const std::vector<std::string>& arguments) const;

  std::string destination_;
  std::filesystem::path socket_;
  std::vector<std::string> options_;
};

}  // namespace hexforge
