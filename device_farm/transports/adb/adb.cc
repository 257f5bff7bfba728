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

// "host:port". A USB serial may have a colon too, but seldom a port after it.
bool IsNetworkAddress(absl::string_view serial) {
  const size_t colon = serial.rfind(':');
  int port = 0;
  return colon != absl::string_view::npos && !absl::StartsWith(serial, "-") && !absl::StrContains(serial, '@') &&
         absl::SimpleAtoi(serial.substr(colon + 1), &port) && port > 0 && port < 65536;
}

void TryAdb(std::vector<std::string> arguments, std::stop_token stop) {
  RunCommand(AdbCommand(std::move(arguments)), absl::Seconds(15), stop).IgnoreError();
}

bool IsState(absl::string_view word) {
  constexpr absl::string_view kStates[] = {"device",      "offline",  "unauthorized", "no",   "connecting",
                                           "authorizing", "recovery", "rescue",       "host", "sideload",
                                           "bootloader",  "detached", "unknown"};
  return std::ranges::count(kStates, word) > 0;
}

std::string Obstacle(absl::string_view serial, absl::string_view state) {
  if (state == "device") return "";
  if (state == "offline") {
    constexpr char kPairing[] = ". Wireless debugging needs `adb pair` first, which came with adb 30: see devices.md";
    return absl::StrCat("offline: plug it in again, or run `adb reconnect offline`",
                        IsNetworkAddress(serial) ? kPairing : "");
  }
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
    const size_t start = absl::StartsWith(line, kNoSerial) ? kNoSerial.size() - 1 : 0;
    std::vector<absl::string_view> words =
        absl::StrSplit(line.substr(start), absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    if (words.size() < 2) continue;
    // A serial may have spaces, as in "adb-X (2)._adb-tls-connect._tcp".
    auto state = std::find_if(words.begin() + 1, words.end(), IsState);
    if (state == words.end()) state = words.begin() + 1;
    const std::string serial(absl::StripAsciiWhitespace(line.substr(0, state->data() - line.data())));
    Listing& listing = listings.emplace_back(Listing{serial, Obstacle(serial, *state), *state == "offline"});
    if (absl::ConsumePrefix(&words.back(), "transport_id:")) listing.attachment = std::string(words.back());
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

Command Adb::ShellCommand(const std::string& script) const {
  return AdbCommand({"-s", serial_, "shell", "-T", script});
}

Command Adb::CopyCommand(Direction direction, std::vector<std::string> files, const std::string& folder) const {
  files.insert(files.begin(), {"-s", serial_, direction == Direction::kPush ? "push" : "pull"});
  files.push_back(folder);
  return AdbCommand(std::move(files));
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

}  // namespace hexforge
