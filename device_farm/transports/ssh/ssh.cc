#include "device_farm/transports/ssh/ssh.h"

#include <re2/re2.h>

#include "absl/strings/str_cat.h"
#include "common/text/shell.h"

namespace hexforge {

std::optional<Board> Board::Parse(const std::string& text) {
  static const LazyRE2 kForm = {R"(((?:\w[\w.-]*@)?\w[\w.-]*)(?::(\d{1,5}))?)"};
  Board board;
  return RE2::FullMatch(text, *kForm, &board.destination, &board.port) ? std::optional(board) : std::nullopt;
}

Ssh::Ssh(const Board& board, const std::filesystem::path& config, std::filesystem::path socket)
    : destination_(board.destination), socket_(std::move(socket)) {
  if (!config.empty()) options_ = {"-F", config};
  if (!board.port.empty()) options_.push_back("-oPort=" + board.port);
  options_.insert(options_.end(), {"-oBatchMode=yes", "-oConnectTimeout=8", "-oServerAliveInterval=5",
                                   "-oLogLevel=ERROR", "-oRemoteCommand=none"});
  // The board runs users' binaries, which must get nothing of this host's.
  options_.insert(options_.end(), {"-oForwardAgent=no", "-oForwardX11=no", "-oClearAllForwardings=yes"});
  options_.insert(options_.end(), {"-oControlMaster=no", "-oControlPersist=no", "-oControlPath=" + socket_.string()});
}

absl::StatusOr<Subprocess> Ssh::KeepConnected() const {
  RemoveTree(socket_);
  Command command = With("ssh", {"-N", destination_});
  // The first value of an option counts. The calls say what goes wrong.
  command.argv.insert(command.argv.begin() + 1, {"-oControlMaster=yes", "-oLogLevel=QUIET"});
  return Subprocess::Start(command);
}

Command Ssh::ShellCommand(const std::string& script) const {
  return With("ssh", {"-T", destination_, "exec sh -c " + ShellQuote(script)});
}

Command Ssh::CopyCommand(Direction direction, std::vector<std::string> files, const std::string& folder) const {
  files.push_back(folder);
  for (std::string& path : files) {
    const bool is_remote = (&path == &files.back()) == (direction == Direction::kPush);
    // scp would take a relative path with a colon for a host's.
    path = is_remote ? absl::StrCat(destination_, ":", path) : (std::filesystem::path(".") / path).string();
  }
  return With("scp", files);
}

Command Ssh::With(const char* program, const std::vector<std::string>& arguments) const {
  Command command{.argv = {program}};
  command.argv.insert(command.argv.end(), options_.begin(), options_.end());
  command.argv.insert(command.argv.end(), arguments.begin(), arguments.end());
  return command;
}

}  // namespace hexforge
