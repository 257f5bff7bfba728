#include "client/cli/app/apk.h"

#include <list>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "client/cli/app/runtimes.h"
#include "common/os/file.h"
#include "common/os/status.h"
#include "common/qnn/binaries/binary.h"
#include "common/qnn/binaries/qnn_payload.h"
#include "common/qnn/binaries/runtime.h"
#include "common/qnn/models/zip_archive.h"
#include "common/text/printable.h"
#include "re2/re2.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

// Android installs no larger app.
constexpr uint64_t kMaxAppBytes = uint64_t{8} << 30;
constexpr uint64_t kMaxManifestBytes = 16 << 20;
constexpr uint64_t kMagicBytes = 4096;
constexpr char kManifest[] = "AndroidManifest.xml";

std::string FileName(absl::string_view path) { return Printable(path.substr(path.rfind('/') + 1), 200); }

absl::Status ReadLibrary(const ZipEntry& entry, bool is_asset, App& app) {
  static const LazyRE2 kBuild = {R"(v(\d{1,3}\.\d{1,3}\.\d{1,3}\.\d{12}))", RE2::Latin1};
  static const LazyRE2 kSymbolVersion = {R"(\x00VERS_(\d{1,3}\.\d{1,3}\.\d{1,3})\x00)", RE2::Latin1};
  const std::string name = FileName(entry.name);
  if (is_asset) app.asset_skels.insert(name);
  if (is_asset && app.libraries.contains(name)) return absl::OkStatus();
  HF_ASSIGN_OR_RETURN(const std::string bytes, entry.Head(entry.size));
  AppLibrary& library = app.libraries[name] = {.is_compressed = entry.deflated, .is_asset = is_asset};
  if (name.starts_with("libQnn")) {
    RE2::PartialMatch(bytes, *kBuild, &library.qnn_build);
    return absl::OkStatus();
  }
  if (name == "libonnxruntime.so") RE2::PartialMatch(bytes, *kSymbolVersion, &app.onnx_runtime_version);
  const bool is_another_runtimes = name.starts_with("libonnxruntime") || name.starts_with("libLiteRt");
  for (const Runtime* each : Runtimes()) {
    const AppRuntime& runtime = *AppRuntimeOf(each->id);
    const bool may_hold_it = *runtime.core_library == '\0' ? !is_another_runtimes : name == runtime.core_library;
    if (name == runtime.qnn_library || (may_hold_it && *runtime.mark != '\0' && absl::StrContains(bytes, runtime.mark)))
      app.runtimes.insert(each->id);
  }
  return absl::OkStatus();
}

class BinaryReader {
 public:
  BinaryReader(const std::vector<ZipArchive>& archives, App& app) : archives_(archives), app_(app) {}

  absl::Status Read(const ZipEntry& entry) {
    HF_ASSIGN_OR_RETURN(const std::string start, entry.Head(kMagicBytes));
    const bool is_pte = absl::EndsWith(entry.name, ".pte") || RuntimeOf(v1::BINARY_FORMAT_PTE).recognizes(start);
    const bool is_bare = IsQnnFile(start) && (absl::EndsWith(entry.name, ".dlc") || !ZipArchive::HasMagic(start));
    if (!is_pte && !is_bare && !absl::EndsWith(entry.name, ".onnx") &&
        !RuntimeOf(v1::BINARY_FORMAT_LITERT).recognizes(start)) {
      return absl::OkStatus();
    }
    HF_ASSIGN_OR_RETURN(const std::string bytes, entry.Head(entry.size));
    std::list<std::string> neighbours;
    const absl::StatusOr<v1::BinaryInfo> binary =
        InspectBinary(bytes, [&](absl::string_view name) { return Neighbour(entry.name, name, neighbours); });
    const std::string path = Printable(entry.name, 300);
    if (binary.ok() && absl::c_any_of(binary->payloads(),
                                      [](const v1::Payload& each) { return each.kind() != v1::PAYLOAD_KIND_OTHER; })) {
      app_.binaries[path] = *binary;
    }
    // An app may well have models that are not compiled.
    if (!binary.ok() && (is_pte || absl::StrContains(bytes, "EPContext") || absl::StrContains(bytes, "DISPATCH_OP"))) {
      app_.damaged[path] = std::string(binary.status().message());
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<absl::string_view> Neighbour(absl::string_view model, absl::string_view name,
                                              std::list<std::string>& kept) const {
    for (const ZipArchive& archive : archives_) {
      const ZipEntry* entry = archive.Find(absl::StrCat(model.substr(0, model.rfind('/') + 1), name));
      if (entry == nullptr) continue;
      HF_ASSIGN_OR_RETURN(kept.emplace_back(), entry->Head(entry->size));
      return kept.back();
    }
    return absl::NotFoundError(name);
  }

  const std::vector<ZipArchive>& archives_;
  App& app_;
};

absl::StatusOr<AndroidManifest> ReadManifest(const ZipArchive& archive) {
  const ZipEntry* entry = archive.Find(kManifest);
  if (entry == nullptr) {
    return absl::InvalidArgumentError(
        archive.Find("BundleConfig.pb") != nullptr
            ? "it is an app bundle: make its APKs with `bundletool build-apks`, and give those"
            : "it is no APK: it has no AndroidManifest.xml");
  }
  HF_ASSIGN_OR_RETURN(const std::string bytes, entry->Head(kMaxManifestBytes));
  return AndroidManifest::Read(bytes);
}

absl::Status ReadFiles(const ZipArchive& archive, BinaryReader binaries, App& app) {
  for (const ZipEntry& entry : archive.entries()) {
    const bool is_asset = absl::StartsWith(entry.name, "assets/") || absl::StartsWith(entry.name, "res/");
    if ((absl::StartsWith(entry.name, "lib/arm64-v8a/") && absl::EndsWith(entry.name, ".so")) ||
        (is_asset && absl::EndsWith(entry.name, "Skel.so"))) {
      HF_RETURN_IF_ERROR(ReadLibrary(entry, is_asset, app));
    } else if (is_asset) {
      HF_RETURN_IF_ERROR(binaries.Read(entry));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<App> App::Read(const std::vector<fs::path>& apks) {
  App app;
  std::list<MappedFile> files;
  std::vector<ZipArchive> archives;
  int bases = 0;
  for (const fs::path& path : apks) {
    HF_ASSIGN_OR_RETURN(MappedFile file, MappedFile::Open(path));
    const absl::string_view bytes = files.emplace_back(std::move(file)).bytes();
    if (!ZipArchive::HasMagic(bytes))
      return absl::InvalidArgumentError(path.string() + " is no APK: it is no zip archive");
    HF_ASSIGN_OR_RETURN(ZipArchive archive, Annotate(ZipArchive::Open(bytes, kMaxAppBytes), path.string()));
    HF_ASSIGN_OR_RETURN(const AndroidManifest manifest, Annotate(ReadManifest(archive), path.string()));
    if (!manifest.is_split) app.manifest = manifest;
    bases += manifest.is_split ? 0 : 1;
    archives.push_back(std::move(archive));
  }
  if (bases != 1) return absl::InvalidArgumentError("give one app: its base APK, and any splits of it");
  for (size_t i = 0; i < apks.size(); ++i) {
    HF_RETURN_IF_ERROR(Annotate(ReadFiles(archives[i], BinaryReader(archives, app), app), apks[i].string()));
  }
  return app;
}

}  // namespace hexforge
