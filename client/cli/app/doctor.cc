#include "client/cli/app/doctor.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "client/cli/app/runtimes.h"
#include "common/ids/ids.h"
#include "common/text/version.h"

namespace hexforge {
namespace {

constexpr char kHtp[] = "libQnnHtp.so";
constexpr char kFastRpc[] = "libcdsprpc.so";
// From this one on, Android shows an app only those of the phone's libraries that it asks for.
constexpr int kAndroid12 = 31;
constexpr char kAddQnn[] = "Depend on com.qualcomm.qti:qnn-runtime, and keep arm64-v8a among the abiFilters.";
constexpr char kExtract[] = "Set packaging { jniLibs { useLegacyPackaging = true } } in build.gradle.kts.";

std::string Skel(int htp_version) { return absl::StrCat("libQnnHtpV", htp_version, "Skel.so"); }
std::string Stub(int htp_version) { return absl::StrCat("libQnnHtpV", htp_version, "Stub.so"); }

class Doctor {
 public:
  Doctor(const App& app, const SocCatalogue& catalogue) : app_(app), catalogue_(catalogue) {}

  v1::AppReport Examine(std::vector<v1::Soc> socs) && {
    report_.mutable_binaries()->insert(app_.binaries.begin(), app_.binaries.end());
    if (!app_.onnx_runtime_version.empty()) (*report_.mutable_runtimes())["onnxruntime"] = app_.onnx_runtime_version;
    CheckManifest();
    CheckLibraries();
    if (socs.empty()) socs = SocsOfBinaries();
    for (const v1::Soc& soc : socs) CheckSoc(soc);
    if (Has(kHtp) && socs.empty()) CheckWithoutSoc();
    for (const auto& [path, binary] : app_.binaries) CheckBinary(path, binary);
    for (const auto& [path, why] : app_.damaged) {
      Report(Cause::kNotRunnable, absl::StrCat(path, ": ", why, "."), "Copy it into the app again.");
    }
    if (app_.binaries.empty()) {
      report_.add_notes(
          "It holds no binary for the NPU. Hold those that it downloads against its QNN with `hexforge inspect`.");
    }
    return std::move(report_);
  }

 private:
  bool Has(const std::string& library) const { return app_.libraries.contains(library); }

  void Report(Cause cause, absl::string_view summary, absl::string_view fix) {
    if (std::ranges::count(report_.problems(), summary, &v1::Diagnosis::summary) > 0) return;
    (*report_.add_problems() = MakeDiagnosis(cause, summary, fix)).set_fault(v1::FAULT_INPUT);
  }

  void CheckManifest() {
    const AndroidManifest& manifest = app_.manifest;
    if (!manifest.native_libraries.contains(kFastRpc) && manifest.target_sdk.value_or(kAndroid12) >= kAndroid12) {
      Report(
          Cause::kLibcdsprpcMissing,
          "The manifest does not ask for libcdsprpc.so, so Android hides the way to the DSP.",
          R"(Put <uses-native-library android:name="libcdsprpc.so" android:required="false"/> inside <application>.)");
    }
    if (Has(kFastRpc)) {
      Report(Cause::kLibcdsprpcMissing,
             "The app brings a libcdsprpc.so of its own, which hides the one that fits the phone.", "Leave it out.");
    }
    if (!manifest.extracts_libraries)
      report_.add_notes("A resource decides whether its libraries are unpacked. They must be.");
    if (manifest.extracts_libraries.value_or(true)) return;
    for (const auto& [name, library] : app_.libraries) {
      if (library.is_asset) continue;
      if (library.is_compressed) {
        Report(Cause::kHostLibraryMissing,
               "Its libraries are compressed, but extractNativeLibs is false, so Android refuses to install it.",
               kExtract);
      }
    }
  }

  void CheckLibraries() {
    for (const char* name : {kHtp, "libQnnSystem.so"}) {
      if (!Has(name)) Report(Cause::kHostLibraryMissing, absl::StrCat("It has no lib/arm64-v8a/", name, "."), kAddQnn);
    }
    std::map<std::string, std::vector<std::string>> by_build;
    for (const auto& [name, library] : app_.libraries) {
      if (!library.qnn_build.empty()) by_build[library.qnn_build].push_back(name);
    }
    for (const std::string& name : app_.asset_skels) {
      report_.add_notes(name + " is an asset: the app must copy it to a folder in ADSP_LIBRARY_PATH.");
    }
    if (by_build.size() > 1) {
      const auto named = [](std::string* text, const auto& build) {
        absl::StrAppend(text, absl::StrJoin(build.second, ", "), " from ", build.first);
      };
      Report(Cause::kRuntimeLibraryVersionMismatch,
             absl::StrCat("QNN's libraries are of several builds: ", absl::StrJoin(by_build, "; ", named), "."),
             "Take them all from one qnn-runtime. Remove copies in jniLibs, and any pickFirst for them.");
    }
    if (Has(kHtp)) {
      const std::string& build = app_.libraries.at(kHtp).qnn_build;
      qnn_ = (*report_.mutable_runtimes())["qnn"] = build.substr(0, build.rfind('.'));
      if (qnn_.empty())
        report_.add_notes("Its libQnnHtp.so names no version, so the binaries cannot be held against it.");
    }
    for (const int version : HtpVersions()) {
      if (Has(Skel(version)) && Has(Stub(version))) report_.add_htp_versions(version);
    }
  }

  std::set<int> HtpVersions() const {
    std::set<int> versions;
    for (const v1::Soc& soc : catalogue_.list().socs()) versions.insert(soc.htp_version());
    return versions;
  }

  std::vector<v1::Soc> SocsOfBinaries() const {
    std::vector<v1::Soc> socs;
    for (const auto& [path, binary] : app_.binaries) {
      for (const std::string& name : binary.socs()) {
        if (const absl::StatusOr<v1::Soc> soc = catalogue_.Find(name); soc.ok()) socs.push_back(*soc);
      }
    }
    return socs;
  }

  void CheckPair(int htp_version, const std::string& who) {
    constexpr char kFix[] = "Take it from the same qnn-runtime as the rest, and see that no `excludes` drops it.";
    for (const auto& [cause, name] : {std::pair(Cause::kSkelLoadFailed, Skel(htp_version)),
                                      std::pair(Cause::kStubLibraryMissing, Stub(htp_version))}) {
      if (!Has(name)) Report(cause, absl::StrCat("It has no ", name, ", which ", who, " needs."), kFix);
    }
  }

  void CheckSkelIsAFile(bool has_a_copy_to_unpack) {
    if (has_a_copy_to_unpack || app_.manifest.extracts_libraries.value_or(true)) return;
    Report(Cause::kSkelLoadFailed, "Its libraries stay inside the APK, where the DSP cannot open a skel.", kExtract);
  }

  void CheckWithoutSoc() {
    if (!report_.htp_versions().empty()) CheckSkelIsAFile(!app_.asset_skels.empty());
    for (const int version : HtpVersions()) {
      if (Has(Skel(version)) || Has(Stub(version))) CheckPair(version, absl::StrCat("an HTP v", version));
    }
    if (report_.htp_versions().empty())
      Report(Cause::kSkelLoadFailed, "It has a skel and a stub for no NPU at all.", kAddQnn);
  }

  void CheckSoc(const v1::Soc& soc) {
    if (Has(kHtp)) CheckPair(soc.htp_version(), soc.name());
    if (const std::string skel = Skel(soc.htp_version()); Has(skel)) CheckSkelIsAFile(app_.asset_skels.contains(skel));
    std::set<std::string> others;
    for (const auto& [path, binary] : app_.binaries) {
      if (binary.socs().empty() || absl::c_linear_search(binary.socs(), soc.name())) return;
      others.insert(binary.socs().begin(), binary.socs().end());
    }
    if (others.empty()) return;
    Report(Cause::kContextBinaryWrongSoc,
           absl::StrCat("Its binaries are for ", absl::StrJoin(others, ", "), ", and none is for ", soc.name(), "."),
           absl::StrCat("Compile the model for ", soc.name(), " too, and choose by Build.SOC_MODEL."));
  }

  void CheckRuntime(const std::string& path, const AppRuntime& runtime) {
    const bool lacks_core = *runtime.core_library != '\0' && !Has(runtime.core_library);
    if (!lacks_core && app_.runtimes.contains(runtime.format)) return;
    Report(Cause::kBackendNotRegistered,
           absl::StrCat(path, " needs ", runtime.name, " with its code for QNN, and the app has no ",
                        lacks_core ? runtime.core_library : runtime.qnn_library, "."),
           "`hexforge integrate` writes the dependencies that bring it.");
  }

  void CheckBinary(const std::string& path, const v1::BinaryInfo& binary) {
    if (const AppRuntime* runtime = AppRuntimeOf(binary.format())) CheckRuntime(path, *runtime);
    for (const v1::Payload& payload : binary.payloads()) {
      if (payload.sha256().empty()) {
        Report(Cause::kContextBinaryMissing, absl::StrCat(path, " loads ", payload.file(), ", which is not beside it."),
               "Put it into the same folder.");
      }
      if (payload.kind() == v1::PAYLOAD_KIND_ONLINE_PREPARE && payload.backend() != "gpu" &&
          !Has("libQnnHtpPrepare.so")) {
        Report(Cause::kHostLibraryMissing, path + " is prepared on the phone, and the app has no libQnnHtpPrepare.so.",
               "Keep that library, or compile without --online-prepare.");
      }
    }
    const std::string& wanted = binary.qnn_version();
    if (qnn_.empty() || !IsOlderVersion(qnn_, wanted)) return;
    if (IsOlderVersion(qnn_, wanted.substr(0, wanted.rfind('.')))) {
      return Report(Cause::kContextBinarySdkMismatch,
                    absl::StrCat(path, " is from QNN ", wanted, ", and the app has ", qnn_, ", which refuses it."),
                    absl::StrCat("Raise qnn-runtime, or compile with --qnn-version ", qnn_, "."));
    }
    report_.add_notes(
        absl::StrCat(path, " is from QNN ", wanted, ". Whether the app's ", qnn_, " loads it is not known."));
  }

  const App& app_;
  const SocCatalogue& catalogue_;
  std::string qnn_;
  v1::AppReport report_;
};

}  // namespace

v1::AppReport ExamineApp(const App& app, std::vector<v1::Soc> socs, const SocCatalogue& catalogue) {
  return Doctor(app, catalogue).Examine(std::move(socs));
}

}  // namespace hexforge
