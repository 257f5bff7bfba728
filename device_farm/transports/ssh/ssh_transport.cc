// The Linux boards that the farm's flags name.

#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "common/os/log.h"
#include "common/os/status.h"
#include "common/qnn/kits/recipe.h"
#include "common/text/printable.h"
#include "device_farm/transports/shell/shell_device.h"
#include "device_farm/transports/ssh/ssh.h"

namespace hexforge {
namespace {

// From lines of "NAME=VALUE". A login may print others.
std::map<std::string, std::string> Fields(absl::string_view printed) {
  std::map<std::string, std::string> fields;
  for (const absl::string_view line : absl::StrSplit(printed, '\n')) {
    fields.insert(absl::StrSplit(line, absl::MaxSplits('=', 1)));
  }
  return fields;
}

v1::DeviceReadings ParseThermalZones(absl::string_view printed) {
  constexpr size_t kMostSensors = 200;
  v1::DeviceReadings readings;
  for (const auto& [zone, text] : Fields(printed)) {
    int thousandths = 0;
    if (!absl::SimpleAtoi(text, &thousandths) || readings.celsius().size() == kMostSensors) continue;
    (*readings.mutable_celsius())[Printable(zone, 60)] = thousandths / 1e3;
  }
  return readings;
}

constexpr DeviceSystem kLinux{
    .disk = R"sh("${HOME:?}")sh",
    .folder = ".cache/hexforge",
    .folder_for_copies = ".cache/hexforge",
    .copies_replace = false,
    .stamp = R"sh("$(cat /sys/devices/soc0/machine 2>/dev/null || true) $(uname -rv)")sh",
    .log_script = "",
    .sensors_script = R"sh(for zone in /sys/class/thermal/thermal_zone*; do
  if read -r name <$zone/type && read -r value <$zone/temp; then echo "$name=$value"; fi
done 2>/dev/null)sh",
    .parse_sensors = ParseThermalZones,
    .rpc_libraries = "/usr/lib/libcdsprpc.so /usr/lib/aarch64-linux-gnu/libcdsprpc.so /usr/lib64/libcdsprpc.so"};

class SshTransport : public Transport {
 public:
  std::string Name() const override { return "ssh"; }
  bool IsWanted() const override { return !boards_.empty(); }

  std::vector<TransportFlag> Flags() override {
    return {{"--board", &typed_, "A Linux board to reach over ssh; may be repeated", "[USER@]HOST[:PORT]"},
            {"--ssh-config", &config_, "ssh's settings for the boards (default: the user's)", "FILE"},
            {"--board-disk", &disk_, "The most to keep on each board", "SIZE"}};
  }

  absl::Status ReadFlags() override {
    HF_ASSIGN_OR_RETURN(disk_bytes_, ParseSizeFlag("--board-disk", disk_));
    if (!config_.empty()) HF_RETURN_IF_ERROR(AsWrongFlag(ReadFile(config_).status()));
    if (typed_.empty()) return absl::OkStatus();
    // Not in the work folder: a socket's path must be short.
    HF_ASSIGN_OR_RETURN(TempFolder sockets, TempFolder::Create("/tmp"));
    sockets_.emplace(std::move(sockets));
    for (const std::string& text : typed_) {
      const std::string serial(absl::StripAsciiWhitespace(text));
      const std::optional<Board> board = Board::Parse(serial);
      if (!board) {
        return absl::InvalidArgumentError(
            absl::StrCat("--board: '", Printable(text, 200), "' is not [USER@]HOST[:PORT]"));
      }
      boards_.emplace(serial, *board);
    }
    return absl::OkStatus();
  }

  // Whether each answers shows when it is asked what it is.
  absl::StatusOr<std::vector<Listing>> List(std::stop_token) override {
    std::vector<Listing> listings;
    const absl::MutexLock lock(&mutex_);
    for (const auto& [serial, board] : boards_) {
      listings.push_back({serial});
      Link& link = links_[serial];
      if ((link.process && !link.process->Wait(absl::ZeroDuration())) || absl::Now() < link.next_try) continue;
      link.next_try = absl::Now() + absl::Seconds(10);
      link.process.reset();
      if (auto process = Connect(serial)->KeepConnected(); process.ok()) link.process.emplace(*std::move(process));
    }
    return listings;
  }

  absl::StatusOr<Identity> Identify(const std::string& serial, std::stop_token stop) override {
    const std::string script = absl::StrCat("echo stamp=", kLinux.stamp, R"sh(
echo "soc=$(cat /sys/devices/soc0/machine 2>/dev/null)"
echo "machine=$(uname -m)"
echo "product=$(cat /proc/device-tree/model 2>/dev/null | tr -d '\000')"
echo "os=$(sed -n 's/^PRETTY_NAME=//p' /etc/os-release 2>/dev/null | tr -d '"'), Linux $(uname -r)"
read -r name kib rest </proc/meminfo || true
echo "memory=$kib")sh");
    const absl::StatusOr<std::string> answer = Connect(serial)->Query(script, stop, absl::Seconds(20));
    if (!answer.ok()) return WithCure(answer.status());
    std::map<std::string, std::string> fields = Fields(*answer);
    const auto field = [&](const char* name) { return Printable(absl::StripAsciiWhitespace(fields[name]), 200); };
    uint32_t kib = 0;
    if (!absl::SimpleAtoi(fields["memory"], &kib)) kib = 0;
    return Identity{.soc = field("soc"),
                    .abi = field("machine") == "aarch64" ? kBoardAbi : field("machine"),
                    .product = field("product"),
                    .os_build = field("os"),
                    .has_glibc = true,
                    .stamp = fields["stamp"],
                    .memory_bytes = int64_t{kib} << 10};
  }

  std::unique_ptr<Device> Open(const std::string& serial, const Identity& identity) override {
    return MakeShellDevice(Connect(serial), kLinux, identity, disk_bytes_);
  }

  void Recover(const std::string& serial, Cure cure, std::stop_token stop) override {
    if (!boards_.contains(serial) || cure == Cure::kConnect) return;
    if (cure == Cure::kReboot) {
      LogWarning("rebooting ", serial, " after repeated faults");
      Connect(serial)->Shell("reboot || sudo -n reboot", absl::Seconds(30), stop).IgnoreError();
    }
    const absl::MutexLock lock(&mutex_);
    links_.erase(serial);
  }

 private:
  struct Link {
    std::optional<Subprocess> process;
    absl::Time next_try = absl::InfinitePast();
  };

  static absl::Status AsWrongFlag(const absl::Status& status) {
    return status.ok() ? status : absl::InvalidArgumentError(absl::StrCat("--ssh-config: ", status.message()));
  }

  static absl::Status WithCure(const absl::Status& trouble) {
    const auto with = [&](const char* cure) {
      return absl::Status(trouble.code(), absl::StrCat(trouble.message(), " ", cure));
    };
    if (absl::StrContains(trouble.message(), "Host key"))
      return with("Connect once with ssh, to check and keep its key");
    if (absl::StrContains(trouble.message(), "Permission denied")) return with("Give it your key with ssh-copy-id");
    return trouble;
  }

  std::unique_ptr<Ssh> Connect(const std::string& serial) const {
    return std::make_unique<Ssh>(boards_.at(serial), config_, sockets_->path() / Sha256Hex(serial).substr(0, 16));
  }

  std::vector<std::string> typed_;
  std::string config_;
  std::string disk_ = "8G";
  int64_t disk_bytes_ = 0;
  std::optional<TempFolder> sockets_;
  // By serial.
  std::map<std::string, Board> boards_;
  absl::Mutex mutex_;
  std::map<std::string, Link> links_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<Transport> MakeSshTransport() { return std::make_unique<SshTransport>(); }

}  // namespace hexforge
