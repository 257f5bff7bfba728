// A way to reach devices. Each has a folder below this one, and a place in transport.cc.
#pragma once

#include <memory>
#include <variant>

#include "common/qnn/socs/catalogue.h"
#include "device_farm/device/device.h"
#include "hexforge/v1/device.pb.h"

namespace hexforge {

// A device that a transport sees.
struct Listing {
  bool operator==(const Listing&) const = default;

  std::string serial;
  // Why it cannot be used, and the cure. Empty if it can.
  std::string obstacle;
  // Reconnecting may clear the obstacle.
  bool offline = false;
  // When this changes, as it should each time that the device is attached, the device is asked again what it is.
  std::string attachment;
};

// What a device says that it is. The text is printable, and empty where it does not say.
struct Identity {
  // As its maker spells it.
  std::string soc;
  std::string abi;
  std::string product;
  std::string os_build;
  // Android does not, and Qualcomm's x86 emulator needs it.
  bool has_glibc = false;
  // Whatever lets the transport tell that another device has taken its serial.
  std::string stamp;
  // 0 if it is not known.
  int64_t memory_bytes = 0;
};

// kConnect is for a device that is not listed, and may be another transport's.
enum class Cure { kConnect, kReconnect, kReboot };

// A switch, a text such as a SIZE, which holds its default, or a text that may be repeated.
struct TransportFlag {
  const char* name;
  std::variant<bool*, std::string*, std::vector<std::string>*> value;
  const char* help;
  const char* type = "";
};

struct FarmHost {
  std::filesystem::path toolchain;
  // Without links.
  std::filesystem::path work_folder;
  // Files that no runner may read. Some may be empty.
  std::vector<std::filesystem::path> secrets;
};

// Thread-safe once it has started.
class Transport {
 public:
  virtual ~Transport() = default;

  // Its flags include `--no-NAME`, which sets `left_out`, unless it is wanted only when they name a device.
  virtual std::string Name() const = 0;
  virtual std::vector<TransportFlag> Flags() = 0;
  // INVALID_ARGUMENT names a flag that is wrong.
  virtual absl::Status ReadFlags() = 0;
  virtual bool IsWanted() const { return true; }
  // Comes before the farm starts any process. `doctor` does without it.
  virtual absl::Status Start(const FarmHost&) { return absl::OkStatus(); }

  // NOT_FOUND says that a program that it needs is not installed.
  virtual absl::StatusOr<std::vector<Listing>> List(std::stop_token stop) = 0;
  // These two change nothing on the device.
  virtual absl::StatusOr<Identity> Identify(const std::string& serial, std::stop_token stop) = 0;
  virtual std::unique_ptr<Device> Open(const std::string& serial, const Identity& identity) = 0;
  // The next listing shows whether it worked.
  virtual void Recover(const std::string& /*serial*/, Cure, std::stop_token) {}

  // Its device is a process of this host: it serves every SoC, can run the toolchain's Python, and needs no `doctor`.
  virtual bool IsBuiltIn() const { return false; }
  // For each device. The server allows more than one only to the built-in emulator.
  virtual int StepsAtOnce() const { return 1; }
  // What `doctor` advises if it lists no device.
  virtual std::string HowToAttach() const { return ""; }

  bool left_out = false;
};

using Transports = std::vector<std::unique_ptr<Transport>>;
Transports MakeTransports();

absl::StatusOr<int64_t> ParseSizeFlag(absl::string_view flag, absl::string_view text);

// The settings' SoC, or else the device's own. An error has the cure.
absl::StatusOr<v1::Soc> FindSocOf(const Identity& identity, const v1::DeviceSettings& settings,
                                  const SocCatalogue& socs);

std::string HowToEnroll(const std::string& serial);

}  // namespace hexforge
