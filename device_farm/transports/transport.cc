#include "device_farm/transports/transport.h"

#include "absl/strings/str_cat.h"
#include "common/os/status.h"
#include "common/qnn/kits/recipe.h"
#include "common/text/shell.h"
#include "common/text/units.h"

namespace hexforge {

std::unique_ptr<Transport> MakeEmulatorTransport(), MakeAdbTransport(), MakeSshTransport();

Transports MakeTransports() {
  Transports all;
  for (const auto make : {MakeEmulatorTransport, MakeAdbTransport, MakeSshTransport}) all.push_back(make());
  return all;
}

absl::StatusOr<int64_t> ParseSizeFlag(absl::string_view flag, absl::string_view text) {
  HF_ASSIGN_OR_RETURN(const int64_t bytes, Annotate(ParseBytes(text), flag));
  if (bytes >= 1 << 20) return bytes;
  return absl::InvalidArgumentError(
      absl::StrCat(flag, ": ", FormatBytes(bytes), " is too little; write a size such as 8G"));
}

absl::StatusOr<v1::Soc> FindSocOf(const Identity& identity, const v1::DeviceSettings& settings,
                                  const SocCatalogue& socs) {
  constexpr char kCure[] = "name it with `hexforge device set SERIAL --soc SOC`";
  const std::string& name = settings.soc().empty() ? identity.soc : settings.soc();
  if (name.empty() && identity.abi == kBoardAbi) {
    return absl::NotFoundError(absl::StrCat("unknown SoC: it has no /sys/devices/soc0/machine: ", kCure));
  }
  if (name.empty()) {
    return absl::NotFoundError(
        absl::StrCat("unknown SoC: it has no ro.soc.model, which came with Android 12: ", kCure));
  }
  if (absl::StatusOr<v1::Soc> soc = socs.Find(name); soc.ok()) return soc;
  return absl::NotFoundError(absl::StrCat("unknown SoC '", name, "': if it is a Snapdragon with an NPU, ", kCure,
                                          ", or add it with --soc-file"));
}

std::string HowToEnroll(const std::string& serial) {
  return absl::StrCat("not enrolled: `hexforge device enroll ", ShellWord(serial), "` lets the farm use it");
}

}  // namespace hexforge
