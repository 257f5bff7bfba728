#include "device_farm/transports/adb/adb.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/os/environment.h"
#include "common/os/log.h"
#include "common/os/status.h"
#include "common/text/printable.h"

namespace hexforge {
namespace {

Command AdbCommand(std::vector<std::string> arguments) {
  Command command{.argv = std::move(arguments)};
  command.argv.insert(command.argv.begin(), "adb");
  // Any adb command starts a server if there is none, which would otherwise probe the network and the local ports.
  for (const char* discovery : {"ADB_MDNS", "ADB_EMU"}) command.environment[discovery] = Variable(discovery, "0");
  return command;
}

// adb prints some of its errors on stdout.
std::string Complaint(const CommandResult& result) {
  const absl::string_view text = absl::StripAsciiWhitespace(result.err.empty() ? result.out : result.err);
  return Printable(text.substr(text.rfind('\n') + 1), 400);
}

// "host:port". A USB serial may have a colon too, but seldom a port after it.
bool IsNetworkAddress(absl::string_view serial) {
  const size_t colon = serial.rfind(':');
  int port = 0;
  return colon != absl::string_view::npos && !absl::StartsWith(serial, "-") &&
         absl::SimpleAtoi(serial.substr(colon + 1), &port) && port > 0 && port < 65536;
}

void TryAdb(std::vector<std::string> arguments, std::stop_token stop) {
  RunCommand(AdbCommand(std::move(arguments)), absl::Seconds(15), stop).IgnoreError();
}

std::string Obstacle(absl::string_view state) {
  if (state == "device") return "";
  if (state == "offline") return "offline: plug it in again, or run `adb reconnect offline`";
  if (state == "unauthorized") return "unauthorized: unlock it, and allow USB debugging from this computer";
  if (state == "no") {
    return "no permissions: add this user to the group plugdev, install Android's udev rules, and plug it in again";
  }
  if (state == "connecting" || state == "authorizing") return absl::StrCat(state, ": wait, or plug it in again");
  return absl::StrCat("in ", Printable(state, 40), " mode: start Android on it");
}

}  // namespace

std::vector<Listing> ParseAdbListings(absl::string_view text) {
  std::vector<Listing> listings;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    if (absl::StartsWith(line, "List of devices") || absl::StartsWith(line, "* ") || absl::StartsWith(line, "adb ")) {
      continue;
    }
    constexpr absl::string_view kNoSerial = "(no serial number)";
    const bool has_serial = !absl::ConsumePrefix(&line, kNoSerial);
    std::vector<absl::string_view> words = absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    if (!has_serial) words.insert(words.begin(), kNoSerial);
    if (words.size() < 2) continue;
    const bool has_id = absl::ConsumePrefix(&words.back(), "transport_id:");
    listings.push_back(
        {std::string(words[0]), Obstacle(words[1]), words[1] == "offline", std::string(has_id ? words.back() : "")});
  }
  return listings;
}

absl::StatusOr<std::vector<Listing>> ListAdbDevices(std::stop_token stop) {
  const absl::StatusOr<CommandResult> result = RunCommand(AdbCommand({"devices", "-l"}), absl::Seconds(30), stop);
  if (!result.ok())
    return absl::IsNotFound(result.status()) ? absl::NotFoundError("adb is not installed") : result.status();
  if (result->exit_status != 0) return absl::UnavailableError(absl::StrCat("adb devices: ", Complaint(*result)));
  return ParseAdbListings(result->out);
}

absl::StatusOr<CommandResult> Adb::Shell(absl::string_view script, absl::Duration timeout, std::stop_token stop,
                                         const Device::Log& on_output) const {
  // adb's own exit status does not tell a lost device from a script that ended, so the script says that it did.
  constexpr absl::string_view kEnd = "exit status ";
  const std::string marked = absl::StrCat("(\n", script, "\n)\necho \"", kEnd, "$?\" >&2");
  HF_ASSIGN_OR_RETURN(CommandResult result,
                      RunCommand(AdbCommand({"-s", serial_, "shell", "-T", marked}), timeout, stop, on_output));
  const size_t end = absl::string_view(result.err).rfind(kEnd);
  if (end == std::string::npos || !absl::SimpleAtoi(result.err.substr(end + kEnd.size()), &result.exit_status)) {
    result.out.clear();
    return absl::UnavailableError(
        absl::StrCat("adb lost the device", result.err.empty() ? "" : ": ", Complaint(result)));
  }
  result.err.resize(end);
  return result;
}

absl::StatusOr<std::string> Adb::Query(absl::string_view script, std::stop_token stop, absl::Duration timeout) const {
  HF_ASSIGN_OR_RETURN(CommandResult result, Shell(absl::StrCat("set -e\n", script), timeout, stop));
  if (result.exit_status == 0) return std::move(result.out);
  return absl::FailedPreconditionError(absl::StrCat("a command failed on the device: ", Complaint(result)));
}

void Adb::Recover(Cure cure, std::stop_token stop) const {
  const bool on_network = IsNetworkAddress(serial_);
  if (cure == Cure::kReboot) {
    LogWarning("rebooting ", Printable(serial_), " after repeated faults");
    return Shell("reboot", absl::Seconds(30), stop).IgnoreError();
  }
  if (cure == Cure::kReconnect) {
    LogInfo("reconnecting ", Printable(serial_));
    if (!on_network) return TryAdb({"-s", serial_, "reconnect"}, stop);
    TryAdb({"disconnect", serial_}, stop);
  }
  // adb's server forgets a network address when it restarts.
  if (on_network) TryAdb({"connect", serial_}, stop);
}

absl::Status Adb::Copy(const std::string& verb, const std::vector<std::string>& files, int64_t bytes,
                       const std::string& folder, std::stop_token stop) const {
  constexpr size_t kFilesPerCommand = 256;
  constexpr int64_t kSlowestBytesPerSecond = 512 << 10;
  const absl::Duration timeout = absl::Minutes(1) + absl::Seconds(bytes / kSlowestBytesPerSecond);
  for (size_t first = 0; first < files.size(); first += kFilesPerCommand) {
    std::vector<std::string> arguments = {"-s", serial_, verb};
    arguments.insert(arguments.end(), files.begin() + first,
                     files.begin() + std::min(files.size(), first + kFilesPerCommand));
    arguments.push_back(folder + "/");
    HF_ASSIGN_OR_RETURN(const CommandResult result, RunCommand(AdbCommand(std::move(arguments)), timeout, stop));
    if (result.exit_status != 0) {
      const std::string printed = result.out + result.err;
      const size_t error = std::min(printed.find("error: "), printed.size());
      return absl::UnavailableError(absl::StrCat(
          "adb ", verb,
          " failed: ", error < printed.size() ? Printable(printed.substr(error), 400) : Complaint(result)));
    }
  }
  return absl::OkStatus();
}

}  // namespace hexforge
