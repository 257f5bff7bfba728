#include "common/qnn/binaries/binary.h"

#include <algorithm>
#include <list>
#include <optional>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/os/digest.h"
#include "common/os/file.h"
#include "common/os/status.h"
#include "common/qnn/binaries/contents.h"
#include "common/qnn/binaries/runtime.h"
#include "common/qnn/models/foreign_file.h"
#include "common/qnn/models/source_format.h"
#include "common/text/printable.h"
#include "common/text/version.h"
#include "re2/re2.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

// A dump repeats a shared context for each method.
constexpr size_t kMaxDumpGrowth = 256;

absl::Status WhyNoBinary(absl::string_view bytes) {
  if (const SourceFormat* format = RecognizeFormat(bytes)) {
    return absl::InvalidArgumentError(
        absl::StrCat("it is a ", format->extension, ", an exported model that is not compiled yet"));
  }
  const absl::StatusOr<ForeignFile> file = RecognizeForeignFile(bytes);
  if (!file.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat("it is a DLC or another zip archive that is cut off or damaged: ", file.status().message()));
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "the file is ", file->what, ". ",
      file->failed_download ? file->fix
                            : "It is not a .pte, an EPContext .onnx, a compiled .tflite or a QNN context binary."));
}

void Summarize(Contents& contents) {
  static const LazyRE2 kVersion = {R"(^(\d{1,9}\.\d{1,9}\.\d{1,9})(?:\.|$))"};
  std::string newest;
  std::optional<std::set<std::string>> common;
  for (const v1::Payload& payload : contents.info.payloads()) {
    std::string version;
    if (RE2::PartialMatch(payload.qnn_build(), *kVersion, &version) && IsOlderVersion(newest, version))
      newest = version;
    const bool compiled =
        payload.kind() == v1::PAYLOAD_KIND_CONTEXT_BINARY || payload.kind() == v1::PAYLOAD_KIND_FLEXIBLE_CONTEXT_BINARY;
    if (!compiled || payload.socs().empty()) continue;
    std::set<std::string> kept;
    for (const v1::PayloadSoc& soc : payload.socs()) {
      if (!common || common->contains(soc.name())) kept.insert(soc.name());
    }
    common = std::move(kept);
  }
  contents.info.set_qnn_version(newest);
  if (!common) return;
  contents.info.mutable_socs()->Add(common->begin(), common->end());
  if (common->empty()) contents.Note("Its payloads are for different SoCs, so no device runs all of them.");
}

absl::StatusOr<Contents> ReadContents(absl::string_view bytes, absl::string_view stem, NeighbourReader read_neighbour) {
  const auto found =
      std::ranges::find_if(Runtimes(), [&](const Runtime* runtime) { return runtime->recognizes(bytes); });
  if (found == Runtimes().end() && !kBareQnn.recognizes(bytes)) return WhyNoBinary(bytes);
  const Runtime& runtime = found == Runtimes().end() ? kBareQnn : **found;
  Contents contents;
  contents.info.set_format(runtime.id);
  HF_RETURN_IF_ERROR(runtime.read(bytes, stem, read_neighbour, contents));
  contents.info.set_size_bytes(static_cast<int64_t>(bytes.size()));
  contents.info.set_sha256(Sha256Hex(bytes));
  Summarize(contents);
  return contents;
}

bool IsInside(const fs::path& path, const fs::path& folder) {
  return IsSafeRelativePath(path.lexically_relative(folder).string());
}

// A file and the neighbours that it names, which stay mapped for as long as this lives.
class Source {
 public:
  explicit Source(fs::path path) : path_(std::move(path)) {}

  absl::StatusOr<Contents> Read() {
    HF_ASSIGN_OR_RETURN(const absl::string_view bytes, Map(path_));
    auto contents = ReadContents(bytes, path_.stem().string(), [&](absl::string_view name) { return Neighbour(name); });
    if (!contents.ok()) return Named(contents.status());
    return contents;
  }

  absl::Status Named(const absl::Status& status) const { return Annotate(status, Printable(path_.string())); }
  size_t mapped_bytes() const { return mapped_bytes_; }

 private:
  absl::StatusOr<absl::string_view> Map(const fs::path& path) {
    HF_ASSIGN_OR_RETURN(MappedFile file, MappedFile::Open(path));
    mapped_bytes_ += file.bytes().size();
    return files_.emplace_back(std::move(file)).bytes();
  }

  absl::StatusOr<absl::string_view> Neighbour(absl::string_view name) {
    std::error_code error;
    const fs::path folder = fs::canonical(fs::absolute(path_, error).parent_path(), error);
    // A download cache keeps all files in one folder, and links to them from another.
    const fs::path real_folder = fs::canonical(path_, error).parent_path();
    const fs::path real = fs::canonical(folder / std::string(name), error);
    if (error) return absl::ErrnoToStatus(error.value(), ShownName(name));
    if (!IsInside(real, folder) && !IsInside(real, real_folder)) {
      return absl::InvalidArgumentError(
          absl::StrCat("its context binary ", ShownName(name), " is a link that leads outside the model's folder"));
    }
    return Map(real);
  }

  const fs::path path_;
  std::list<MappedFile> files_;
  size_t mapped_bytes_ = 0;
};

absl::Status NothingToDump(const v1::BinaryInfo& info) {
  if (info.format() == v1::BINARY_FORMAT_BARE) {
    return absl::InvalidArgumentError("it is a bare QNN file already, which Qualcomm's tools take as it is");
  }
  std::set<std::string> ids;
  for (const v1::Method& method : info.methods()) {
    for (const v1::Delegate& delegate : method.delegates()) ids.insert(delegate.id());
  }
  return absl::InvalidArgumentError(absl::StrCat("it has nothing for QNN: it runs on ",
                                                 ids.empty() ? "the CPU alone" : Printable(absl::StrJoin(ids, ", "))));
}

// Gives each entry a name that is one part of a path, and finds what would go wrong before anything is written.
absl::Status PrepareDump(Contents& contents, size_t source_bytes) {
  for (const v1::Payload& payload : contents.info.payloads()) {
    if (!payload.sha256().empty()) continue;
    return absl::InvalidArgumentError(absl::StrCat("its context binary ", payload.file(), " is not beside it"));
  }
  if (contents.dump.empty()) return NothingToDump(contents.info);
  std::set<std::string> names;
  size_t total_bytes = 0;
  for (DumpEntry& entry : contents.dump) {
    entry.name = absl::StrReplaceAll(Printable(entry.name, 250), {{"/", "_"}});
    if (!IsSafeRelativePath(entry.name) || !names.insert(entry.name).second) {
      return absl::InvalidArgumentError(absl::StrCat("'", entry.name, "' cannot name one payload alone"));
    }
    total_bytes += entry.bytes.size();
  }
  if (total_bytes / kMaxDumpGrowth <= source_bytes) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("its dump would be over ", kMaxDumpGrowth, " times its size"));
}

}  // namespace

absl::StatusOr<v1::BinaryInfo> InspectBinary(const fs::path& path) {
  HF_ASSIGN_OR_RETURN(Contents contents, Source(path).Read());
  return std::move(contents.info);
}

absl::StatusOr<v1::BinaryInfo> InspectBinary(absl::string_view bytes, NeighbourReader read_neighbour) {
  HF_ASSIGN_OR_RETURN(Contents contents, ReadContents(bytes, "", read_neighbour));
  return std::move(contents.info);
}

absl::StatusOr<v1::BinaryDump> DumpBinary(const fs::path& path, const fs::path& folder) {
  Source source(path);
  HF_ASSIGN_OR_RETURN(Contents contents, source.Read());
  HF_RETURN_IF_ERROR(source.Named(PrepareDump(contents, source.mapped_bytes())));
  HF_RETURN_IF_ERROR(MakeFolder(folder));
  for (const DumpEntry& entry : contents.dump) {
    std::error_code absent;
    if (!fs::equivalent(path, folder / entry.name, absent)) continue;
    return source.Named(absl::InvalidArgumentError("its dump would replace it; choose another folder"));
  }
  v1::BinaryDump dump;
  for (const DumpEntry& entry : contents.dump) {
    HF_RETURN_IF_ERROR(WriteFileAtomically(folder / entry.name, entry.bytes));
    v1::File& file = *dump.add_files();
    file.set_name(entry.name);
    file.set_sha256(Sha256Hex(entry.bytes));
    file.set_size_bytes(static_cast<int64_t>(entry.bytes.size()));
  }
  return dump;
}

}  // namespace hexforge
