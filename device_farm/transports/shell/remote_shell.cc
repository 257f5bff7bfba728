#include "device_farm/transports/shell/remote_shell.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/os/status.h"
#include "common/text/printable.h"

namespace hexforge {

// adb prints some of its errors on stdout.
std::string Complaint(const CommandResult& result) {
  const absl::string_view text = absl::StripAsciiWhitespace(result.err.empty() ? result.out : result.err);
  return Printable(text.substr(text.rfind('\n') + 1), 400);
}

absl::StatusOr<CommandResult> RemoteShell::Shell(absl::string_view script, absl::Duration timeout, std::stop_token stop,
                                                 const Device::Log& on_output) const {
  // The program's own exit status does not tell a lost device from a script that ended, so the script says that it did.
  constexpr absl::string_view kEnd = "exit status ";
  const Command command = ShellCommand(absl::StrCat("(\n", script, "\n)\necho \"", kEnd, "$?\" >&2"));
  HF_ASSIGN_OR_RETURN(CommandResult result, RunCommand(command, timeout, stop, on_output));
  const size_t end = absl::string_view(result.err).rfind(kEnd);
  if (end == std::string::npos || !absl::SimpleAtoi(result.err.substr(end + kEnd.size()), &result.exit_status)) {
    result.out.clear();
    return absl::UnavailableError(
        absl::StrCat(command.argv[0], " lost the device", result.err.empty() ? "" : ": ", Complaint(result)));
  }
  result.err.resize(end);
  return result;
}

absl::StatusOr<std::string> RemoteShell::Query(absl::string_view script, std::stop_token stop,
                                               absl::Duration timeout) const {
  HF_ASSIGN_OR_RETURN(CommandResult result, Shell(absl::StrCat("set -e\n", script), timeout, stop));
  if (result.exit_status == 0) return std::move(result.out);
  return absl::FailedPreconditionError(absl::StrCat("a command failed on the device: ", Complaint(result)));
}

absl::Status RemoteShell::Copy(Direction direction, const std::vector<std::string>& files, int64_t bytes,
                               const std::string& folder, std::stop_token stop) const {
  constexpr size_t kFilesPerCommand = 256;
  constexpr int64_t kSlowestBytesPerSecond = 512 << 10;
  const absl::Duration timeout = absl::Minutes(1) + absl::Seconds(bytes / kSlowestBytesPerSecond);
  for (size_t first = 0; first < files.size(); first += kFilesPerCommand) {
    const auto last = files.begin() + std::min(files.size(), first + kFilesPerCommand);
    const Command command = CopyCommand(direction, {files.begin() + first, last}, folder + "/");
    HF_ASSIGN_OR_RETURN(const CommandResult result, RunCommand(command, timeout, stop));
    if (result.exit_status == 0) continue;
    const std::string printed = result.out + result.err;
    const size_t error = printed.find("error: ");
    return absl::UnavailableError(absl::StrCat(
        command.argv[0], direction == Direction::kPush ? " push" : " pull",
        " failed: ", error != std::string::npos ? Printable(printed.substr(error), 400) : Complaint(result)));
  }
  return absl::OkStatus();
}

}  // namespace hexforge
