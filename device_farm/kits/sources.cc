#include "device_farm/kits/sources.h"

#include <fcntl.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/os/installation.h"
#include "common/os/status.h"
#include "common/qnn/kits/shelf.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

constexpr char kPackageFolder[] = "jni/arm64-v8a/";
constexpr uint64_t kMaxPackageBytes = uint64_t{4} << 30;

}  // namespace

absl::Status CopyIntoKit(const fs::path& from, const fs::path& to) {
  std::error_code error;
  fs::copy_file(from, to, error);
  if (!error) fs::permissions(to, static_cast<fs::perms>(0755), error);
  return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot copy ", from.string()));
}

absl::Status Sources::OpenPackage() {
  if (!IsFilledFile(order_.qnn) || !order_.libraries.empty()) return absl::OkStatus();
  HF_ASSIGN_OR_RETURN(MappedFile file, MappedFile::Open(order_.qnn));
  absl::StatusOr<ZipArchive> archive = ZipArchive::Open(file.bytes(), kMaxPackageBytes);
  if (!archive.ok()) {
    return absl::InvalidArgumentError(absl::StrCat("--qnn: ", order_.qnn.string(), " is neither a folder nor a whole",
                                                   " .aar: ", archive.status().message()));
  }
  package_file_.emplace(std::move(file));
  package_.emplace(*std::move(archive));
  return absl::OkStatus();
}

std::string Sources::Lack(const Ingredient& file) const {
  if (InPackage(file) != nullptr || IsFilledFile(PathOf(file))) return "";
  std::string why = "there is no " + PathOf(file).string();
  if (IsFrom(file, "{qnn}") && package_) {
    why = "the .aar lacks it; give --qnn a QAIRT SDK folder";
  } else if (PathOf(file).empty()) {
    why = IsFrom(file, "{qnn}")          ? "give --qnn, a QAIRT SDK folder or the qnn-runtime .aar"
          : IsFrom(file, "{executorch}") ? "give --prebuilt DIR, or --executorch DIR and --ndk DIR to build it"
          : IsFrom(file, "{libraries}")  ? "`hexforge kit` downloads it"
                                         : "give --hexagon-tools DIR";
  }
  return absl::StrCat(file.name, ": ", why);
}

absl::Status Sources::Place(const Ingredient& file, const fs::path& folder) const {
  const ZipEntry* entry = InPackage(file);
  if (entry == nullptr) return CopyIntoKit(PathOf(file), folder / file.name);
  HF_ASSIGN_OR_RETURN(const Fd target, OpenFile(folder / file.name, O_WRONLY | O_CREAT | O_EXCL, 0755));
  absl::Status written;
  const absl::Status read = entry->Stream([&](absl::string_view piece) { written.Update(WriteAll(target, piece)); });
  if (read.ok()) return written;
  return absl::InvalidArgumentError(absl::StrCat("--qnn: ", file.name, " is damaged: ", read.message()));
}

std::string Sources::ExecutorchVersion() const {
  const fs::path& checkout = order_.prebuilt.empty() ? order_.executorch : order_.prebuilt;
  return checkout.empty() ? "" : ReadFile(checkout / "version.txt", 100).value_or("");
}

bool Sources::IsFrom(const Ingredient& file, absl::string_view root) { return absl::StartsWith(file.source, root); }

// The package has one flat folder, whose libQnnSystem.so is Android's and not the one that direct mode needs.
const ZipEntry* Sources::InPackage(const Ingredient& file) const {
  if (!package_ || order_.direct || !IsFrom(file, "{qnn}")) return nullptr;
  return package_->Find(kPackageFolder + file.name);
}

fs::path Sources::PathOf(const Ingredient& file) const {
  const std::string below = absl::StrReplaceAll(file.source.substr(file.source.find('/') + 1),
                                                {{"{lpai}", absl::StrCat(soc_.lpai_version())}});
  const fs::path old = !old_kit_.empty() && IsFilledFile(old_kit_ / file.name) ? old_kit_ / file.name : fs::path();
  const auto in = [&](const fs::path& root, const std::string& path) { return root.empty() ? old : root / path; };
  if (IsFrom(file, "{libexec}")) return InstallationPrefix() / "libexec/hexforge" / below;
  if (IsFrom(file, "{libraries}")) return in(order_.libraries, file.name);
  if (IsFrom(file, "{hexagon_tools}")) return in(order_.hexagon_tools, below);
  if (IsFrom(file, "{qnn}")) {
    return !order_.libraries.empty() ? order_.libraries / file.name : package_ ? fs::path() : in(order_.qnn, below);
  }
  if (order_.prebuilt.empty()) return in(order_.executorch, below);
  return order_.prebuilt / (IsFilledFile(order_.prebuilt / below) ? below : file.name);
}

}  // namespace hexforge
