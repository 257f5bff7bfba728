// The phones that `adb devices` lists.

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "common/os/status.h"
#include "common/text/printable.h"
#include "device_farm/transports/adb/adb.h"
#include "device_farm/transports/adb/sensors.h"
#include "device_farm/transports/shell/shell_device.h"

namespace hexforge {
namespace {

constexpr DeviceSystem kAndroid{
    .disk = "/data/local/tmp",
    .folder = "hexforge",
    .folder_for_copies = "/data/local/tmp/hexforge",
    .copies_replace = true,
    .stamp = R"sh("$(getprop ro.soc.model) $(getprop ro.build.fingerprint)")sh",
    // The other apps' lines would only mislead.
    .log_script = R"sh(logcat -d -v threadtime -t "$(stat -c %Y "$started").000" 2>/dev/null |
  grep -iE 'qnn|dsprpc|fastrpc|executorch|onnxruntime| F (DEBUG|libc) ' | tail -n 300)sh",
    // A device may lack either service.
    .sensors_script = "for service in battery thermalservice; do dumpsys $service 2>/dev/null || true; done",
    .parse_sensors = ParseSensors,
    .rpc_libraries = "/vendor/lib64/libcdsprpc.so"};

class AdbTransport : public Transport {
 public:
  std::string Name() const override { return "adb"; }

  std::vector<TransportFlag> Flags() override {
    return {{"--no-adb", &left_out, "Do not look for phones"},
            {"--device-disk", &disk_, "The most to keep on each phone", "SIZE"}};
  }

  absl::Status ReadFlags() override {
    HF_ASSIGN_OR_RETURN(disk_bytes_, ParseSizeFlag("--device-disk", disk_));
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Listing>> List(std::stop_token stop) override { return ListAdbDevices(stop); }

  absl::StatusOr<Identity> Identify(const std::string& serial, std::stop_token stop) override {
    constexpr char kScript[] = R"sh(
for name in ro.soc.model ro.product.cpu.abi ro.product.model ro.build.fingerprint init.svc.bootanim; do
  getprop $name
done
if [ -e /lib64/ld-linux-x86-64.so.2 ]; then echo glibc; else echo; fi
read -r name kib rest </proc/meminfo || true
echo "$kib")sh";
    HF_ASSIGN_OR_RETURN(const std::string answer, Adb(serial).Query(kScript, stop, absl::Seconds(10)));
    std::vector<std::string> lines = absl::StrSplit(answer, '\n');
    lines.resize(7);
    const std::string stamp = absl::StrCat(lines[0], " ", lines[3]);
    for (std::string& line : lines) line = Printable(absl::StripAsciiWhitespace(line), 200);
    if (lines[4] == "running") return absl::FailedPreconditionError("Android is starting");
    uint32_t kib = 0;
    if (!absl::SimpleAtoi(lines[6], &kib)) kib = 0;
    return Identity{lines[0], lines[1], lines[2], lines[3], lines[5] == "glibc", stamp, int64_t{kib} << 10};
  }

  std::unique_ptr<Device> Open(const std::string& serial, const Identity& identity) override {
    return MakeShellDevice(std::make_unique<Adb>(serial), kAndroid, identity, disk_bytes_);
  }

  void Recover(const std::string& serial, Cure cure, std::stop_token stop) override { Adb(serial).Recover(cure, stop); }

  std::string HowToAttach() const override {
    return "plug one in and turn on USB debugging, or run `adb connect HOST:PORT`. Wireless debugging needs `adb pair` "
           "first, which came with adb 30";
  }

 private:
  std::string disk_ = "8G";
  int64_t disk_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Transport> MakeAdbTransport() { return std::make_unique<AdbTransport>(); }

}  // namespace hexforge
