// The archive that `torch.jit.save` writes. Its inputs are read from the source of its `forward`.

#include <algorithm>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/ids/ids.h"
#include "common/os/status.h"
#include "common/qnn/models/limits.h"
#include "common/qnn/models/problem.h"
#include "common/qnn/models/source_format.h"
#include "common/qnn/models/zip_archive.h"
#include "re2/re2.h"

namespace hexforge {
namespace {

constexpr absl::string_view kConstants = "constants.pkl";

// With its slash. Empty for any other archive.
absl::string_view Folder(const ZipArchive& archive) {
  for (const ZipEntry& entry : archive.entries()) {
    const absl::string_view folder = entry.name.substr(0, entry.name.find('/') + 1);
    if (entry.name.substr(folder.size()) == kConstants && archive.Find(absl::StrCat(folder, "data.pkl"))) return folder;
  }
  return "";
}

bool IsTorchScript(absl::string_view bytes) {
  if (!ZipArchive::HasMagic(bytes)) return false;
  const absl::StatusOr<ZipArchive> archive = ZipArchive::Open(bytes, kMaxModelInflatedBytes);
  return archive.ok() && !Folder(*archive).empty();
}

// That of the outermost module, whose class is the first thing in the pickle.
absl::StatusOr<std::string> ClassSource(const ZipArchive& archive) {
  static const LazyRE2 kClass = {R"(^\x80.c([\w.]+)\n(\w+)\n)", RE2::Latin1};
  HF_ASSIGN_OR_RETURN(const std::string pickle,
                      archive.Find(absl::StrCat(Folder(archive), "data.pkl"))->Head(kMaxNameBytes));
  std::string package;
  std::string name;
  if (!RE2::PartialMatch(pickle, *kClass, &package, &name)) return absl::DataLossError("it names no module's class");
  const std::string path = absl::StrCat("code/", absl::StrReplaceAll(package, {{".", "/"}}), ".py");
  const ZipEntry* file = archive.Find(absl::StrCat(Folder(archive), path));
  if (file == nullptr) return absl::DataLossError(absl::StrCat("it lacks ", Quoted(path)));
  HF_ASSIGN_OR_RETURN(const std::string text, file->Head(kMaxJsonBytes));
  const std::string source = absl::StrCat("\n", text);
  const size_t start = source.find(absl::StrCat("\nclass ", name, "("));
  if (start == std::string::npos) return absl::DataLossError(absl::StrCat("it lacks the class ", Quoted(name)));
  return source.substr(start, source.find("\nclass ", start + 1) - start);
}

absl::Status ReadTorchScript(absl::string_view bytes, v1::ModelInfo& info) {
  static const LazyRE2 kForward = {R"((?s)\n  def forward\(self: [\w.]+(.*?)\) -> )"};
  static const LazyRE2 kArgument = {R"((\w+): ([^=]+)(=.*)?)"};
  HF_ASSIGN_OR_RETURN(const ZipArchive archive, ZipArchive::Open(bytes, kMaxModelInflatedBytes));
  for (const ZipEntry& entry : archive.entries()) HF_RETURN_IF_ERROR(entry.Stream([](absl::string_view) {}));
  HF_ASSIGN_OR_RETURN(const std::string source, ClassSource(archive));
  std::string arguments;
  if (!RE2::PartialMatch(source, *kForward, &arguments)) {
    *info.add_problems() = MakeDiagnosis(Cause::kNotAModel, "The TorchScript module has no method forward.",
                                         "Wrap the method that you want in a module's forward, and save that.");
    return absl::OkStatus();
  }
  for (const absl::string_view argument : absl::StrSplit(arguments, ",\n    ", absl::SkipEmpty())) {
    std::string name;
    std::string type;
    std::string fallback;
    if (!RE2::FullMatch(std::string(argument), *kArgument, &name, &type, &fallback) || !fallback.empty()) break;
    if (static_cast<uint64_t>(info.inputs_size()) == kMaxInputs) return PastLimit(kMaxInputs, "inputs");
    v1::Tensor& input = *info.add_inputs();
    input.set_name(name);
    if (type == "Tensor") input.set_dtype("float32");
    info.add_unranked_inputs(name);
  }
  return absl::OkStatus();
}

}  // namespace

extern const SourceFormat kTorchScript{.id = v1::MODEL_FORMAT_TORCHSCRIPT,
                                       .name = "TorchScript",
                                       .extension = ".pt",
                                       .runtime = v1::BINARY_FORMAT_PTE,
                                       .recognizes = IsTorchScript,
                                       .read = ReadTorchScript,
                                       .converts_to = v1::MODEL_FORMAT_PT2,
                                       .step_file = "model.pt",
                                       .is_untyped = true};

}  // namespace hexforge
